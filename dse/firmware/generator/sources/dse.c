/* Start-up copies, the turns of the models, and the addresses that the NPU gets. */
#include "dse.h"

#include <string.h>

enum { COMMANDS = -1, ARENA = 1, FAST_MEMORY = 2, REGIONS = 8 };

struct run {
    int model, jobs, pieces, is_at_cut;
    dse_cut_handler *at_cut;
    void *context;
    struct run *interrupted;
};

void (*dse_job_observer)(int model, int job);
static struct run *running;
static int is_started;
static uint8_t is_in_sram[1 + REGIONS]; /* the driver asks for a region's address before it asks for its port */

static int lies_as_planned(int number) {
    const struct dse_model *model = &dse_models[number];
    for (int i = 0; i < model->inputs + model->outputs; i++) {
        const void *found = i < model->inputs ? dse_input(number, i) : dse_output(number, i - model->inputs);
        if (model->tensors[i].offset >= 0 && found != model->arena + model->tensors[i].offset) return 0;
    }
    return 1;
}

enum dse_status dse_init(void) {
    if (running) return DSE_NOT_ALLOWED;
    is_started = 0;
    for (const struct dse_model *model = dse_models; model < dse_models + DSE_MODELS; model++) {
        for (int i = 0; i < model->copy_count; i++) {
            memcpy(model->copies[i].to, model->copies[i].from, model->copies[i].bytes);
            dse_cache_clean(model->copies[i].to, model->copies[i].bytes);
        }
    }
    if (dse_runtime_start() != 0) return DSE_RUNTIME_FAILED;
    for (int model = 0; model < DSE_MODELS; model++) {
        if (!lies_as_planned(model)) return DSE_WRONG_OFFSET;
    }
    is_started = 1;
    return DSE_OK;
}

static int is_model(int model) { return model >= 0 && model < DSE_MODELS; }

int dse_may_run(int model) {
    if (!is_started || !is_model(model)) return 0;
    for (const struct run *run = running; run; run = run->interrupted) {
        if (!run->is_at_cut || !dse_models[run->model].admits[model]) return 0;
    }
    return 1;
}

void *dse_input(int model, int index) {
    if (!is_model(model) || index < 0 || index >= dse_models[model].inputs) return NULL;
    return dse_runtime_tensor(model, 0, index);
}

const void *dse_output(int model, int index) {
    if (!is_model(model) || index < 0 || index >= dse_models[model].outputs) return NULL;
    return dse_runtime_tensor(model, 1, index);
}

enum dse_status dse_run(int model, dse_cut_handler *at_cut, void *context) {
    struct run run = {model, 0, 0, 0, at_cut, context, running};
    if (!dse_may_run(model)) return DSE_NOT_ALLOWED;
    running = &run;
    const int error = dse_runtime_invoke(model);
    running = run.interrupted;
    return error ? DSE_RUNTIME_FAILED : DSE_OK;
}

void dse_job_ended(int is_in_main_subgraph) {
    struct run *run = running;
    if (dse_job_observer) dse_job_observer(run->model, run->jobs);
    run->jobs++;
    if (is_in_main_subgraph && run->pieces++ < dse_models[run->model].cuts && run->at_cut) {
        run->is_at_cut = 1;
        run->at_cut(run->model, run->pieces - 1, run->context);
        run->is_at_cut = 0;
    }
}

const void *dse_hand_over(int number, int slot) {
    if (!is_started || !is_model(number) || slot < 0 || slot >= dse_models[number].handover_slots) return NULL;
    const struct dse_model *model = &dse_models[number];
    uint8_t *copy = model->handover + (size_t)slot * model->handover_bytes;
    for (int i = 0; i < model->outputs; i++) {
        const struct dse_tensor *output = &model->tensors[model->inputs + i];
        memcpy(copy + output->handover_offset, dse_output(number, i), output->bytes);
    }
    return copy;
}

/* A model that is not run through dse_run keeps its addresses, and is taken to lie in the same memories. */
uint64_t dse_address_remap(uint64_t address, int region) {
    const int holds_tensors = region == ARENA || region == FAST_MEMORY;
    is_in_sram[1 + region] = holds_tensors ? DSE_IS_ARENA_IN_SRAM || region == FAST_MEMORY : DSE_IS_ALL_IN_SRAM;
    if (!running) return address;
    if (region == FAST_MEMORY && dse_fast_memory) return (uintptr_t)dse_fast_memory;
    const struct dse_model *model = &dse_models[running->model];
    for (int i = 0; i < model->redirect_count; i++) {
        const struct dse_redirect *redirect = &model->redirects[i];
        const uint64_t within = address - (uintptr_t)(model->file + redirect->offset);
        if (redirect->region == region && within < (region == COMMANDS ? redirect->bytes : 1)) {
            is_in_sram[1 + region] = (uint8_t)redirect->is_in_sram;
            return (uintptr_t)redirect->to + within;
        }
    }
    return address;
}

/* Settings 0 and 1 are on the SRAM's port, and 2 and 3 on the other. Each region keeps the driver's usual one. */
unsigned dse_config_select(int region) {
    return (is_in_sram[1 + region] ? 0u : 2u) + (region == ARENA || region == COMMANDS ? 0u : 1u);
}

#ifndef DSE_OWN_DRIVER_HOOKS
uint64_t ethosu_address_remap(uint64_t address, int index);
unsigned int ethosu_config_select(uint64_t address, int index);

uint64_t ethosu_address_remap(uint64_t address, int index) { return dse_address_remap(address, index); }

unsigned int ethosu_config_select(uint64_t address, int index) {
    (void)address;
    return dse_config_select(index);
}
#endif
