/* What each communicator is used for, and which ranks run the same code. Both are read from a few steps in the middle
 * of the run, or from the first calls of a job that has no steps. */
#pragma once

#include "lib/analysis/analyzer.h"

enum ct_role {
    CT_ROLE_NONE,
    CT_ROLE_DATA_PARALLEL,
    CT_ROLE_TENSOR_PARALLEL,
    CT_ROLE_PIPELINE_PARALLEL,
    CT_ROLE_EXPERT_PARALLEL,
    CT_ROLE_HALO,
    CT_ROLE_COUNT,
};

struct ct_roles {
    uint8_t *roles;   /* by communicator: enum ct_role */
    uint32_t *groups; /* by process: the lowest process that does the same work */
    bool *is_root;    /* by process: of some collective */
    bool has_pipeline;

    struct ct_scope *scope;
    struct ct_window watched;
    const struct ct_step_row *rows; /* those of the steps that are watched */
    size_t row_count;
    double watched_steps;
    bool is_whole;
    struct ct_watched_process *processes;
};

extern const struct ct_analyzer ct_roles_analyzer;

/* As in JSON; NULL for none. */
const char *ct_role_name(enum ct_role role);
