/* A status and its alarms in Prometheus's text format. */
#pragma once

#include "lib/watch/alarms.h"

/* Returns the page on the heap, or NULL if there is no memory. */
char *ct_metrics_write(const json_t *status, const struct ct_alarms *alarms);
