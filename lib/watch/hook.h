/* Runs the user's command for an alarm. */
#pragma once

#include <sys/types.h>

struct ct_hook {
    const char *command; /* for /bin/sh */
    pid_t *running;      /* an stb_ds array */
};

/* Starts the command with `line` on its standard input, and gives it a moment to finish, so that quick ones keep their
 * order. Its output goes to standard error. */
void ct_hook_run(struct ct_hook *hook, const char *line);

/* Says which of the commands that have ended since have failed. Waits up to so long for the others. */
void ct_hook_collect(struct ct_hook *hook, unsigned milliseconds);
