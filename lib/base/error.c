#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool ct_error_set(struct ct_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);

    error->code = code;
    if (code != 0 && length >= 0 && (size_t)length < sizeof error->message) {
        char text[128];
        snprintf(error->message + length, sizeof error->message - (size_t)length, ": %s",
                 strerror_r(code, text, sizeof text));
    }
    return false;
}
