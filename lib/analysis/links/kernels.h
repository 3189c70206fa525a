/* Compares the time of the same kernel between GPUs. Kernels are the same if their names and numbers of blocks are. */
#pragma once

#include "lib/analysis/links/gpus.h"

struct ct_kernel_sum {
    const struct ct_region *region;
    uint64_t blocks;
    uint32_t device;
    uint64_t runs;
    double ns;
};

/* What is kept for one process. The lists are stb_ds arrays. */
struct ct_gpu_user {
    struct ct_map kernels; /* to struct ct_kernel_sum */
    struct ct_device *devices;
    struct ct_health *healths; /* whose readings lie with it */
};

void ct_kernels_add(struct ct_gpu_user *user, const struct ct_event *event);
void ct_kernels_move(struct ct_gpu_user *user, struct ct_wire *wire);

/* Sets the figures about kernels of each GPU that one process has to itself. */
void ct_kernels_compare(const struct ct_gpu_user *users, struct ct_gpu *gpus);
