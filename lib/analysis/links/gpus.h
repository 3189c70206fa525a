/* Finds the GPUs that are throttled, report errors, or run the same kernels slower than their peers. */
#pragma once

#include "lib/analysis/analyzer.h"
#include "lib/model/health.h"

enum ct_gpu_symptom {
    CT_SYMPTOM_XID = 1 << 0,
    CT_SYMPTOM_UNCORRECTED = 1 << 1,
    CT_SYMPTOM_CORRECTED = 1 << 2,
    CT_SYMPTOM_THROTTLED = 1 << 3,
    CT_SYMPTOM_NARROW_PCIE = 1 << 4,
    CT_SYMPTOM_NVLINK_DOWN = 1 << 5,
    CT_SYMPTOM_SLOW_KERNELS = 1 << 6,
    CT_SYMPTOM_SHARED = 1 << 7, /* with other processes. Alone, that is no finding */
};

/* One GPU of the job, and the details of a finding about it. */
struct ct_gpu {
    const struct ct_host *host;
    struct ct_device device;        /* as its first process knows it; the address may be empty */
    const struct ct_health *health; /* or NULL */
    uint32_t *processes;            /* that use it: an stb_ds array */
    uint32_t symptoms;              /* enum ct_gpu_symptom */
    double peers_clock;             /* MHz while busy, or 0 */
    uint64_t peers_nvlinks;

    /* Of the kernels that others run too. */
    double ns, peers_ns;
    uint32_t kind_count, slow_kind_count;
    double compute_ns; /* of all its kernels */
};

struct ct_gpus {
    /* stb_ds arrays, once finished */
    struct ct_gpu *gpus;
    struct ct_health *healths; /* of all GPUs and ports */

    struct ct_scope *scope;
    struct ct_gpu_user *users; /* by process; they belong to the whole */
    bool is_whole;
};

extern const struct ct_analyzer ct_gpus_analyzer;

/* Tells the findings about ranks that work slowly on a throttled GPU their cause. Call it when all have been added. */
void ct_gpus_explain(struct ct_analysis *analysis);
