/* The one form of a call path or a stack in JSON. */
#pragma once

#include <jansson.h>

#include "lib/symbols/site.h"

/* A list of {function, file, line}, innermost first. It is empty for NULL. */
json_t *ct_json_path(const struct ct_site *site);
