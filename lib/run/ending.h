/* Lets a process wait inside exit() without the program noticing. By then the program has its exit status, its signal
 * handlers may refer to state that it has freed, and its last output still lies in buffers. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* Writes out the program's buffered output, as exit() would do last. */
void ct_ending_flush(void);

/* From now on no handler of the program runs, and no signal from outside changes the exit status, except SIGKILL.
 * Ctrl-C and its kin ask to stop waiting instead. Nothing is installed for that, and nothing is put back. */
void ct_ending_take_signals(void);

/* The signals that ask to stop. Those that the program was ignoring, as under nohup, are not among them. */
const sigset_t *ct_ending_stop_signals(void);
bool ct_ending_is_stopped(void);

/* Runs work that may block on a file system in a thread, and waits while it calls ct_ending_note_progress at least
 * every two seconds. False if it has stopped doing so, or when asked to stop. The work then goes on until the process
 * ends. */
bool ct_ending_try(void (*work)(void));
void ct_ending_note_progress(void);

/* Waits for a child, and kills it when asked to stop. False if a signal has ended it. */
bool ct_ending_wait_for(pid_t child);
