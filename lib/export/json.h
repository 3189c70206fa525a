/* Cells as JSON values, for the JSON report and the data of the HTML page. */
#pragma once

#include <jansson.h>

#include "lib/table/table.h"

/* Times in seconds keep all their nanoseconds with this many digits. */
#define CT_JSON_DIGITS JSON_REAL_PRECISION(15)

json_t *ct_json_cell(const struct ct_table *table, size_t row, const struct ct_column *column);
json_t *ct_json_row(const struct ct_table *table, size_t row);
