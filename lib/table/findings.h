/* Puts findings into words. */
#pragma once

#include "lib/table/report.h"

/* The texts and the ranks in the row are stb_ds arrays. */
struct ct_finding_row ct_findings_word(const struct ct_report *report, const struct ct_finding *finding);

/* Each kind has such a function, listed in findings.c. It gets a row with all that struct ct_finding tells, and adds
 * the message, the advice and whatever else it knows. */
typedef void ct_word_fn(const struct ct_report *report, const struct ct_finding *finding, struct ct_finding_row *row);

ct_word_fn ct_findings_word_slowness, ct_findings_word_slow_link, ct_findings_word_sick_gpu;
