#include "lib/watch/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/export/hang/report.h"
#include "lib/journal/spool.h"
#include "lib/run/journals.h"
#include "lib/run/runs.h"
#include "lib/watch/status.h"

#define SECOND 1000000000LL

/* After a look that takes longer, waiting for a second one would delay an alarm too much. */
#define LONG_LOOK_NS (3 * SECOND / 2)

/* An alarm comes some seconds after its cause, and its stretch should also show the job before that. */
#define BEFORE_ALARM_NS (10 * SECOND)
#define STEPS_BEFORE_ALARM 10

#define LONG_STEP_NS (SECOND / 10) /* beyond the median */

static int64_t cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

static void set_status(struct ct_follower *follower, json_t *status)
{
    json_decref(follower->status);
    follower->status = status;
}

static void begin_run(struct ct_follower *follower, const char *folder)
{
    ct_alarms_end_all(&follower->alarms, "restarted");
    struct ct_followed_run run = {0};
    snprintf(run.folder, sizeof run.folder, "%s", folder);
    follower->run = run;
}

static struct ct_key key_of(const struct ct_process *process)
{
    return ct_key_of(process->host->name, strlen(process->host->name), process->pid);
}

/* A folder can be deleted and written anew between two looks. */
static bool is_same_run(const struct ct_followed_run *run, const struct ct_trace_info *info)
{
    for (size_t i = 0; i < info->process_count; i++)
        if (key_of(&info->processes[i]).low == run->process.low)
            return true;
    return !run->is_seen;
}

static void meet_run(struct ct_follower *follower, const struct ct_trace_info *info, const struct ct_hang *hang)
{
    struct ct_followed_run *run = &follower->run;
    follower->run_count += !run->is_seen;
    run->is_seen = true;
    run->process = key_of(info->processes);
    run->is_stale = !hang->is_live && ct_stretch_date(info, info->duration) < follower->began;
}

/* What was skipped can bear on a verdict, as a message does that nobody has received. While calls still end and nothing
 * looks wrong, that is not worth reading more. `*deeper` is set if the result points into another trace. */
static void find_hang(const struct ct_follower *follower, struct ct_trace *trace, uint64_t asked_at,
                      struct ct_trace **deeper, struct ct_hang *hang)
{
    const char *folder = follower->run.folder;
    const struct ct_hang_options options = {follower->patience, asked_at};
    struct ct_trace_options opening = {.thread_count = follower->thread_count,
                                       .skip = {.kind = CT_SKIP_TO_END, .before_ns = follower->run.stretch.begin}};
    for (*deeper = NULL;; trace = *deeper) {
        ct_hang_analyze(trace, &options, hang);
        if ((hang->verdict == CT_HANG_RUNNING && hang->quiet < options.patience) || hang->verdict == CT_HANG_FINISHED)
            return;
        if (ct_trace_skipped_safely(trace))
            return;
        opening.skip = ct_skip_less(opening.skip);
        struct ct_error error;
        if (!ct_trace_open(&folder, 1, &opening, &trace, &error))
            return;
        ct_hang_free(hang);
        ct_trace_close(*deeper);
        *deeper = trace;
    }
}

