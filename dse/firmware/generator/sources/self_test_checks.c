enum cause { CONSTANTS, COPY, START, OFFSET, RUN, LAYERS, OUTPUTS, KEPT, INTERRUPTED, NOT_RUN, CAUSES };
static const char *const cause_names[CAUSES] = {
    "constants", "copy", "start", "offset", "run", "layers", "outputs", "kept", "interrupted", "not_run",
};

static struct result {
    const struct round *round; /* that is running */
    int jobs_checked;
    unsigned causes;
    uint32_t cycles, total_cycles, kept_crc;
} results[DSE_MODELS];
static uint32_t checking_cycles;

static uint32_t crc32_of(uint32_t crc, const void *start, size_t bytes) {
    const uint8_t *data = start;
    crc = ~crc;
    while (bytes--) {
        crc ^= *data++;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    return ~crc;
}

static uint32_t mixed(uint32_t x) {
    x = (x ^ x >> 16) * 0x7FEB352Du;
    x = (x ^ x >> 15) * 0x846CA68Bu;
    return x ^ x >> 16;
}

/* Noise on patches of one level, in little-endian bytes. */
static void fill(uint8_t *to, uint32_t bytes, const struct seeded_input *input) {
    for (uint32_t i = 0; i < bytes / input->item_bytes; i++, to += input->item_bytes) {
        const uint32_t noise = mixed(input->seed + i), level = mixed(~input->seed + i / input->patch);
        const int64_t value = input->low + (int64_t)((noise % input->span + level % input->span + (noise >> 31)) / 2);
        const float real = (float)(int32_t)value * input->step;
        memcpy(to, input->step > 0 ? (const void *)&real : (const void *)&value, input->item_bytes);
    }
}

static void check_job(int model, int number) {
    struct result *result = &results[model];
    if (result->jobs_checked == result->round->job_count) return;
    const struct job *job = &result->round->jobs[result->jobs_checked];
    if (job->number != number) return;
    uint32_t crc = 0, active, before, after;
    dse_counters_read(&active, &before);
    if (dse_fast_memory) dse_cache_invalidate(dse_fast_memory, FAST_MEMORY_BYTES);
    for (const struct span *span = job->spans; span < job->spans + job->span_count; span++) {
        const uint8_t *start = (span->is_fast_memory ? dse_fast_memory : dse_models[model].arena) + span->offset;
        for (uint32_t i = 0; i < span->count; i++) crc = crc32_of(crc, start + i * span->stride, span->bytes);
    }
    if (crc != job->crc) result->causes |= 1u << LAYERS;
    result->jobs_checked++;
    dse_counters_read(&active, &after);
    checking_cycles += after - before;
}

static int is_as_expected(const uint8_t *found, uint32_t bytes, const struct output *wanted) {
    if (!wanted->samples) return crc32_of(0, found, bytes) == wanted->crc;
    for (uint32_t i = 0; i < wanted->sample_count; i++) {
        float value;
        memcpy(&value, found + sizeof value * i * wanted->sample_stride, sizeof value);
        value -= wanted->samples[i];
        if (!(value <= wanted->tolerance && -value <= wanted->tolerance)) return 0;
    }
    return 1;
}

/* Of what must outlast the other models: kept inputs, and results that were handed over. */
static uint32_t kept_crc(int number) {
    const struct dse_model *model = &dse_models[number];
    uint32_t crc = crc32_of(0, model->handover, model->handover_slots * model->handover_bytes);
    for (int i = 0; i < model->inputs && expectations[number].keeps_inputs; i++) {
        crc = crc32_of(crc, dse_input(number, i), model->tensors[i].bytes);
    }
    return crc;
}

static void run_round(int number, int round_number, dse_cut_handler *at_cut) {
    const struct dse_model *model = &dse_models[number];
    const struct round *round = &expectations[number].rounds[round_number];
    struct result *result = &results[number];
    uint32_t active[2], all[2];
    for (int i = 0; i < model->inputs; i++) fill(dse_input(number, i), model->tensors[i].bytes, &round->inputs[i]);
    const uint32_t crc_before = kept_crc(number);
    result->round = round;
    result->jobs_checked = 0;
    checking_cycles = 0;
    dse_counters_read(&active[0], &all[0]);
    const enum dse_status status = dse_run(number, at_cut, NULL);
    dse_counters_read(&active[1], &all[1]);
    if (status != DSE_OK) {
        result->causes |= 1u << RUN;
        return;
    }
    /* The last round is timed, since the first may find caches cold. */
    if (round_number == ROUNDS - 1) {
        result->cycles = active[1] - active[0];
        result->total_cycles = all[1] - all[0] - checking_cycles;
    }
    if (result->jobs_checked != round->job_count) result->causes |= 1u << LAYERS;
    if (kept_crc(number) != crc_before) result->causes |= 1u << KEPT;
    for (int i = 0; i < model->outputs && round->outputs; i++) {
        const uint32_t bytes = model->tensors[model->inputs + i].bytes;
        if (!is_as_expected(dse_output(number, i), bytes, &round->outputs[i])) result->causes |= 1u << OUTPUTS;
    }
    for (int slot = 0; slot < model->handover_slots; slot++) dse_hand_over(number, slot);
}

static void interrupt(int model, int cut, void *context) {
    (void)context;
    for (int other = 0; other < DSE_MODELS && cut == expectations[model].fullest_cut; other++) {
        if (dse_models[model].admits[other]) run_round(other, 0, NULL);
    }
}

static int check_constants(int of_copies) {
    int is_whole = 1;
    for (int model = 0; model < DSE_MODELS; model++) {
        const struct expectation *expected = &expectations[model];
        const struct constants *each = expected->constants + (of_copies ? expected->stored_count : 0);
        for (int count = of_copies ? expected->copy_count : expected->stored_count; count > 0; count--, each++) {
            if (crc32_of(0, each->start, each->bytes) == each->crc) continue;
            results[model].causes |= 1u << (of_copies ? COPY : CONSTANTS);
            is_whole = 0;
        }
    }
    return is_whole;
}

/* Damaged commands could hang the NPU, so nothing runs unless all constants are whole. */
static int start_afresh(void) {
    const enum dse_status status = dse_init();
    for (int model = 0; model < DSE_MODELS && status != DSE_OK; model++) {
        results[model].causes |= 1u << (status == DSE_WRONG_OFFSET ? OFFSET : START);
    }
    return check_constants(1) && status == DSE_OK;
}

/* The line's own CRC shows whether the serial link damaged it. */
static void say(void (*print)(const char *line), const char *kind, int model, const char *rest) {
    char line[512];
    const size_t room = sizeof line - sizeof " crc=12345678\r\n";
    if (model < 0) {
        snprintf(line, room, "ethosu-dse/1 %s " TARGET " programs=%d%s", kind, DSE_MODELS, rest);
    } else {
        const char *fields = expectations[model].fields;
        snprintf(line, room, "ethosu-dse/1 %s " TARGET " n=%d/%d %s%s", kind, model + 1, DSE_MODELS, fields, rest);
    }
    const size_t length = strlen(line);
    snprintf(line + length, sizeof line - length, " crc=%08lx\r\n", (unsigned long)crc32_of(0, line, length));
    print(line);
}

/* The models take turns, so that each one's state must survive all the others. */
static void run_in_turn(void (*print)(const char *line)) {
    for (int round = 0; round <= ROUNDS; round++) {
        for (int model = 0; model < DSE_MODELS; model++) {
            if (round > 0 && kept_crc(model) != results[model].kept_crc) results[model].causes |= 1u << KEPT;
            if (round == 0) say(print, "running", model, "");
            if (round < ROUNDS) run_round(model, round, NULL);
            results[model].kept_crc = kept_crc(model);
        }
    }
    check_constants(1);
}

static void run_interrupted(void) {
    for (int model = 0; model < DSE_MODELS; model++) {
        if (!dse_models[model].cuts || results[model].causes || !start_afresh()) continue;
        run_round(model, 0, interrupt);
        if (results[model].causes) results[model].causes = 1u << INTERRUPTED;
    }
}

static void report(void (*print)(const char *line), int model) {
    const struct result *result = &results[model];
    char causes[96] = "", rest[208];
    for (int cause = 0; cause < CAUSES; cause++) {
        if (result->causes >> cause & 1) strcat(strcat(causes, *causes ? "," : " cause="), cause_names[cause]);
    }
    snprintf(rest, sizeof rest, " status=%s%s cycles=%lu estimated=%lu total=%lu", result->causes ? "fail" : "pass",
             causes, (unsigned long)result->cycles, expectations[model].estimated_cycles,
             (unsigned long)result->total_cycles);
    say(print, "result", model, rest);
}

int dse_self_test(void (*print)(const char *line)) {
    char rest[24];
    int failed = 0;
    memset(results, 0, sizeof results);
    say(print, "begin", -1, "");
    const int can_run = check_constants(0) && start_afresh();
    if (can_run) {
        dse_job_observer = check_job;
        dse_counters_start();
        run_in_turn(print);
        run_interrupted();
        dse_counters_stop();
        dse_job_observer = NULL;
        start_afresh();
    }
    for (int model = 0; model < DSE_MODELS; model++) {
        if (!can_run && !results[model].causes) results[model].causes = 1u << NOT_RUN;
        failed += results[model].causes != 0;
        report(print, model);
    }
    snprintf(rest, sizeof rest, " failed=%d", failed);
    say(print, "end", -1, rest);
    return failed;
}
