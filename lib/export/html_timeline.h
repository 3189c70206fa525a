/* The timeline as the page's script reads it. */
#pragma once

#include <jansson.h>

#include "lib/analysis/analysis.h"

json_t *ct_html_timeline(const struct ct_analysis *analysis);

/* A name as a JSON string, cut to a length that keeps the page small. */
json_t *ct_html_name(const char *name);
