#include "lib/watch/alarms.h"

#include <sys/param.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/base/array.h"
#include "lib/export/json.h"
#include "lib/watch/stretch.h"

#define SECOND 1000000000LL

/* Slowness must have lasted so long, and cost such a share of that time. */
#define LEAST_NS (3 * SECOND / 2)
#define LEAST_SHARE 0.05
#define LEAST_DELAYS 4

#define LEAST_STALL_NS (2 * SECOND)
#define SERIES_OF_STALLS 3
#define INCESSANT_STALLS 12
#define INCESSANT_SHARE (1.0 / 3)

/* A finding still holds if it reaches into the last few steps, or the last second. */
#define RECENT_STEPS 3
#define RECENT_NS SECOND

/* An alarm ends when the job has gone on without its finding for so long, and for so many steps. */
#define CALM_NS (5 * SECOND)
#define CALM_STEPS 8

const char *ct_alarm_name(const json_t *object)
{
    const json_t *kind = json_object_get(object, "kind");
    return json_string_value(kind != NULL ? kind : json_object_get(object, "verdict"));
}

static void describe(struct ct_alarm *alarm, const char *event, json_t *keys, const int32_t *ranks)
{
    json_decref(alarm->object);
    alarm->object = json_pack("{s:s, s:n}", "event", event, "id");
    json_object_update(alarm->object, keys);
    ct_array_clear(alarm->ranks);
    for (size_t i = 0; i < arrlenu(ranks); i++)
        arrput(alarm->ranks, ranks[i]);
}

static void raise_alarm(struct ct_alarms *alarms, struct ct_alarm *alarm)
{
    alarm->is_raised = true;
    json_object_set_new(alarm->object, "id", json_integer(++alarms->count));
    alarms->tell(alarms->context, alarm->object);
}

static void end_alarm(struct ct_alarms *alarms, size_t index, const char *reason)
{
    static const char *const keys[] = {"id", "kind", "rank", "ranks", "cause", "first_step", "verdict", "culprits"};
    struct ct_alarm alarm = alarms->list[index];
    arrdel(alarms->list, index);
    if (alarm.is_raised && reason != NULL) {
        json_t *event = json_pack("{s:s, s:O, s:s}", "event", "resolved", "alarm",
                                  json_object_get(alarm.object, "event"), "reason", reason);
        for (size_t i = 0; i < CT_LENGTH(keys); i++) {
            json_t *value = json_object_get(alarm.object, keys[i]);
            if (value != NULL && !(alarm.is_hang && strcmp(keys[i], "ranks") == 0))
                json_object_set(event, keys[i], value);
        }
        if (!alarm.is_hang)
            json_object_set_new(event, "last_step", alarm.last_step >= 0 ? json_integer(alarm.last_step) : json_null());
        alarms->tell(alarms->context, event);
        json_decref(event);
    }
    json_decref(alarm.object);
    arrfree(alarm.ranks);
}

/* An empty list accuses nobody, and so contradicts no other. */
static bool agree(const int32_t *some, const int32_t *others)
{
    for (size_t i = 0; i < arrlenu(some); i++)
        if (ct_hang_ranks_have(others, some[i]))
            return true;
    return arrlen(some) == 0 || arrlen(others) == 0;
}

static bool are_all_alive(const struct ct_hang *hang)
{
    for (size_t i = 0; i < arrlenu(hang->ranks); i++)
        if (hang->ranks[i].fate != CT_FATE_ALIVE)
            return false;
    return true;
}

/* Journals are read one after the other, so one look can catch a job half dead. Hence a verdict counts once two looks
 * in a row agree on it, unless all ranks are alive: those have already been given the patience. A hang that turns into
 * a death, or whose culprits change, is a new alarm. */
