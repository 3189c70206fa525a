/* What `watch` shows to people. */
#pragma once

#include <stdio.h>

#include "lib/watch/alarms.h"

/* For a log: a paragraph for an alarm or its end, and a line for a status. */
void ct_view_write_event(const json_t *event, FILE *out);

/* For a terminal: draws the whole view over the last one. `history` is a list of the last few events. */
void ct_view_write_screen(const json_t *status, const struct ct_alarms *alarms, const json_t *history, FILE *out);
