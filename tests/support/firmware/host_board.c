/* Stands in for the .cc files of generated firmware, and passes their work on to host_board.py. */
#include "dse.h"

#ifndef __arm__
__attribute__((aligned(16))) uint8_t host_internal[1 << 18];
#endif

static int (*start)(void);
static void *(*tensor)(int, int, int);
static int (*invoke)(int);
static uint32_t (*counter)(int);

void host_connect(int (*a)(void), void *(*b)(int, int, int), int (*c)(int), uint32_t (*d)(int)) {
    start = a, tensor = b, invoke = c, counter = d;
}

int host_models(void) { return DSE_MODELS; }
const void *host_file(int model) { return dse_models[model].file; }
const void *host_arena(int model) { return dse_models[model].arena; }
int host_size(int model) { return (int)dse_models[model].arena_bytes; }

int dse_runtime_start(void) { return start(); }
void *dse_runtime_tensor(int model, int is_output, int index) { return tensor(model, is_output, index); }
int dse_runtime_invoke(int model) { return invoke(model); }

void dse_cache_clean(const void *address, size_t bytes) { (void)address, (void)bytes; }
void dse_cache_invalidate(const void *address, size_t bytes) { (void)address, (void)bytes; }
void dse_counters_start(void) {}
void dse_counters_read(uint32_t *active, uint32_t *all) { *active = counter(0), *all = counter(1); }
void dse_counters_stop(void) {}
