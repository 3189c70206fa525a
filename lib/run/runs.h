/* The runs in an output folder. The first lies in the folder itself, and later ones in run-2, run-3, ... inside it.
 * The highest number is the newest. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The number of the newest run in `output`, and 1 if it holds none. */
int ct_runs_newest(const char *output);

/* Where a run lies. `folder` has PATH_MAX bytes. */
bool ct_runs_folder(const char *output, int number, char *folder);

/* What a user types to mean the run that lies in `folder`, and no later one. `name` has PATH_MAX bytes. */
void ct_runs_name(const char *folder, char *name);

struct ct_run_choice {
    char folder[PATH_MAX];
    char notice[4 * PATH_MAX]; /* says which run that is and how to name the others; empty if nobody could doubt it */
};

/* Finds the run that a user means. If `out` holds three runs:
 *
 *     out               out/run-3, with a notice
 *     out/run-2         out/run-2
 *     out/run-1         out, although no folder has that name
 *     out/traces.otf2   out, with a notice
 *
 * A path that leads to no run comes back as it is. */
void ct_runs_choose(const char *given, struct ct_run_choice *choice);
