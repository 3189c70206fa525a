/* What a workload asks of the hardware. The GPU back ends are modules, so that the driver needs no CUDA library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "kernels/element.h"
#include "lib/base/error.h"

enum ct_backend_kind {
    CT_BACKEND_NVSHMEM,
    CT_BACKEND_NCCL,
    CT_BACKEND_MPI,
    CT_BACKEND_COUNT,
};

struct ct_backend_device {
    char name[64];
    char uuid[16];
};

struct ct_backend_setup {
    int rank;
    int ranks;
    bool one_host;
    bool shares_device; /* some two ranks of the job have the same GPU */
    bool communicates;  /* the workload calls all_reduce, gather or shift */
    bool default_stream;
    bool managed;
    size_t buffer_bytes; /* of the two buffers that will be allocated, together */
};

struct ct_backend_message {
    void *send;
    void *receive;
    size_t count;
    enum ct_element type;
};

/* Work is queued in order, and is complete after wait() or copy(). What a back end cannot do is NULL. */
struct ct_backend {
    bool (*count_devices)(int *count, struct ct_error *error);
    bool (*use_device)(int number, struct ct_backend_device *device, struct ct_error *error);
    bool (*open)(const struct ct_backend_setup *setup, struct ct_error *error);
    bool (*close)(struct ct_error *error);

    bool (*allocate)(size_t bytes, void **buffer, struct ct_error *error);
    void (*release)(void *buffer);
    bool (*copy)(const void *from, size_t bytes, void *to, struct ct_error *error);
    bool (*wait)(struct ct_error *error);
    bool (*profile)(bool on, struct ct_error *error);

    bool (*can_reduce)(enum ct_element type, enum ct_reduce_op op);
    bool (*all_reduce)(const struct ct_backend_message *message, enum ct_reduce_op op, struct ct_error *error);

    /* In place when the root's `send` is its own part of `receive`. */
    bool (*gather)(const struct ct_backend_message *message, int root, struct ct_error *error);

    /* Fills `send` with this rank's number, as floats, and delivers it to the next rank's `receive`. */
    bool (*shift)(const struct ct_backend_message *message, struct ct_error *error);

    /* Delivers the `send` of one rank to the `receive` of another. Only those two call it. */
    bool (*pass)(const struct ct_backend_message *message, int from, int to, struct ct_error *error);

    bool (*daxpy)(double a, const double *x, size_t count, double *y, struct ct_error *error);
    bool (*sqrt)(const double *values, size_t count, double *roots, struct ct_error *error);
};

extern const struct ct_backend ct_backend_mpi;

/* The one symbol that a module exports. */
__attribute__((visibility("default"))) extern const struct ct_backend ct_backend_module;
