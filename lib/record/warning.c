/* Tells the user, once, what the trace lacks. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/log.h"
#include "lib/record/record.h"
#include "lib/record/session.h"

#define MAX_WARNINGS 128

/* The addresses of the texts that have been reported. */
static const void *_Atomic reported[MAX_WARNINGS];

static bool is_new(const void *text)
{
    for (size_t i = 0; i < MAX_WARNINGS; i++) {
        const void *held = NULL;
        if (atomic_compare_exchange_strong(&reported[i], &held, text))
            return true;
        if (held == text)
            return false;
    }
    return false;
}

static void report(bool every_rank, const char *format, va_list arguments)
{
    if (!is_new(format))
        return;
    int saved = errno;
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    ct_session_writer(CT_LIBRARY_TRACER); /* which identifies the job */
    bool is_printed = every_rank || ct_session_speaks_for_host();
    ct_record_define(CT_DEFINE_WARNING, (uint64_t[]){0, !is_printed}, 2, message);
    const struct ct_job *job = ct_session_job();
    if (every_rank && job->rank >= 0)
        ct_log("rank %d: %s", job->rank, message);
    else if (is_printed)
        ct_log("%s", message);
    errno = saved;
}

void ct_record_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(true, format, arguments);
    va_end(arguments);
}

void ct_record_limitation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(false, format, arguments);
    va_end(arguments);
}

void ct_record_loss(uint64_t count, const char *what, const char *cause)
{
    char message[1024];
    snprintf(message, sizeof message, "%s records were lost: %s", what, cause);
    ct_record_define(CT_DEFINE_WARNING, &count, 1, message);
    if (is_new(cause))
        ct_log("%s", message);
}

void ct_warnings_forget(void)
{
    for (size_t i = 0; i < MAX_WARNINGS; i++)
        reported[i] = NULL;
}