static void judge_hang(struct ct_alarms *alarms, const struct ct_sighting *sighting)
{
    const struct ct_hang *hang = sighting->hang;
    const int32_t *culprits = hang->findings != NULL ? hang->findings->culprits : NULL;
    bool is_well = hang->verdict == CT_HANG_RUNNING || hang->verdict == CT_HANG_FINISHED;
    struct ct_alarm *same = NULL;
    for (struct ct_alarm *alarm = alarms->list; alarm != alarms->list + arrlen(alarms->list); alarm++) {
        if (!alarm->is_hang)
            continue;
        bool is_same = (alarm->verdict == CT_HANG_DEAD) == (hang->verdict == CT_HANG_DEAD) &&
                       agree(alarm->ranks, culprits) && (arrlen(alarm->ranks) > 0 || culprits == NULL);
        same = is_same && same == NULL ? alarm : same;
        alarm->is_seen = alarm->is_raised && !is_well;
    }
    if (sighting->hang_object == NULL || (same != NULL && same->is_raised))
        return;

    bool is_confirmed = same != NULL || sighting->is_final || are_all_alive(hang);
    if (same == NULL) {
        arrput(alarms->list, ((struct ct_alarm){.is_hang = true, .verdict = hang->verdict}));
        same = &arrlast(alarms->list);
    }
    same->is_seen = true;
    describe(same, "hang", sighting->hang_object, culprits);
    if (!is_confirmed)
        return;
    raise_alarm(alarms, same);
    for (size_t i = arrlenu(alarms->list); i-- > 0;)
        if (alarms->list[i].is_hang &&
            json_integer_value(json_object_get(alarms->list[i].object, "id")) != alarms->count)
            end_alarm(alarms, i, "replaced");
}

static bool is_slowness(enum ct_finding_kind kind)
{
    return kind == CT_FINDING_STRAGGLER || kind == CT_FINDING_IMBALANCE || kind == CT_FINDING_SERIALISATION ||
           kind == CT_FINDING_SLOWDOWN || kind == CT_FINDING_STALL;
}

/* A checkpoint or an evaluation is a stall too. It writes, computes, sleeps or queues for a core, and once in a while
 * it may load data or collect garbage. Nobody plans a series with such a cause. */
static bool is_unplanned(const struct ct_finding *stall)
{
    enum ct_slow_cause cause = stall->cause;
    return ((const struct ct_slowness *)stall->details)->steps >= SERIES_OF_STALLS &&
           (cause == CT_CAUSE_DATA_LOADING || cause == CT_CAUSE_GARBAGE_COLLECTION || cause == CT_CAUSE_NO_PROGRESS ||
            cause == CT_CAUSE_NETWORK || cause == CT_CAUSE_GPU_THROTTLED);
}

/* The part of the stretch in which the job went on: up to the end of its last step, if it has steps. */
static struct ct_window progress_of(const struct ct_analysis *analysis)
{
    if (analysis->steps.rows != NULL)
        return ct_steps_window(&analysis->steps);
    struct ct_window communicating = analysis->ranks.communicating;
    return communicating.end > communicating.begin ? communicating : (struct ct_window){0};
}

static struct ct_window time_of(const struct ct_analysis *analysis, const struct ct_finding *finding)
{
    return finding->when.end > finding->when.begin ? finding->when : progress_of(analysis);
}

/* Lateness that was not found by comparing steps may be one long delay, such as a slow start or a checkpoint. */
static bool is_repeated(const struct ct_analysis *analysis, const struct ct_finding *finding)
{
    const struct ct_slowness *slowness = finding->details;
    for (uint32_t i = 0; slowness->steps == 0 && i < arrlenu(analysis->ranks.rows); i++)
        if (analysis->ranks.rows[i].rank == finding->rank)
            return ct_ranks_delay_spread(&analysis->ranks, i) >= LEAST_DELAYS;
    return true;
}

/* Nor does anybody plan that some ranks hold the others up again and again, for much of the time. */
static bool is_incessant(const struct ct_analysis *analysis, const struct ct_finding *stall)
{
    const struct ct_slowness *slowness = stall->details;
    struct ct_window when = time_of(analysis, stall);
    return !slowness->is_of_all_ranks && stall->cause != CT_CAUSE_FILE_IO && slowness->steps >= INCESSANT_STALLS &&
           (double)stall->gain_ns >= INCESSANT_SHARE * (double)(when.end - when.begin);
}

static bool is_grave(const struct ct_analysis *analysis, const struct ct_finding *finding,
                     const struct ct_finding_row *row)
{
    if (!is_slowness(finding->kind))
        return strcmp(row->severity, "advice") != 0;
    if (finding->kind == CT_FINDING_STALL)
        return (is_unplanned(finding) || is_incessant(analysis, finding)) && finding->gain_ns >= LEAST_STALL_NS;
    struct ct_window when = time_of(analysis, finding);
    return is_repeated(analysis, finding) && when.end - when.begin >= LEAST_NS &&
           (double)finding->gain_ns >= LEAST_SHARE * (double)(when.end - when.begin);
}

/* What began and ended between two looks is news too. A stall is over when it is seen, and may be one of a series, so
 * its alarm stands while the stretch has it. */
