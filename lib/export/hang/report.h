/* Writes what `commtrace hang` found, for people and for scripts. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "lib/analysis/hang/hang.h"

void ct_hang_write_text(struct ct_trace *trace, const struct ct_hang *hang, FILE *out);
void ct_hang_write_json(struct ct_trace *trace, const struct ct_hang *hang, FILE *out);

/* The object that ct_hang_write_json writes. */
json_t *ct_hang_make_json(struct ct_trace *trace, const struct ct_hang *hang);
