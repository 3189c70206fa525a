#include "lib/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/signal_guard.h"
#include "lib/base/text.h"

void ct_log(const char *format, ...)
{
    struct ct_signal_guard guard = ct_signal_guard_enter();
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[sizeof message + 64] = "commtrace: ";
    size_t length = strlen(line);
    length += ct_text_clean(message, strlen(message), sizeof line - length, line + length);
    line[length++] = '\n';
    (void)!write(STDERR_FILENO, line, length);
    ct_signal_guard_leave(&guard);
}
