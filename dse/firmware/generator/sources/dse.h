/* Runs the models of one design. Call all of it from one thread. */
#ifndef DSE_H
#define DSE_H

#include <stddef.h>
#include <stdint.h>

#include "dse_design.h"

#ifdef __cplusplus
extern "C" {
#endif

enum dse_status {
    DSE_OK,
    DSE_RUNTIME_FAILED, /* an arena is too small, a kernel is missing, or the NPU reported an error */
    DSE_WRONG_OFFSET,   /* the runtime put an input or an output elsewhere than dse_design.h says */
    DSE_NOT_ALLOWED     /* see dse_may_run */
};

/* Copies what runs from RAM, and starts every model with a fresh state. It may be called again. */
enum dse_status dse_init(void);

/* Whether a model may start now: none is running, or each that is has stopped at a cut where this one may run. */
int dse_may_run(int model);

/* The models share their arena. Fill the inputs just before dse_run, and use the outputs before filling another's. */
void *dse_input(int model, int index);
const void *dse_output(int model, int index);

/* One inference. at_cut, which may be NULL, is called between the pieces of a cut model and may run other models. */
typedef void dse_cut_handler(int model, int cut, void *context);
enum dse_status dse_run(int model, dse_cut_handler *at_cut, void *context);

/* Copies a model's outputs into one of its slots, where they outlast other models. NULL if there is no such slot. */
const void *dse_hand_over(int model, int slot);

/* In self_test.c. Gives print one line at a time, with its end, and returns the number of models that failed. */
int dse_self_test(void (*print)(const char *line));

/* What dse_design.c says of each model. */

struct dse_tensor {
    int32_t offset; /* in the arena; -1 if the runtime places it */
    uint32_t bytes;
    uint32_t handover_offset;
};

struct dse_copy {
    uint8_t *to;
    const uint8_t *from;
    uint32_t bytes;
};

/* A tensor of the file that the NPU reads elsewhere. */
struct dse_redirect {
    int region; /* -1 is a command stream */
    uint32_t offset, bytes;
    const uint8_t *to;
    int is_in_sram;
};

struct dse_model {
    const char *name;
    const uint8_t *file;
    uint8_t *arena;
    uint32_t arena_bytes;
    int inputs, outputs;
    const struct dse_tensor *tensors; /* the inputs, then the outputs */
    int copy_count;
    const struct dse_copy *copies;
    int redirect_count;
    const struct dse_redirect *redirects;
    int cuts;
    const uint8_t *admits; /* for each model, whether it may run at these cuts */
    uint8_t *handover;
    int handover_slots;
    uint32_t handover_bytes; /* of one slot */
    int resource_variables;
};

extern const struct dse_model dse_models[DSE_MODELS];
extern uint8_t *const dse_fast_memory; /* NULL unless the SRAM is dedicated */

/* For the two hooks of Arm's driver, which dse.c defines unless DSE_OWN_DRIVER_HOOKS is set. */
uint64_t dse_address_remap(uint64_t address, int region);
unsigned dse_config_select(int region);

/* Between dse.c and dse_micro.cc. The functions that return an int give 0 for success. */
int dse_runtime_start(void);
void *dse_runtime_tensor(int model, int is_output, int index);
int dse_runtime_invoke(int model);
void dse_job_ended(int is_in_main_subgraph);
extern void (*dse_job_observer)(int model, int job);

/* In dse_driver.cc. The counters are the NPU's own, and wrap. */
void dse_cache_clean(const void *start, size_t bytes);
void dse_cache_invalidate(const void *start, size_t bytes);
void dse_counters_start(void);
void dse_counters_read(uint32_t *active_cycles, uint32_t *all_cycles);
void dse_counters_stop(void);

#ifdef __cplusplus
}
#endif
#endif
