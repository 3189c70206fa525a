/* A finding in the making, and the searches that make them. */
#pragma once

#include "lib/analysis/slow/cause.h"

struct ct_draft {
    struct ct_grid *grid;
    uint8_t *parts; /* by cell: enum ct_cell_part */
    struct ct_finding finding;
    struct ct_slowness slowness;
    struct ct_explanation explanation;
};

struct ct_draft ct_draft_open(struct ct_grid *grid, enum ct_finding_kind kind);

static inline uint8_t *ct_draft_parts(const struct ct_draft *draft, uint32_t process)
{
    return &draft->parts[process * draft->grid->column_count];
}

void ct_draft_mark(struct ct_draft *draft, uint32_t process, struct ct_columns columns, enum ct_cell_part part);

/* These two need the parts. */
void ct_draft_explain(struct ct_draft *draft);
double ct_draft_caused_ns(const struct ct_draft *draft);

/* What the cells of one part do longer than the model. */
struct ct_explanation ct_draft_explain_part(const struct ct_draft *draft, enum ct_cell_part part);

/* For a finding that holds over one stretch of the steady steps: sets how many those are, how long they take, and how
 * long the others do. If there are no others, that is left to the gain. */
void ct_draft_set_stretch(struct ct_draft *draft, struct ct_columns stretch);

/* Either ends a draft. The first makes it a finding. Its ranks and its time are those of the subject, and its chief
 * rank is the one with the most work there, unless the search has set these. */
void ct_draft_publish(struct ct_draft *draft);
void ct_draft_discard(struct ct_draft *draft);

/* For those of the change of a published draft. */
void ct_draft_free_extent(struct ct_extent extent);

/* These need steps, and run in this order. */
void ct_stragglers_find(struct ct_grid *grid);
void ct_stalls_find(struct ct_grid *grid);
void ct_slowdown_find(struct ct_grid *grid);
void ct_imbalance_find(struct ct_grid *grid);
void ct_serialisation_find(struct ct_grid *grid);

/* Needs none, and goes by who was waited for. */
void ct_latecomers_find(struct ct_grid *grid, struct ct_columns columns);
