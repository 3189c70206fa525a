/* The figures of one look, as a JSON object that outlasts its trace. `--json`, the terminal and Prometheus all show
 * this. Each of its lists has the top rows of a table, so its size does not grow with the job's. */
#pragma once

#include "lib/watch/alarms.h"

#define CT_STATUS_ROWS 8

/* `hang_object` may be NULL if the verdict has no findings. */
json_t *ct_status_make(const struct ct_report *report, const struct ct_hang *hang, json_t *hang_object);

/* A text that came from the command line or the system, made valid and harmless. */
json_t *ct_status_text(const char *text);
