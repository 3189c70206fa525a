/* The owner of a run is the process that outlives its ranks, such as mpirun, and converts their journals as it exits.
 * Ranks on its host tell it their journals through a file in shared memory. */
#pragma once

#include <stdbool.h>

enum ct_role {
    CT_ROLE_PROGRAM,
    CT_ROLE_SHELL,    /* runs one job after another, and owns none of them */
    CT_ROLE_LAUNCHER, /* owns what it starts, unless another launcher has started it */
};

enum ct_role ct_owner_role(int argc, char **argv);

/* Makes this process the owner if its role calls for that, and tells its children through the environment. */
void ct_owner_begin(enum ct_role role);

/* Where relative output folders start: the owner's first working folder, else this process's. */
const char *ct_owner_base(void);

/* Tells the owner of a journal. False if this host has no living owner. */
bool ct_owner_register(const char *stem);
bool ct_owner_is_alive(void);

/* In the owner: waits a moment for dying ranks, then calls `convert` for each folder. Returns how many there were. */
int ct_owner_end(void (*convert)(const char *folder));

/* Clears shared memory of what killed owners and ranks have left there. Their records go to their journals. */
void ct_owner_sweep(void);
