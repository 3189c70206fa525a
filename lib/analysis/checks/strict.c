/* Runs the sampled operations again under the strictest MPI that the standard allows: a send waits for its receive, and
 * a collective for all its members. Only the order of calls within each process is used, never the clocks of two.
 *
 * Ranks 0 and 1 each send to the other, and then receive. Rank 0's send needs rank 1 to get as far as its receive,
 * which lies behind rank 1's send; and the other way round. Neither can go on, so that is a cycle. An operation that
 * was not sampled holds nobody up. A sample can therefore hide a cycle, but it cannot make one.
 *
 * A receive from any source might have taken another message. So it goes on as soon as the sender of any message is
 * there that this or a later such receive took. If not all of those were sampled, it does not wait at all. */
#include "lib/analysis/checks/strict.h"

#include <sys/param.h>

#include "lib/base/memory.h"

struct step {
    const struct ct_site_specimens *sample;
    const struct ct_specimen *specimen;
    struct instance *instance; /* of a collective */
};

struct instance {
    struct step *members;
    size_t arrived;
};

/* Its arrays are of stb_ds. */
struct runner {
    struct step *steps;     /* those that block, in order */
    struct step *wildcards; /* its receives from any source, in order */
    bool lacks_wildcards;
    size_t next;
    size_t visit; /* the last search for a cycle that came by */
};

struct replay {
    struct runner *runners;
    uint32_t count;
    struct ct_map instances;
    size_t searches;
};

#define NOBODY UINT32_MAX

/* Whether a process has got as far as the call that began at this time. */
static bool has_reached(const struct replay *replay, uint32_t process, int64_t time)
{
    const struct runner *runner = process < replay->count ? &replay->runners[process] : NULL;
    if (runner == NULL || runner->next == arrlenu(runner->steps))
        return true;
    const struct ct_specimen *held = runner->steps[runner->next].specimen;
    return held->end > time || held->wait_begin >= time;
}

static bool has_any_sender(const struct replay *replay, const struct runner *runner, uint64_t id)
{
    for (size_t i = arrlenu(runner->wildcards); i-- > 0 && runner->wildcards[i].specimen->id >= id;)
        if (has_reached(replay, runner->wildcards[i].specimen->partner, runner->wildcards[i].specimen->arrival))
            return true;
    return runner->lacks_wildcards;
}

static bool has_any_receive(const struct replay *replay, uint32_t process)
{
    const struct runner *runner = process < replay->count ? &replay->runners[process] : NULL;
    return runner == NULL || runner->lacks_wildcards || runner->wildcards == NULL ||
           has_reached(replay, process, runner->wildcards[0].specimen->posted);
}

static uint32_t missing_member(const struct replay *replay, struct instance *instance)
{
    for (; instance->arrived < arrlenu(instance->members); instance->arrived++) {
        const struct step *member = &instance->members[instance->arrived];
        if (!has_reached(replay, member->sample->process, member->specimen->posted))
            return member->sample->process;
    }
    return NOBODY;
}

/* The process that keeps this one from its next step, or NOBODY. */
static uint32_t holder_of(const struct replay *replay, const struct runner *runner)
{
    const struct step *step = &runner->steps[runner->next];
    const struct ct_specimen *specimen = step->specimen;
    switch (step->sample->kind) {
    case CT_NEEDS_MEMBERS:
        return missing_member(replay, step->instance);
    case CT_NEEDS_ANY_SENDER:
        return has_any_sender(replay, runner, specimen->id) ? NOBODY : specimen->partner;
    case CT_NEEDS_ANY_RECEIVE:
        return has_any_receive(replay, specimen->partner) || has_reached(replay, specimen->partner, specimen->arrival)
                   ? NOBODY
                   : specimen->partner;
    default:
        return has_reached(replay, specimen->partner, specimen->arrival) ? NOBODY : specimen->partner;
    }
}

/* Goes through the processes up and down by turns, so that a chain in either direction takes few rounds. Returns the
 * first that is stuck, or NOBODY. */
static uint32_t run(struct replay *replay)
{
    for (bool is_upwards = true, has_moved = true; has_moved; is_upwards = !is_upwards) {
        has_moved = false;
        for (uint32_t i = 0; i < replay->count; i++) {
            struct runner *runner = &replay->runners[is_upwards ? i : replay->count - 1 - i];
            for (; runner->next < arrlenu(runner->steps) && holder_of(replay, runner) == NOBODY; runner->next++)
                has_moved = true;
        }
    }
    for (uint32_t i = 0; i < replay->count; i++)
        if (replay->runners[i].next < arrlenu(replay->runners[i].steps))
            return i;
    return NOBODY;
}

static const struct step *step_of(const struct replay *replay, uint32_t process)
{
    return &replay->runners[process].steps[replay->runners[process].next];
}

/* A send is likelier to have run ahead than a collective, and of two collectives the one that ended first. */
static bool is_likelier(const struct step *step, const struct step *other)
{
    if (step->specimen->may_run_ahead != other->specimen->may_run_ahead)
        return step->specimen->may_run_ahead;
    if ((step->instance == NULL) != (other->instance == NULL))
        return step->instance == NULL;
    return step->instance != NULL && step->specimen->end != other->specimen->end
               ? step->specimen->end < other->specimen->end
               : step->sample->process < other->sample->process;
}

