/* Reads what the agent has noted of a host's GPUs and ports. It lies with one of the host's processes, and only the
 * task that has that process can read it. */
#pragma once

#include <stdio.h>

#include "lib/format/readings.h"
#include "lib/model/trace.h"

struct ct_gauge_log {
    struct ct_instrument *instruments; /* those met so far, with clean texts; an stb_ds array */

    /* The current reading. A gauge that is not among its values has not changed. */
    int64_t time;
    struct ct_gauge_value *values; /* an stb_ds array */

    const struct ct_trace *trace;
    const struct ct_process *process;
    FILE *file;
};

/* False if the process has none, and then there is nothing to close. */
bool ct_gauge_log_open(const struct ct_trace *trace, const struct ct_process *process, struct ct_gauge_log *log);

/* Goes on to the next reading. Their times rise, and the log ends where it is damaged. */
bool ct_gauge_log_next(struct ct_gauge_log *log);
void ct_gauge_log_close(struct ct_gauge_log *log);

struct ct_device {
    uint32_t number; /* in the process's CUDA */
    char address[CT_PCI_ADDRESS_SIZE];
};

/* The GPUs that a process is known to have used, as a new stb_ds array. */
struct ct_device *ct_process_devices(const struct ct_trace *trace, const struct ct_process *process);