static bool is_current(const struct ct_alarms *alarms, const struct ct_analysis *analysis,
                       const struct ct_finding *finding)
{
    if (!is_slowness(finding->kind) || finding->kind == CT_FINDING_STALL)
        return true;
    const struct ct_step_row *rows = analysis->steps.rows;
    int64_t since = progress_of(analysis).end - RECENT_NS;
    if (rows != NULL)
        since = MIN(since, rows[arrlen(rows) - MIN(arrlen(rows), RECENT_STEPS)].begin);
    if (alarms->judged_until != 0)
        since = MIN(since, ct_stretch_time(analysis->scope.info, alarms->judged_until));
    return time_of(analysis, finding).end > since;
}

/* How many of the finding's ranks the alarm names, or -1 if it is about something else. The ranks of the kinds that
 * concern the whole job change from look to look, and so all count. */
static ptrdiff_t count_named(const struct ct_alarm *alarm, const struct ct_finding *finding,
                             const struct ct_finding_row *row)
{
    if (alarm->is_hang || strcmp(ct_alarm_name(alarm->object), row->kind) != 0)
        return -1;
    if (finding->kind != CT_FINDING_STRAGGLER && finding->kind != CT_FINDING_SLOW_LINK &&
        finding->kind != CT_FINDING_SICK_GPU)
        return arrlen(finding->ranks);
    ptrdiff_t count = 0;
    for (size_t i = 0; i < arrlenu(finding->ranks); i++)
        count += ct_hang_ranks_have(alarm->ranks, finding->ranks[i]);
    return count > 0 || finding->ranks == NULL ? count : -1;
}

static void describe_finding(struct ct_alarm *alarm, const struct ct_report *report, size_t index)
{
    const struct ct_finding *finding = &report->analysis->findings[index];
    struct ct_table table = ct_table_get(report, CT_TABLE_FINDINGS);
    json_t *keys = ct_json_row(&table, index);
    /* It may have begun before the stretch did. */
    const struct ct_step_row *rows = report->analysis->steps.rows;
    if (rows != NULL && rows->step > 0 && finding->first_step == (int64_t)rows->step)
        json_object_set_new(keys, "first_step", json_null());
    describe(alarm, "finding", keys, finding->ranks);
    json_decref(keys);
    if (finding->kind == CT_FINDING_SLOWDOWN) {
        const struct ct_slowness *slowness = finding->details;
        alarm->slow_ns = (slowness->usual_ns + slowness->step_ns) / 2;
    }
}

/* The sample that an alarm asks for may show the cause a few seconds later. */
static void tell_cause(struct ct_alarms *alarms, struct ct_alarm *alarm, const struct ct_report *report, size_t index)
{
    static const char *const keys[] = {"cause", "side", "path", "message", "advice"};
    struct ct_table table = ct_table_get(report, CT_TABLE_FINDINGS);
    json_t *row = ct_json_row(&table, index);
    for (size_t i = 0; i < CT_LENGTH(keys); i++)
        json_object_set(alarm->object, keys[i], json_object_get(row, keys[i]));
    json_t *event = json_copy(alarm->object);
    json_object_set_new(event, "event", json_string("update"));
    alarms->tell(alarms->context, event);
    json_decref(event);
    json_decref(row);
}

static void prolong(struct ct_alarm *alarm, const struct ct_analysis *analysis, const struct ct_finding *finding)
{
    alarm->is_seen = true;
    alarm->held_until = ct_stretch_date(analysis->scope.info, progress_of(analysis).end);
    alarm->last_step = finding->last_step;
}

/* The operations that a hang leaves unfinished are no news, and nor is the uneven work of a known straggler. */
static bool is_consequence(const struct ct_alarms *alarms, const struct ct_sighting *sighting,
                           const struct ct_finding *finding)
{
    for (size_t i = 0; finding->kind == CT_FINDING_IMBALANCE && i < arrlenu(alarms->list); i++) {
        const struct ct_alarm *alarm = &alarms->list[i];
        if (!alarm->is_hang && alarm->kind == CT_FINDING_STRAGGLER && ct_hang_ranks_have(alarm->ranks, finding->rank))
            return true;
    }
    return finding->kind == CT_FINDING_SUSPICIOUS && sighting->hang->findings != NULL;
}