/* The file is there only if the job takes samples. */
static void ask_for_sample(const char *folder)
{
    char path[PATH_MAX];
    if (ct_file_path(path, "%s/journal/" CT_SAMPLE_FILE, folder))
        utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

/* The first alarm of the run stays spared, and the newest. */
static void spare_alarm(struct ct_followed_run *run, const struct ct_analysis *analysis, const struct ct_hang *hang)
{
    const struct ct_trace_info *info = analysis->scope.info;
    int64_t worth = run->spared->end == 0 ? INT64_MAX : MAX(info->duration, 1);
    int64_t before = hang->quiet + MAX(BEFORE_ALARM_NS, STEPS_BEFORE_ALARM * analysis->steps.median_ns);
    uint64_t now = ct_stretch_date(info, info->duration);
    uint64_t quiet_since = ct_stretch_date(info, MAX(info->duration - hang->quiet, 0));
    if (!ct_wishes_join(run->spared, CT_SPARED_ALARMS, ct_wish_of(quiet_since, now, worth)))
        ct_wishes_add(run->folder, run->spared, CT_SPARED_ALARMS,
                      ct_wish_of(ct_stretch_date(info, MAX(info->duration - before, 0)), now + SECOND, worth));
}

/* Whether the job has just stopped, or its last step was long. */
static bool may_turn_bad(const struct ct_follower *follower, const struct ct_steps *steps, const struct ct_hang *hang)
{
    if (!hang->is_live || hang->is_urgent || hang->quiet / 3 >= follower->patience)
        return false;
    if (hang->quiet >= follower->patience / 2 && hang->quiet > 2 * steps->median_ns)
        return true;
    return steps->rows != NULL && arrlen(follower->alarms.list) == 0 &&
           arrlast(steps->rows).ns / (int64_t)arrlast(steps->rows).steps > steps->median_ns + LONG_STEP_NS;
}

static void judge(struct ct_follower *follower, struct ct_sighting *sighting)
{
    struct ct_followed_run *run = &follower->run;
    const struct ct_hang *hang = sighting->hang;
    set_status(follower, ct_status_make(sighting->report, hang, sighting->hang_object));
    if (!hang->is_urgent)
        sighting->hang_object = NULL;
    sighting->is_final |= !hang->is_live && !run->was_live;
    json_int_t raised = follower->alarms.count;
    ct_alarms_judge(&follower->alarms, sighting);
    if (follower->alarms.count != raised && hang->is_live) {
        ask_for_sample(run->folder);
        spare_alarm(run, sighting->report->analysis, hang);
    }
    /* The events of a wish that is still open are the run's last, and so are kept. */
    if (!hang->is_live && sighting->is_final)
        ct_wishes_withdraw(run->folder, run->spared, CT_SPARED_ALARMS);
    follower->is_alert =
        follower->alarms.has_suspicion || may_turn_bad(follower, &sighting->report->analysis->steps, hang);
    run->was_live = hang->is_live;
    run->is_over = !hang->is_live && sighting->is_final;
}

static void analyze(struct ct_follower *follower, struct ct_trace *trace, uint64_t asked_at, int64_t cpu_before,
                    bool is_last)
{
    struct ct_followed_run *run = &follower->run;
    struct ct_analysis *analysis = ct_memory_allocate(1, sizeof *analysis);
    struct ct_selection selection = ct_stretch_select(&run->stretch, trace);
    struct ct_trace *deeper;
    struct ct_hang hang;
    struct ct_error error;
    find_hang(follower, trace, asked_at, &deeper, &hang);
    meet_run(follower, ct_trace_info(trace), &hang);
    if (ct_analysis_run(trace, &selection, false, analysis, &error)) {
        struct ct_report report;
        ct_report_open(analysis, &report);
        json_t *object = hang.findings != NULL ? ct_hang_make_json(deeper != NULL ? deeper : trace, &hang) : NULL;
        bool is_long = (int64_t)(ct_clock_sample().realtime_ns - asked_at) > LONG_LOOK_NS;
        judge(follower, &(struct ct_sighting){&report, &hang, object, .is_final = is_last || is_long});
        ct_stretch_advance(&run->stretch, analysis, cpu_ns() - cpu_before);
        json_decref(object);
        ct_report_close(&report);
    }
    ct_analysis_close(analysis);
    free(analysis);
    ct_hang_free(&hang);
    ct_trace_close(deeper);
}

/* A run that has ended is read again only if its files change. */
static void look_at_run(struct ct_follower *follower, bool is_last)
{
    struct ct_followed_run *run = &follower->run;
    uint64_t bytes = run->was_live ? 1 : ct_journals_bytes(run->folder);
    if (run->is_over && bytes == run->bytes)
        return;
    run->bytes = bytes;

    struct ct_trace *trace;
    struct ct_error error;
    uint64_t asked_at = ct_clock_sample().realtime_ns;
    int64_t cpu_before = cpu_ns();
    if (!ct_stretch_open(&run->stretch, run->folder, follower->thread_count, &trace, &error)) {
        bool is_plain = error.code == 0 ? bytes == 0 : error.code == ENOENT;
        set_status(follower, json_pack("{s:s, s:s, s:o?}", "event", "status", "state", "waiting", "message",
                                       is_plain ? NULL : ct_status_text(error.message)));
        return;
    }
    if (is_same_run(run, ct_trace_info(trace)))
        analyze(follower, trace, asked_at, cpu_before, is_last);
    else
        begin_run(follower, run->folder);
    ct_trace_close(trace);
}

void ct_follower_look(struct ct_follower *follower)
{
    uint64_t began = ct_clock_monotonic_ns();
    struct ct_followed_run *run = &follower->run;
    struct ct_run_choice choice;
    follower->is_alert = false;
    ct_runs_choose(follower->output, &choice);
    if (strcmp(choice.folder, run->folder) != 0) {
        /* A launcher may start the next attempt before the death of the last one has been seen. */
        if (run->folder[0] != '\0')
            look_at_run(follower, true);
        begin_run(follower, choice.folder);
    }
    look_at_run(follower, false);
    malloc_trim(0);

    double seconds = (double)(ct_clock_monotonic_ns() - began) / 1e9;
    if (follower->status == NULL)
        follower->status = json_pack("{s:s, s:s}", "event", "status", "state", "waiting");
    json_object_update_new(follower->status,
                           json_pack("{s:I, s:f}", "runs", follower->run_count, "look_seconds", seconds));
}

void ct_follower_free(struct ct_follower *follower)
{
    ct_alarms_free(&follower->alarms);
    json_decref(follower->status);
}
