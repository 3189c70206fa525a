/* The stacks in the text and the JSON of `commtrace hang`. */
#pragma once

#include <jansson.h>

#include "lib/export/hang/phrases.h"

/* The whole stack of the first culprit or suspect, and those of its other threads and child processes. */
void ct_stacks_write_culprit(const struct ct_phrasing *phrasing);

/* The stacks of all ranks, as one tree. */
void ct_stacks_write_merged(const struct ct_phrasing *phrasing);

/* Adds the keys about stacks to the object of a rank. */
void ct_stacks_add_json(const struct ct_hang_rank *rank, json_t *object);
