/* The timeline as the page's script reads it. */
#pragma once

#include <jansson.h>

#include "lib/analysis/analysis.h"

json_t *ct_html_timeline(const struct ct_analysis *analysis);
