/* Writes a diff out. The caller checks `out` for errors. */
#pragma once

#include <stdio.h>

#include "lib/table/diff.h"

void ct_diff_write_text(const struct ct_diff *diff, FILE *out);
void ct_diff_write_json(const struct ct_diff *diff, FILE *out);

/* One self-contained page, without scripts. */
void ct_diff_write_html(const struct ct_diff *diff, FILE *out);
