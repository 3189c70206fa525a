/* The output folder of a job. Its processes agree on it through small files in journal/.claims, and send no message. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/run/job.h"

/* Above this many ranks a folder keeps no file per rank but the journal, and is not converted in passing. */
#define CT_LARGE_JOB 1024

struct ct_folder {
    char path[PATH_MAX]; /* absolute */
    bool holds_rank;     /* this process has claimed its rank, and is not a child of the one that has */
    bool has_owner;
};

mode_t ct_folder_file_mode(void);

/* Finds or makes the job's folder. Relative paths start at `base`. A folder that holds anything of another job is left
 * as it is, and the job gets run-2, run-3, ... inside it. */
bool ct_folder_claim(const struct ct_job *job, const char *program, const char *base, struct ct_folder *folder,
                     struct ct_error *error);

/* Makes this host's part of the folder, and a name there for this process's journal. `stem` has PATH_MAX bytes. */
bool ct_folder_name_journal(const struct ct_folder *folder, const char *host, char *stem, struct ct_error *error);

/* Notes that the process which started the job will convert it. */
void ct_folder_mark_owned(const struct ct_folder *folder);
bool ct_folder_is_owned(const struct ct_folder *folder);

/* Notes that this rank has closed its journal. True for one of the ranks, once all that have claimed theirs have. */
bool ct_folder_finish_rank(const struct ct_folder *folder, const struct ct_job *job);