static void note_cycle(const struct replay *replay, uint32_t process, size_t length, struct ct_notes *notes)
{
    struct ct_scope *scope = notes->scope;
    const struct step *step = step_of(replay, process);
    const struct ct_site_specimens *held = step_of(replay, holder_of(replay, &replay->runners[process]))->sample;
    struct ct_occurrence seen = {step->instance != NULL ? CT_SUSPICION_NEEDS_EARLY_RETURN
                                                        : CT_SUSPICION_NEEDS_BUFFERING,
                                 &scope->info->processes[process],
                                 step->sample->function,
                                 NULL,
                                 step->sample->site,
                                 step->specimen->id,
                                 step->specimen->posted,
                                 1,
                                 .ns = 0};
    if (length == 1)
        ct_notes_add(notes, seen, "rank %d sends to itself before it receives", seen.process->rank);
    else
        ct_notes_add(notes, seen,
                     "rank %d may have to wait for rank %d, which first has to finish %s at %s; %zu ranks wait for "
                     "each other so",
                     seen.process->rank, scope->info->processes[held->process].rank, held->function->name,
                     ct_site_cache_find(&scope->sites, scope->trace, held->process, held->site)->site->name, length);
}

/* Notes the cycle that a stuck process leads to, and lets the step go on that had in fact run ahead. */
static void break_cycle(struct replay *replay, uint32_t process, struct ct_notes *notes)
{
    for (replay->searches++; replay->runners[process].visit != replay->searches;
         process = holder_of(replay, &replay->runners[process]))
        replay->runners[process].visit = replay->searches;
    uint32_t chosen = process, other = process;
    size_t length = 0;
    do {
        chosen = is_likelier(step_of(replay, other), step_of(replay, chosen)) ? other : chosen;
        other = holder_of(replay, &replay->runners[other]);
        length++;
    } while (other != process);

    const struct ct_specimen *specimen = step_of(replay, chosen)->specimen;
    if (specimen->may_run_ahead && specimen->is_selected)
        note_cycle(replay, chosen, length, notes);
    replay->runners[chosen].next++;
}

static int compare_posts(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    int order = ct_array_order(a->sample->process, b->sample->process);
    return order != 0 ? order : ct_array_order((int64_t)a->specimen->id, (int64_t)b->specimen->id);
}

static int compare_waits(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    int order = ct_array_order(a->specimen->wait_begin, b->specimen->wait_begin);
    return order != 0 ? order : compare_posts(left, right);
}

static void add_sample(struct replay *replay, const struct ct_site_specimens *sample)
{
    struct runner *runner = &replay->runners[sample->process];
    runner->lacks_wildcards |= sample->kind == CT_NEEDS_ANY_SENDER && sample->seen > arrlenu(sample->kept);
    for (size_t i = 0; i < arrlenu(sample->kept); i++) {
        struct step step = {sample, &sample->kept[i], NULL};
        if (sample->kind == CT_NEEDS_MEMBERS) {
            step.instance = ct_map_obtain(&replay->instances, step.specimen->instance, sizeof *step.instance);
            arrput(step.instance->members, step);
        } else if (sample->kind == CT_NEEDS_ANY_SENDER) {
            arrput(runner->wildcards, step);
        }
        if (step.specimen->blocks)
            arrput(runner->steps, step);
    }
}

static void free_replay(struct replay *replay)
{
    for (size_t i = 0; i < replay->instances.capacity; i++) {
        struct instance *instance = replay->instances.entries[i].value;
        if (instance != NULL)
            arrfree(instance->members);
    }
    ct_map_free_all(&replay->instances);
    for (uint32_t i = 0; i < replay->count; i++) {
        arrfree(replay->runners[i].steps);
        arrfree(replay->runners[i].wildcards);
    }
    free(replay->runners);
}

void ct_check_strictly(const struct ct_specimens *specimens, const struct ct_checked_process *checked,
                       struct ct_notes *notes)
{
    struct replay replay = {.count = (uint32_t)MIN(notes->scope->info->process_count, CT_SPECIMEN_PROCESSES)};
    replay.runners = ct_memory_allocate(replay.count + 1, sizeof *replay.runners);
    /* The calls of several threads have no one order. */
    for (size_t i = 0; i < specimens->by_site.capacity; i++) {
        const struct ct_site_specimens *sample = specimens->by_site.entries[i].value;
        if (sample != NULL && !checked[sample->process].conduct.has_threads)
            add_sample(&replay, sample);
    }
    for (size_t i = 0; i < replay.instances.capacity; i++) {
        struct instance *instance = replay.instances.entries[i].value;
        if (instance != NULL)
            ct_array_sort(instance->members, sizeof(struct step), compare_posts);
    }
    for (uint32_t i = 0; i < replay.count; i++) {
        ct_array_sort(replay.runners[i].steps, sizeof(struct step), compare_waits);
        ct_array_sort(replay.runners[i].wildcards, sizeof(struct step), compare_posts);
    }
    for (uint32_t stuck; (stuck = run(&replay)) != NOBODY;)
        break_cycle(&replay, stuck, notes);
    free_replay(&replay);
}
