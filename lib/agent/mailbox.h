/* How processes find their agent: a named pipe in shared memory, one for each run, host and user. A process posts the
 * name of its journal there. The agent holds a lock on the pipe, so whoever gets that lock has to start one. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A pipe takes it in one piece, and holds a thousand of them while the agent starts. */
struct ct_letter {
    pid_t pid;
    char name[60];
};

/* Returns the run's mailbox, which it makes if need be, or -1. Reads and writes on it never wait. */
int ct_mailbox_open(const char *folder);

/* Whether nobody held the lock. The descriptor now does, and so does a process that inherits it. */
bool ct_mailbox_take(int mailbox);

/* An agent that is about to end removes its mailbox, and then reads it one last time. So a letter is sure to be read if
 * the mailbox had not been removed once it was posted. */
void ct_mailbox_remove(int mailbox);
bool ct_mailbox_is_removed(int mailbox);

/* Removes the mailboxes of this user's agents that were killed. */
void ct_mailbox_sweep(void);
