/* Tells why some cells of the grid have more work than others. A cell is one process in one column. */
#pragma once

#include "lib/analysis/slow/grid.h"

enum ct_cell_part {
    CT_CELL_IGNORED,
    CT_CELL_SUBJECT,  /* slow */
    CT_CELL_MODEL,    /* as the slow ones should be */
    CT_CELL_FOLLOWER, /* seems slow, but only waits for the subject in some way that is not traced */
    CT_CELL_OTHER,    /* while it is compared with the subject */
    CT_CELL_PART_COUNT,
};

struct ct_explanation {
    enum ct_slow_cause cause;
    enum ct_side side;
    bool may_be_scheduling; /* the cause rests on few samples, and waiting for a core could explain as much */
    bool is_crowded;        /* the subject waited as long for a core, if perhaps inside its calls */
    bool is_in_kernels;     /* on the GPU's side: the kernels that were timed show it */
    bool uses_more_cpu;     /* than ranks that spin meanwhile, which waiting for a core cannot explain */
    bool blocks_elsewhere;  /* at a line that the model does not come to, which that cannot explain either */
    const struct ct_site *work_path, *next_path;
    const struct ct_region *kernel, *next_call;
};

/* These are seen in stacks, and a busy machine cannot feign them. */
static inline bool ct_cause_has_a_name(enum ct_slow_cause cause)
{
    return cause == CT_CAUSE_DATA_LOADING || cause == CT_CAUSE_GARBAGE_COLLECTION || cause == CT_CAUSE_FILE_IO;
}

/* `parts` has an enum ct_cell_part for each cell, in the order of the grid's work. */
struct ct_explanation ct_cause_explain(const struct ct_grid *grid, const uint8_t *parts);

/* How much of a process's work in these columns was waiting for a core; below 0 if it has no samples there. */
double ct_cause_scheduling(const struct ct_grid *grid, uint32_t process, struct ct_columns columns);
