/* Writes a report out. `tables` has a bit for each enum ct_table_id. The caller checks `out` for errors. */
#pragma once

#include <stdio.h>

#include "lib/table/table.h"

/* One screen: findings, doubts, where the time went, and the costliest functions. */
void ct_report_write_screen(const struct ct_report *report, FILE *out);
void ct_report_write_text(const struct ct_report *report, uint32_t tables, FILE *out);
void ct_report_write_json(const struct ct_report *report, uint32_t tables, FILE *out);

/* Several tables share one header, and a first column tells their rows apart. */
void ct_report_write_csv(const struct ct_report *report, uint32_t tables, FILE *out);

/* One self-contained page. The analysis must have a timeline. */
void ct_report_write_html(const struct ct_report *report, FILE *out);
