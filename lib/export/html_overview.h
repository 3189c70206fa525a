/* What the page shows above its timeline, as far as that is more than a table of the report. */
#pragma once

#include <jansson.h>

#include "lib/table/report.h"

/* Their rows, each with the time in which it held, the moment of its first case and the steps that stalled. */
json_t *ct_html_findings(const struct ct_report *report);

/* Each rank's work, its waiting and the waiting that it caused, for each column of the ledger. */
json_t *ct_html_heat(const struct ct_analysis *analysis);

/* The table of call paths. Of a tree that is too large, it keeps the nodes with the most time. */
json_t *ct_html_tree(const struct ct_report *report);

/* A table of the GPUs and their health, with the sick ones first. */
json_t *ct_html_gpus(const struct ct_analysis *analysis);
