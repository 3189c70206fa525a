#include "lib/otf2/convert.h"

#include <stb/stb_ds.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/otf2/conversion.h"
#include "lib/otf2/library.h"
#include "lib/otf2/output.h"
#include "lib/otf2/warnings.h"

static bool leads(const struct ct_otf2_team *team)
{
    return !team || team->task == 0;
}

static bool takes(const struct ct_otf2_team *team, size_t index)
{
    return !team || index % team->task_count == team->task;
}

/* Whether it holds for any task. No task returns before all have come. */
static bool holds_for_any(const struct ct_otf2_team *team, bool holds)
{
    if (!team)
        return holds;
    size_t size = 0;
    free(team->gather("", holds, &size));
    team->broadcast(&size, sizeof size);
    return size > 0;
}

static bool write_share(void *context, unsigned worker, const struct ct_process *process, struct ct_error *error)
{
    (void)worker, (void)error;
    struct ct_otf2_conversion *conversion = context;
    if (takes(conversion->options->team, process->index))
        ct_otf2_write_process(conversion, process);
    return true;
}

static bool write_events(struct ct_otf2_conversion *conversion, struct ct_error *error)
{
    const struct ct_trace_info *info = conversion->info;
    OTF2_Archive_OpenEvtFiles(conversion->archive);
    if (!ct_trace_each_process(conversion->trace, "converting", conversion->options->thread_count, write_share,
                               conversion, error))
        return false;
    size_t next = 0;
    for (uint32_t rank = 0; rank < conversion->rank_count; rank++) {
        if (next < info->process_count && (uint32_t)info->processes[next].rank == rank)
            next++;
        else if (takes(conversion->options->team, rank))
            ct_otf2_write_absent(conversion, rank);
    }
    OTF2_Archive_CloseEvtFiles(conversion->archive);
    return true;
}

static bool write_archive(struct ct_otf2_conversion *conversion, const char *folder, struct ct_otf2_summary *summary,
                          struct ct_error *error)
{
    const struct ct_otf2_team *team = conversion->options->team;
    ct_otf2_number_comms(conversion);
    conversion->archive = ct_otf2_open(folder, team);
    if (!write_events(conversion, error))
        return false;
    ct_otf2_warnings_collect(conversion->trace, true, &conversion->warnings);
    summary->announced_count = ct_otf2_names_count(&conversion->warnings);
    ct_otf2_warnings_collect(conversion->trace, false, &conversion->warnings);
    ct_otf2_unify(conversion);
    if (leads(team))
        ct_otf2_define(conversion, summary);
    OTF2_Archive_Close(conversion->archive);
    return true;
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

/* Pairing takes a serial pass, which a regular run is spared. Damage deep in a journal shows only once it is read, and
 * then the archive is written a second time. */
static bool write_draft(struct ct_trace *trace, const struct ct_otf2_options *options,
                        const struct ct_otf2_output *output, struct ct_otf2_summary *summary, struct ct_error *error)
{
    bool pair = holds_for_any(options->team, ct_otf2_pairing_is_needed(trace));
    for (;; pair = true) {
        struct ct_otf2_pairing *pairing = pair ? ct_otf2_pairing_find(trace) : NULL;
        struct ct_otf2_conversion conversion = {.trace = trace,
                                                .info = ct_trace_info(trace),
                                                .options = options,
                                                .pairing = pairing,
                                                .lock = PTHREAD_MUTEX_INITIALIZER};
        bool written = write_archive(&conversion, output->draft, summary, error);
        bool irregular = conversion.met_untimed_receive || ct_otf2_pairing_is_needed(trace);
        free_conversion(&conversion);
        ct_otf2_pairing_free(pairing);
        if (!written || !holds_for_any(options->team, irregular && !pair))
            return written;

        ct_otf2_summary_free(summary);
        if (leads(options->team))
            ct_otf2_output_clear(output);
        holds_for_any(options->team, false);
    }
}

/* Tasks number communicators each by itself, which is right only if all have read the same journals. */
static bool check_same_trace(const struct ct_otf2_team *team, const struct ct_trace_info *info, struct ct_error *error)
{
    uint64_t own[] = {info->process_count, info->comm_count, info->realtime_ns};
    uint64_t first[CT_LENGTH(own)];
    memcpy(first, own, sizeof own);
    team->broadcast(first, sizeof first);
    return memcmp(first, own, sizeof own) == 0 ||
           ct_error_set(error, 0,
                        "task %u sees other journals than task 0: let the job end, and put all its journals on a file "
                        "system that every task shares",
                        team->task);
}

struct attempt {
    const struct ct_otf2_options *options;
    struct ct_otf2_output *output;
};

static void give_up(void *context, const char *cause)
{
    const struct attempt *attempt = context;
    struct ct_error error;
    ct_error_set(&error, 0,
                 "cannot write the archive in %s: %s. The journals are unharmed: make room, or choose another folder "
                 "with --output, and convert again",
                 attempt->options->folder, cause);
    if (leads(attempt->options->team))
        ct_otf2_output_close(attempt->output);
    _exit(attempt->options->fail(&error));
}

bool ct_otf2_convert(struct ct_trace *trace, const struct ct_otf2_options *options, struct ct_otf2_summary *summary,
                     struct ct_error *error)
{
    const struct ct_otf2_team *team = options->team;
    *summary = (struct ct_otf2_summary){0};
    struct ct_otf2_output output = {0};
    if (team && !check_same_trace(team, ct_trace_info(trace), error))
        return false;
    if (leads(team) && !ct_otf2_output_open(options, &output, error))
        return false;
    if (team) {
        team->broadcast(output.draft, sizeof output.draft);
        team->broadcast(&output.mask, sizeof output.mask);
    }

    struct attempt attempt = {options, &output};
    ct_otf2_on_error(give_up, &attempt);
    mode_t mask = umask(output.mask);
    bool done = write_draft(trace, options, &output, summary, error);
    if (leads(team)) {
        done = done && ct_otf2_output_publish(&output, error);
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
