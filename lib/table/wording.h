/* The sentences of a report: what was found and what to change, and what makes the figures doubtful. */
#pragma once

#include "lib/table/report.h"

/* The texts in these rows are stb_ds arrays. */
struct ct_finding_row ct_wording_finding(const struct ct_report *report, const struct ct_finding *finding);
struct ct_doubt_row *ct_wording_doubts(const struct ct_report *report);

/* Adds to a text that is an stb_ds array, or NULL. */
void ct_wording_append(char **text, const char *format, ...) CT_PRINTF(2);
