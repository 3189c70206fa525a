/* The steps of a job: the passes of its main loop. They are found before the main pass, by reading one process. Its
 * clock then cuts the run for all ranks, so that ranks with other calls, as in a pipeline, share the same steps. */
#pragma once

#include "lib/base/window.h"
#include "lib/model/trace.h"

/* Beyond so many steps, a row stands for two of them, then four, and so on. */
#define CT_MOST_STEP_ROWS 20000

/* Which steps are wanted: those from `first` to `last` that lie wholly in the window. */
struct ct_step_choice {
    uint64_t first, last;
    struct ct_window window;
    const char *marker;    /* or NULL: a pattern for the NVTX range that is a step, or for a frame of its first call */
    uint64_t steps_before; /* that the job made before the trace begins; it then has no warm-up */
};

struct ct_step_row {
    uint64_t step, steps; /* the first, and how many */
    int64_t begin, ns;
    const char *phase;
    /* The ledger fills these in. They are means over the ranks, and add up to about `ns`. */
    int64_t work_ns, file_ns, wait_ns, transfer_ns;
    int64_t host_ns, gpu_ns; /* the parts of the work; -1 where kernels were not timed */
};

struct ct_steps {
    struct ct_step_row *rows; /* an stb_ds array of the wanted steps, which follow each other without gaps */
    size_t warm_up_rows;
    uint64_t count, warm_up_count;     /* in the whole run */
    int64_t p10_ns, median_ns, p90_ns; /* of the wanted steps without the warm-up; -1 if there are none */
};

/* Takes "20-40", "20-" or "20". */
bool ct_steps_parse(const char *text, struct ct_step_choice *choice);

/* All tasks of the team call this, and all get the steps. A job may have none. */
void ct_steps_find(struct ct_trace *trace, const struct ct_step_choice *choice, struct ct_steps *steps);
void ct_steps_free(struct ct_steps *steps);

/* From the first row to the last, of which there must be one. */
struct ct_window ct_steps_window(const struct ct_steps *steps);

/* The row that holds a time, or else the nearest. */
const struct ct_step_row *ct_steps_row_at(const struct ct_steps *steps, int64_t time);
