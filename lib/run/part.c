#include "lib/run/part.h"

#include <stdatomic.h>

#include "lib/base/log.h"
#include "lib/run/converter.h"
#include "lib/run/ending.h"
#include "lib/run/filters.h"
#include "lib/run/owner.h"
#include "lib/run/presence.h"

static atomic_bool has_communicated;

static void complain(const char *message)
{
    ct_log("%s (ignored)", message);
}

void ct_part_check_settings(const struct ct_job *job)
{
    if (job->local_rank > 0)
        return;
    ct_options_check_environment(complain);
    ct_filters_check(job);
}

void ct_part_begin(struct ct_folder *folder, const struct ct_job *job, const char *stem, const char *converter)
{
    char branch[CT_BRANCH_SIZE];
    ct_owner_name_branch(branch);
    if (!ct_job_is_large(job))
        ct_presence_enter(folder->path, branch);
    folder->has_owner = ct_owner_register(folder->path, stem);
    /* If a rank crashes, there may be nobody left to say this. */
    if (!folder->has_owner && job->rank == 0 && !ct_options()->quiet)
        ct_converter_suggest(converter, folder->path, "recording; if the job dies, run");
}

void ct_part_note_communication(void)
{
    has_communicated = true;
}

void ct_part_flush_program(void)
{
    ct_ending_flush();
}

void ct_part_end(const struct ct_folder *folder, const struct ct_job *job, const char *converter)
{
    ct_attempt_leave(folder->path, job, &folder->attempt, has_communicated);
    if (ct_job_is_large(job)) {
        if (job->rank == 0 && !folder->has_owner)
            ct_converter_suggest(converter, folder->path, "once all ranks have ended, run");
        return;
    }
    char branch[CT_BRANCH_SIZE];
    ct_owner_name_branch(branch);
    if (folder->has_owner)
        ct_owner_drop_if_gone(folder->path);
    enum ct_departure departure = ct_presence_leave(folder->path, branch);
    /* A process that has outlived its owner is absent, and missing from the archive. One of its job converts again. */
    bool has_outlived_owner = departure == CT_DEPARTURE_ABSENT && job->rank <= 0 && ct_converter_has_run(folder->path);
    if (departure == CT_DEPARTURE_LAST || has_outlived_owner)
        ct_converter_run(converter, folder->path);
}
