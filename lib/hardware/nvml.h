/* Reads NVIDIA GPUs through NVML, which comes with the driver. It only asks, and changes no setting. One thread at a
 * time may use it. */
#pragma once

#include <stddef.h>

#include "lib/hardware/values.h"

#define CT_NVML_SONAME "libnvidia-ml.so.1"

/* What the driver reports when a GPU has fallen off the bus. */
#define CT_XID_LOST 79

struct ct_nvml_gpu {
    void *handle;
    struct ct_instrument instrument;
    bool tells_xids;
    bool is_lost;
    uint64_t nvlinks; /* a bit for each that has ever been up */
    unsigned read_count;
};

/* Takes the library from dlopen. Returns NULL, or why it does not start. */
const char *ct_nvml_start(void *library);

unsigned ct_nvml_count(void);

/* Finds a GPU by its PCI address, or with NULL the first one. */
bool ct_nvml_open(const char *address, struct ct_nvml_gpu *gpu);

/* CT_GAUGE_OTHER_PROCESSES counts every process here. */
void ct_nvml_read(struct ct_nvml_gpu *gpu, struct ct_values *values);

/* The next Xid error of any open GPU, without waiting. */
bool ct_nvml_take_xid(void **handle, uint64_t *code);
