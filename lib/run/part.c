#include "lib/run/part.h"

#include <stdio.h>

#include "lib/base/log.h"
#include "lib/run/converter.h"
#include "lib/run/owner.h"

static void complain(const char *message)
{
    ct_log("%s (ignored)", message);
}

void ct_part_check_settings(const struct ct_job *job)
{
    if (job->local_rank <= 0)
        ct_options_check_environment(complain);
}

void ct_part_begin(struct ct_folder *folder, const struct ct_job *job, const char *stem, const char *converter)
{
    folder->has_owner = ct_owner_register(stem);
    if (folder->has_owner)
        ct_folder_mark_owned(folder);
    /* If a rank crashes, there will be nobody left to say this. */
    else if (job->rank == 0 && !ct_options()->quiet)
        ct_converter_suggest(converter, folder->path, "recording; if the job dies, run");
}

/* fflush(NULL) would wait for a thread that is blocked in a read from a stream. This is what exit() itself calls, and
 * in spite of its name it leaves the streams open. */
void ct_part_flush_program(void)
{
    fcloseall();
}

void ct_part_end(const struct ct_folder *folder, const struct ct_job *job, const char *converter)
{
    if (folder->has_owner ? ct_owner_is_alive() : ct_folder_is_owned(folder))
        return;
    if (job->size > CT_LARGE_JOB) {
        if (job->rank == 0)
            ct_converter_suggest(converter, folder->path, "once all ranks have ended, run");
    } else if (job->rank < 0 || ct_folder_finish_rank(folder, job)) {
        ct_converter_run(converter, folder->path);
    }
}
