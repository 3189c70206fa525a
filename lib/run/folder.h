/* The output folder of a job. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/run/attempt.h"
#include "lib/run/job.h"

struct ct_folder {
    char path[PATH_MAX]; /* absolute */
    struct ct_attempt attempt;
    bool has_owner; /* this process has found its owner alive on this host */
};

mode_t ct_folder_file_mode(void);

/* Finds or makes the job's folder. Relative paths start at `base`. A folder that holds anything of another job is left
 * as it is, and the job gets run-2, run-3, ... inside it. */
bool ct_folder_claim(const struct ct_job *job, const char *program, const char *base, struct ct_folder *folder,
                     struct ct_error *error);

/* Makes this host's part of the folder, and a name there for this process's journal. `stem` has PATH_MAX bytes. */
bool ct_folder_name_journal(const struct ct_folder *folder, const char *host, char *stem, struct ct_error *error);

/* Calls `visit` for each run that a job with this process's settings could have made, the oldest of a folder first. */
void ct_folder_each_run(const char *base, void (*visit)(const char *folder));
