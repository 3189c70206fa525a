/* The owner of a run is a process that outlives its ranks, such as mpirun or `commtrace run`, and so can convert their
 * journals however they end. A variable names it to all that it starts.
 *
 * A launch is the command that the user typed, and has one owner on each host that has a launcher. In
 * `commtrace run -- srun torchrun ...` these are `commtrace run`, which began the launch, and each node's torchrun. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/options.h"

/* "<launch>.<identity of the owner>:<working folder>". A launch is L if a launcher began it, else P, and a random
 * number. */
#define CT_OWNER_VARIABLE CT_INTERNAL_PREFIX "OWNER"

enum ct_owner_role {
    CT_OWNER_PROGRAM,
    CT_OWNER_SHELL,    /* runs one job after another, and owns none of them */
    CT_OWNER_LAUNCHER, /* owns what it starts, unless another launcher on its host has started it */
};

enum ct_owner_role ct_owner_role(int argc, char **argv);

/* Makes this process the owner if its role calls for that, and tells its children through the environment. */
void ct_owner_begin(enum ct_owner_role role);

/* Where relative output folders start: the first working folder of the launch, else this process's. */
const char *ct_owner_base(void);

/* Tells the owner of this process's journal in a run. False if the owner is not alive on this host. */
bool ct_owner_register(const char *folder, const char *stem);

/* At the exit of a process that ct_owner_register said yes to: takes the owner out of the run if it has died. */
void ct_owner_drop_if_gone(const char *folder);

/* This process's branch among those present in its run (see presence.h). */
#define CT_BRANCH_SIZE 256
void ct_owner_name_branch(char branch[CT_BRANCH_SIZE]);

/* In the owner: leaves each of its runs, and calls `convert` for those that it is the last to leave. Returns how many
 * runs it had, or -1 if it cannot know: it is no owner, or their file system is blocked. */
int ct_owner_end(void (*convert)(const char *folder));

/* Clears shared memory of what killed owners and ranks have left there. Their records go to their journals. */
void ct_owner_sweep(void);
