/* The sentences of a report: their parts, and what makes the figures doubtful. */
#pragma once

#include "lib/table/report.h"

/* The texts in these rows are stb_ds arrays. */
struct ct_doubt_row *ct_wording_doubts(const struct ct_report *report);

/* Adds to a text that is an stb_ds array, or NULL. */
void ct_wording_append(char **text, const char *format, ...) CT_PRINTF(2);

/* Adds "rank 3", or "ranks 0-3, 7". A long list ends with "and 12 more". */
void ct_wording_append_ranks(char **text, const int32_t *ranks, size_t count);

/* The list takes over `ranks`, an stb_ds array. */
struct ct_rank_list ct_wording_rank_list(int32_t *ranks);

/* In the communicator's order, without those whose rank is not known. */
struct ct_rank_list ct_wording_members(const struct ct_comm *comm);
