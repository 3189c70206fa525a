#include "lib/base/log.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/text.h"

/* A closed pipe or a file size limit must not end the traced program on our account. */
static void write_without_signals(const char *line, size_t length)
{
    sigset_t fatal;
    sigset_t previous;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &previous);
    /* Unlike write(), this is no point at which a thread can be cancelled. */
    if (syscall(SYS_write, STDERR_FILENO, line, length) < 0 && (errno == EPIPE || errno == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void ct_log(const char *format, ...)
{
    int saved = errno;
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[sizeof message + 64] = "commtrace: ";
    size_t length = strlen(line);
    length += ct_text_clean(message, strlen(message), sizeof line - length, line + length);
    line[length++] = '\n';
    write_without_signals(line, length);
    errno = saved;
}
