/* Why something failed, in words a user can act on. */
#pragma once

#include <stdbool.h>

#include "lib/base/compiler.h"

struct ct_error {
    int code; /* an errno value, or 0 */
    char message[1024];
};

/* Appends the text of `code` unless it is 0. Always returns false, so that a failing function can return it. */
bool ct_error_set(struct ct_error *error, int code, const char *format, ...) CT_PRINTF(3);
