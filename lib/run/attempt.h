/* Decides whether a process belongs to the run in a folder.
 *
 * The job's id settles that for most launchers. But torchrun gives a restarted job the id that it had, and a rank may
 * run one program after another. So each rank also claims its number, and whoever finds that claimed by a process that
 * has ended belongs to a later attempt. */
#pragma once

#include "lib/run/job.h"

enum ct_attempt_verdict {
    CT_ATTEMPT_JOINED,
    CT_ATTEMPT_OTHER_JOB, /* the folder holds something else */
    CT_ATTEMPT_EARLIER,   /* it holds an earlier attempt of this job */
    CT_ATTEMPT_FAILED,    /* errno tells why */
};

/* What this process has claimed. */
struct ct_attempt {
    bool is_founder; /* it was the first in its folder */
    bool holds_rank;
};

/* Starts a run in a folder that holds none. If another process is quicker, this is ct_attempt_join. */
enum ct_attempt_verdict ct_attempt_found(const char *folder, const struct ct_job *job, struct ct_attempt *attempt);
enum ct_attempt_verdict ct_attempt_join(const char *folder, const struct ct_job *job, struct ct_attempt *attempt);

/* At an orderly exit. */
void ct_attempt_leave(const char *folder, const struct ct_job *job, const struct ct_attempt *attempt,
                      bool has_communicated);