/* When rank 3 joins the straggler rank 1, the alarm for rank 1 stands, and another is raised for both. */
static void judge_finding(struct ct_alarms *alarms, const struct ct_sighting *sighting, size_t index)
{
    const struct ct_analysis *analysis = sighting->report->analysis;
    const struct ct_finding *finding = &analysis->findings[index];
    const struct ct_finding_row *row = &sighting->report->findings[index];
    if (!is_current(alarms, analysis, finding))
        return;
    struct ct_alarm *suspected = NULL;
    ptrdiff_t named = -1;
    for (struct ct_alarm *alarm = alarms->list; alarm != alarms->list + arrlen(alarms->list); alarm++) {
        ptrdiff_t count = count_named(alarm, finding, row);
        if (count >= 0 && !alarm->is_raised)
            suspected = alarm;
        if (count < 0 || !alarm->is_raised)
            continue;
        named = MAX(named, 0) + count;
        prolong(alarm, analysis, finding);
        if (alarm->cause == CT_CAUSE_UNKNOWN && finding->cause != CT_CAUSE_UNKNOWN &&
            finding->kind != CT_FINDING_STALL) {
            alarm->cause = finding->cause;
            tell_cause(alarms, alarm, sighting->report, index);
        }
    }
    if (named >= arrlen(finding->ranks) || !is_grave(analysis, finding, row) ||
        is_consequence(alarms, sighting, finding))
        return;

    bool is_confirmed = (suspected != NULL && !suspected->is_seen) || sighting->is_final;
    if (suspected == NULL && arrlen(alarms->list) >= CT_MOST_ALARMS)
        return;
    if (suspected == NULL) {
        arrput(alarms->list, ((struct ct_alarm){.kind = finding->kind}));
        suspected = &arrlast(alarms->list);
    }
    suspected->cause = finding->cause;
    prolong(suspected, analysis, finding);
    describe_finding(suspected, sighting->report, index);
    if (is_confirmed)
        raise_alarm(alarms, suspected);
}

/* Once the last quick step has left the stretch, no analysis can see a slowdown. So its alarm remembers their length.
 */
static void hold_slowdown(struct ct_alarm *alarm, const struct ct_analysis *analysis)
{
    const struct ct_step_row *rows = analysis->steps.rows;
    size_t count = MIN(arrlenu(rows), CALM_STEPS);
    double lengths[CALM_STEPS];
    for (size_t i = 0; i < count; i++) {
        const struct ct_step_row *row = &rows[arrlenu(rows) - 1 - i];
        lengths[i] = (double)row->ns / (double)row->steps;
    }
    if (count == 0 || ct_quantile_in_place(lengths, count, 0.5) <= (double)alarm->slow_ns)
        return;
    alarm->held_until = ct_stretch_date(analysis->scope.info, progress_of(analysis).end);
    alarm->last_step = (int64_t)analysis->steps.count - 1;
}

static bool has_passed(struct ct_alarm *alarm, const struct ct_analysis *analysis)
{
    if (alarm->is_hang || !alarm->is_raised)
        return true;
    if (alarm->kind == CT_FINDING_SLOWDOWN)
        hold_slowdown(alarm, analysis);
    int64_t calm = progress_of(analysis).end - ct_stretch_time(analysis->scope.info, alarm->held_until);
    return calm >= MAX(CALM_NS, CALM_STEPS * analysis->steps.median_ns);
}

void ct_alarms_judge(struct ct_alarms *alarms, const struct ct_sighting *sighting)
{
    const struct ct_analysis *analysis = sighting->report->analysis;
    const struct ct_hang *hang = sighting->hang;
    for (size_t i = 0; i < arrlenu(alarms->list); i++)
        alarms->list[i].is_seen = false;
    judge_hang(alarms, sighting);
    for (size_t i = 0; i < arrlenu(analysis->findings); i++)
        judge_finding(alarms, sighting, i);

    alarms->has_suspicion = false;
    for (size_t i = arrlenu(alarms->list); i-- > 0;) {
        struct ct_alarm *alarm = &alarms->list[i];
        bool is_over = !hang->is_live && !alarm->is_hang && (alarm->is_raised || !alarm->is_seen);
        if (is_over && sighting->is_final)
            end_alarm(alarms, i, "ended");
        else if (!alarm->is_seen && has_passed(alarm, analysis))
            end_alarm(alarms, i, "passed");
        else
            alarms->has_suspicion |= !alarm->is_raised;
    }
    if (!alarms->has_suspicion)
        alarms->judged_until = ct_stretch_date(analysis->scope.info, progress_of(analysis).end);
}

void ct_alarms_end_all(struct ct_alarms *alarms, const char *reason)
{
    while (arrlen(alarms->list) > 0)
        end_alarm(alarms, 0, reason);
    alarms->judged_until = 0;
    alarms->has_suspicion = false;
}

void ct_alarms_free(struct ct_alarms *alarms)
{
    ct_alarms_end_all(alarms, NULL);
    arrfree(alarms->list);
}
