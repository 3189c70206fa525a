#include "lib/otf2/convert.h"

#include <stb/stb_ds.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/otf2/conversion.h"
#include "lib/otf2/library.h"
#include "lib/otf2/output.h"
#include "lib/otf2/warnings.h"
#include "lib/symbols/site.h"
#include "lib/team/share.h"

struct writing {
    struct ct_otf2_conversion *conversion;
    pthread_mutex_t lock; /* of the reports of progress */
    size_t done;
};

static void write_process(void *context, size_t index)
{
    struct writing *writing = context;
    struct ct_otf2_conversion *conversion = writing->conversion;
    const struct ct_process *process = &conversion->info->processes[index];
    const struct ct_team *team = ct_trace_team(conversion->trace);
    if (process->task != team->task)
        return;
    ct_otf2_write_process(conversion, process);
    pthread_mutex_lock(&writing->lock);
    writing->done += team->task_count;
    ct_trace_progress(conversion->trace, "converting", (double)writing->done / (double)conversion->info->process_count);
    pthread_mutex_unlock(&writing->lock);
}

static void write_events(struct ct_otf2_conversion *conversion)
{
    const struct ct_trace_info *info = conversion->info;
    struct ct_team *team = ct_trace_team(conversion->trace);
    OTF2_Archive_OpenEvtFiles(conversion->archive);
    ct_team_each(team, info->process_count, write_process,
                 &(struct writing){conversion, .lock = PTHREAD_MUTEX_INITIALIZER});
    ct_trace_progress(conversion->trace, "converting", 1);
    size_t next = 0;
    for (uint32_t rank = 0; rank < conversion->rank_count; rank++) {
        if (next < info->process_count && (uint32_t)info->processes[next].rank == rank)
            next++;
        else if (rank % team->task_count == team->task)
            ct_otf2_write_absent(conversion, rank);
    }
    OTF2_Archive_CloseEvtFiles(conversion->archive);
    ct_trace_share_warnings(conversion->trace);
}

static void write_archive(struct ct_otf2_conversion *conversion, const char *folder, struct ct_otf2_summary *summary)
{
    ct_otf2_number_comms(conversion);
    conversion->archive = ct_otf2_open(folder, conversion->options->attach);
    write_events(conversion);
    ct_otf2_warnings_collect(conversion->trace, true, &conversion->warnings);
    summary->announced_count = ct_otf2_names_count(&conversion->warnings);
    ct_otf2_warnings_collect(conversion->trace, false, &conversion->warnings);
    ct_otf2_unify(conversion);
    if (ct_trace_team(conversion->trace)->task == 0)
        ct_otf2_define(conversion, summary);
    OTF2_Archive_Close(conversion->archive);
}

static void free_conversion(struct ct_otf2_conversion *conversion)
{
    arrfree(conversion->refs);
    ct_otf2_names_free(&conversion->strings);
    ct_otf2_names_free(&conversion->regions);
    arrfree(conversion->locations);
    arrfree(conversion->homes);
    ct_otf2_names_free(&conversion->warnings);
}

/* Pairing takes a pass of its own, which a regular run is spared. Damage deep in a journal shows only once it is read,
 * and then the archive is written a second time. */
static void write_draft(struct ct_trace *trace, const struct ct_otf2_options *options,
                        const struct ct_otf2_output *output, struct ct_otf2_summary *summary)
{
    const struct ct_team *team = ct_trace_team(trace);
    bool pair = ct_team_any(team, ct_otf2_pairing_is_needed(trace));
    for (;; pair = true) {
        struct ct_otf2_pairing *pairing = pair ? ct_otf2_pairing_find(trace) : NULL;
        struct ct_otf2_conversion conversion = {.trace = trace,
                                                .info = ct_trace_info(trace),
                                                .options = options,
                                                .pairing = pairing,
                                                .lock = PTHREAD_MUTEX_INITIALIZER};
        write_archive(&conversion, output->draft, summary);
        bool irregular = conversion.met_untimed_receive || ct_otf2_pairing_is_needed(trace);
        free_conversion(&conversion);
        ct_otf2_pairing_free(pairing);
        if (!ct_team_any(team, irregular && !pair))
            return;

        ct_otf2_summary_free(summary);
        if (team->task == 0)
            ct_otf2_output_clear(output);
        ct_team_any(team, false);
    }
}

struct attempt {
    const struct ct_otf2_options *options;
    struct ct_otf2_output *output; /* NULL but in the leading task */
};

static void give_up(void *context, const char *cause)
{
    const struct attempt *attempt = context;
    struct ct_error error;
    ct_error_set(&error, 0,
                 "cannot write the archive in %s: %s. The journals are unharmed: make room, or choose another folder "
                 "with --output, and convert again",
                 attempt->options->folder, cause);
    if (attempt->output != NULL)
        ct_otf2_output_close(attempt->output);
    _exit(attempt->options->fail(&error));
}

bool ct_otf2_convert(struct ct_trace *trace, const struct ct_otf2_options *options, struct ct_otf2_summary *summary,
                     struct ct_error *error)
{
    const struct ct_team *team = ct_trace_team(trace);
    *summary = (struct ct_otf2_summary){0};
    struct ct_otf2_output output = {0};
    if (team->task == 0 && !ct_otf2_output_open(options, &output, error))
        return false;
    ct_team_broadcast(team, output.draft, sizeof output.draft);
    ct_team_broadcast(team, &output.mask, sizeof output.mask);

    struct attempt attempt = {options, team->task == 0 ? &output : NULL};
    ct_otf2_on_error(give_up, &attempt);
    mode_t mask = umask(output.mask);
    write_draft(trace, options, &output, summary);
    bool done = true;
    if (team->task == 0) {
        ct_sites_keep(trace);
        done = ct_otf2_output_publish(&output, error);
        ct_otf2_output_close(&output);
    }
    umask(mask);
    if (!done)
        ct_otf2_summary_free(summary);
    return done;
}

void ct_otf2_summary_free(struct ct_otf2_summary *summary)
{
    for (size_t i = 0; i < arrlenu(summary->warnings); i++)
        free(summary->warnings[i]);
    arrfree(summary->warnings);
    summary->event_count = 0;
}
