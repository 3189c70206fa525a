#pragma once

#include <stdbool.h>

/* Starts a program that this process cannot see as its child: no SIGCHLD comes, and wait() never returns it. It has a
 * session of its own, no preload, all signals blocked, `input` as its standard input, and /dev/null as its outputs. It
 * has to close whatever else it inherits. The calling thread must have all signals blocked. */
bool ct_detach(char *const arguments[], int input);
