#include "lib/table/time.h"

#include <sys/param.h>

static const char *const names[CT_ALL_PART_COUNT] = {
    [CT_PART_START_UP] = "start-up",        [CT_PART_COMPUTING] = "computing",
    [CT_PART_WAITING] = "waiting",          [CT_PART_TRANSFER] = "transfer",
    [CT_PART_FILE] = "MPI file I/O",        [CT_PART_AWAITING_GPU] = "awaiting the GPU",
    [CT_PART_OTHER_CALLS] = "other calls",  [CT_PART_UNFINISHED] = "unfinished calls",
    [CT_PART_TRACER] = "commtrace",         [CT_PART_UNSEEN] = "left out",
    [CT_PART_SHUTDOWN] = "shutdown",        [CT_GPU_PART_AT_THE_ENDS] = "start-up, shutdown",
    [CT_GPU_PART_COMPUTING] = "computing",  [CT_GPU_PART_COMMUNICATION] = "communication",
    [CT_GPU_PART_IDLE] = "idle or copying",
};

/* A GPU's time is that of its rank. It counts as idle only outside the rank's start-up and shutdown. */
static void add_gpus(const struct ct_rank_row *rank, const struct ct_part_times *host, int64_t *ns)
{
    const struct ct_rank_activity *own = &rank->own;
    int64_t rest = MAX(rank->ns * own->device_count - own->gpu_compute_ns - own->gpu_exposed_ns, 0);
    int64_t ends = MIN((host->ns[CT_PART_START_UP] + host->ns[CT_PART_SHUTDOWN]) * own->device_count, rest);
    ns[CT_GPU_PART_AT_THE_ENDS] += ends;
    ns[CT_GPU_PART_COMPUTING] += own->gpu_compute_ns;
    ns[CT_GPU_PART_COMMUNICATION] += own->gpu_exposed_ns;
    ns[CT_GPU_PART_IDLE] += rest - ends;
}

struct ct_time_row *ct_time_rows_make(const struct ct_analysis *analysis)
{
    const struct ct_trace_info *info = analysis->scope.info;
    int64_t ns[CT_ALL_PART_COUNT] = {0}, wholes[2] = {0};
    for (uint32_t i = 0; i < info->process_count; i++) {
        if (!ct_selector_has_process(&analysis->selector, &info->processes[i]))
            continue;
        struct ct_part_times host = ct_parts_of_process(&analysis->parts, i);
        for (unsigned part = 0; part < CT_PART_COUNT; part++)
            ns[part] += host.ns[part];
        add_gpus(&analysis->ranks.rows[i], &host, ns);
    }
    /* Between calls, it is not known whether a thread is inside the chosen range. */
    if (analysis->selector.selection.range != NULL) {
        ns[CT_PART_UNSEEN] += ns[CT_PART_COMPUTING];
        ns[CT_PART_COMPUTING] = 0;
    }
    for (unsigned id = 0; id < CT_ALL_PART_COUNT; id++)
        wholes[id >= CT_PART_COUNT] += ns[id];

    struct ct_time_row *rows = NULL;
    for (unsigned id = 0; id < CT_ALL_PART_COUNT; id++) {
        bool is_gpu = id >= CT_PART_COUNT;
        if (ns[id] > 0)
            arrput(rows, ((struct ct_time_row){id, is_gpu ? "gpu" : "host", names[id], ns[id], wholes[is_gpu],
                                               (double)ns[id] / (double)wholes[is_gpu]}));
    }
    return rows;
}
