/* Tables and paragraphs for a terminal. */
#pragma once

#include <stdio.h>

#include "lib/table/table.h"

#define CT_TEXT_WIDTH 100

/* Shows the first `rows` rows, without the columns that are empty in them. `keys` is a list of the columns to choose
 * from, such as "name|calls", or NULL for all; with a list, long names are cut to fit a screen. */
void ct_text_write_table(const struct ct_table *table, size_t rows, const char *keys, FILE *out);

/* Writes `lead`, then `text` in lines that are all indented as far as the first. */
void ct_text_write_paragraph(const char *lead, const char *text, FILE *out);

/* The first `limit` findings or doubts. */
void ct_text_write_findings(const struct ct_report *report, size_t limit, FILE *out);
void ct_text_write_doubts(const struct ct_report *report, size_t limit, FILE *out);
