/* Names, long series of numbers and tables, as the page's scripts read them. */
#pragma once

#include <jansson.h>

#include "lib/table/table.h"

/* A name as a JSON string, cut to a length that keeps the page small. */
json_t *ct_html_name(const char *name);

/* Adds a number to `packed`, an stb_ds array. A negative one becomes 0. Five bits go into a letter, which takes half
 * the room of JSON's numbers. page/spans.js unpacks them. */
void ct_html_pack(char **packed, int64_t number);

/* Makes a JSON string of what was packed, and empties the array. */
json_t *ct_html_take_packed(char **packed);

/* The first `limit` rows, column by column. */
json_t *ct_html_table(const struct ct_table *table, size_t limit);
