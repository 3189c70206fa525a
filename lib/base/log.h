/* Messages to the user, on standard error. */
#pragma once

#include "lib/base/compiler.h"

/* Writes "commtrace: <message>\n" in one system call, with control characters made harmless. Keeps errno. */
void ct_log(const char *format, ...) CT_PRINTF(1);
