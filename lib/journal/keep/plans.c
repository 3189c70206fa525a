/* Follows NCCL's plugin: which calls each kernel carries and, where CUPTI is off, how long it ran and how often a graph
 * replayed it. A plan follows the unit of its first call, or for a replay that of its first note. */
#include <stdlib.h>

#include "lib/journal/keep/state.h"

struct ct_captured {
    struct ct_ticket ticket;
    uint64_t newest_plan;
    UT_hash_handle hh;
};

/* It holds its plan's leader. */
struct ct_task {
    uint64_t number, channels_left;
    struct ct_unit *plan;
    UT_hash_handle hh;
};

struct ct_context {
    uint64_t number;
    uint64_t plan, begin;    /* of the last task that finished */
    struct ct_unit *witness; /* the leader of the last plan with true times, which it holds */
    bool has_lost_count;
    UT_hash_handle hh;
};

/* Carries the note for as long as `leader`. */
static void attach(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note,
                   struct ct_unit *leader)
{
    if (stream->in_call)
        ct_unit_append(fold, stream->current, note);
    else
        ct_unit_follow(fold, ct_unit_of_note(fold, stream, note), leader);
}

static void take_ticket(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    struct ct_ticket ticket = {note->words[0], stream->current, stream->entry};
    if (!stream->in_call || !ct_fold_has_room(fold) || !ct_unit_append(fold, ticket.unit, note))
        return;
    if (!(ct_args_unpack(ticket.unit->records[ticket.entry].words.at).flags & CT_FLAG_CAPTURED)) {
        struct ct_ticket *place = &fold->tickets[ticket.number % CT_FOLD_TICKETS];
        ticket.unit->holds++;
        ct_unit_release(fold, place->unit);
        *place = ticket;
    } else if (fold->has_task_times && !fold->has_cupti) {
        struct ct_captured *captured = calloc(1, sizeof *captured);
        if (captured != NULL) {
            ticket.unit->holds++;
            captured->ticket = ticket;
            HASH_ADD(hh, fold->captured, ticket.number, sizeof ticket.number, captured);
        }
        fold->doubts[CT_DOUBT_MEMORY] += captured == NULL || captured->hh.tbl == NULL;
    }
}

void ct_fold_close_tickets(struct ct_fold *fold, struct ct_unit *unit)
{
    bool has_launched = false;
    for (uint32_t i = unit->count; i-- > 0;) {
        const struct ct_unit_record *record = &unit->records[i];
        if (record->type != CT_RECORD_NOTE)
            continue;
        has_launched |= record->kind == CT_NOTE_LAUNCH || record->kind == CT_NOTE_NCCL_TASK;
        struct ct_ticket *ticket = &fold->tickets[record->words.at[0] % CT_FOLD_TICKETS];
        if (has_launched && record->kind == CT_NOTE_NCCL_TICKET && ticket->unit == unit) {
            ticket->unit = NULL;
            unit->holds--;
        }
    }
}

/* Ties the kernel that the thread has just launched to the plan, and so to its calls. */
static void take_kernel(struct ct_fold *fold, struct ct_fold_stream *stream, struct ct_unit *plan)
{
    struct ct_launch *launch = &fold->launches[stream->newest_launch % CT_FOLD_LAUNCHES];
    if (launch->id == stream->newest_launch && launch->unit != NULL) {
        plan->plan.leader->holds++;
        ct_unit_follow(fold, launch->unit, plan->plan.leader);
        launch->unit = plan->plan.leader;
        launch->plan = plan;
    }
    stream->newest_launch = 0;
}

/* The thread's open plan if it has this number; else a new one that follows `leader`, if there is one; else NULL. */
static struct ct_unit *find_plan(struct ct_fold *fold, struct ct_fold_stream *stream, uint64_t number,
                                 struct ct_unit *leader)
{
    if (stream->plan != NULL && stream->plan->plan.number == number)
        return stream->plan;
    struct ct_unit *plan = leader != NULL ? ct_unit_create(fold, stream) : NULL;
    if (plan == NULL)
        return NULL;
    plan->kind = CT_UNIT_PLAN;
    plan->plan = (struct ct_plan){.number = number, .leader = leader};
    ct_unit_follow(fold, plan, leader);
    take_kernel(fold, stream, plan);
    return stream->plan = plan;
}

static void add_call(struct ct_fold *fold, struct ct_unit *plan, const struct ct_ticket *ticket)
{
    const struct ct_unit_record *entry = &ticket->unit->records[ticket->entry];
    struct ct_record copy = {
        CT_RECORD_ENTER, entry->kind, entry->time, entry->site, .words = entry->words.at,
    };
    ct_unit_append(fold, plan, &copy);
}

static void add_task(struct ct_fold *fold, struct ct_unit *plan, uint64_t number, uint64_t channels)
{
    if (number == 0 || fold->has_cupti)
        return;
    struct ct_task *task = calloc(1, sizeof *task);
    if (task != NULL) {
        *task = (struct ct_task){number, channels, .plan = plan};
        HASH_ADD(hh, fold->tasks, number, sizeof number, task);
    }
    if (task != NULL && task->hh.tbl != NULL) {
        plan->plan.leader->holds++;
        return;
    }
    free(task);
    fold->doubts[CT_DOUBT_MEMORY]++;
}

static void take_replayed_task(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note,
                               struct ct_captured *captured)
{
    const uint64_t *word = note->words;
    struct ct_unit *own = ct_unit_of_note(fold, stream, note);
    struct ct_unit *plan = find_plan(fold, stream, word[1], own);
    if (plan == NULL) {
        ct_unit_release(fold, own);
        return;
    }
    plan->plan.is_replay = true;
    if (captured->newest_plan != word[1])
        add_call(fold, plan, &captured->ticket);
    captured->newest_plan = word[1];
    add_task(fold, plan, word[5], word[4]);
    ct_unit_follow(fold, own, plan->plan.leader);
}

static void take_task(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    const uint64_t *word = note->words;
    struct ct_captured *captured = NULL;
    HASH_FIND(hh, fold->captured, &word[0], sizeof word[0], captured);
    if (captured != NULL && captured->ticket.unit != stream->current) {
        take_replayed_task(fold, stream, note, captured);
        return;
    }

    /* A call's first task takes over the hold of its ticket. */
    struct ct_ticket *place = &fold->tickets[word[0] % CT_FOLD_TICKETS], ticket = {0};
    if (place->number == word[0]) {
        ticket = *place;
        place->unit = NULL;
    }
    struct ct_unit *plan = find_plan(fold, stream, word[1], ticket.unit);
    if (plan == NULL) {
        if (stream->in_call)
            ct_unit_append(fold, stream->current, note);
        ct_unit_release(fold, ticket.unit);
        return;
    }
    if (ticket.unit != NULL)
        add_call(fold, plan, &ticket);
    attach(fold, stream, note, plan->plan.leader);
    add_task(fold, plan, word[5], word[4]);
    ct_unit_follow(fold, ticket.unit, plan->plan.leader);
}

/* Once a communicator has replayed a graph after a plain call, NCCL gives zeros or the times of earlier tasks.
 * The reader finds that out by comparing plans, so the last true one and the first false one are carried. */
static bool is_false(struct ct_fold *fold, const struct ct_plan *plan, uint64_t number, uint64_t begin)
{
    struct ct_context *context = NULL;
    HASH_FIND(hh, fold->contexts, &number, sizeof number, context);
    if (context == NULL) {
        if ((context = calloc(1, sizeof *context)) == NULL)
            return true;
        context->number = number;
        HASH_ADD(hh, fold->contexts, number, sizeof number, context);
    }
    if (context->has_lost_count)
        return true;
    bool is_later = plan->number > context->plan;
    context->has_lost_count = plan->is_replay && (begin == 0 || (is_later && begin <= context->begin));
    plan->leader->holds += is_later || context->has_lost_count;
    if (is_later && !context->has_lost_count) {
        ct_unit_release(fold, context->witness);
        context->witness = plan->leader;
        context->plan = plan->number;
        context->begin = begin;
    }
    return context->has_lost_count || begin == 0;
}

static void take_progress(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    const uint64_t *word = note->words;
    struct ct_task *task = NULL;
    HASH_FIND(hh, fold->tasks, &word[0], sizeof word[0], task);
    if (task == NULL)
        return;
    struct ct_plan *plan = &task->plan->plan;
    attach(fold, stream, note, plan->leader);
    if (note->kind == CT_NOTE_NCCL_STARTED)
        return;
    plan->has_false_times |= is_false(fold, plan, word[1], word[2]);
    plan->begin = plan->begin != 0 && plan->begin < word[2] ? plan->begin : word[2];
    plan->end = plan->end > word[2] + word[3] ? plan->end : word[2] + word[3];
    if (word[4] < task->channels_left) {
        task->channels_left -= word[4];
        return;
    }
    HASH_DELETE(hh, fold->tasks, task);
    free(task);
    ct_unit_release(fold, plan->leader);
}

void ct_fold_take_plugin_note(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    if (note->kind == CT_NOTE_NCCL_TICKET)
        take_ticket(fold, stream, note);
    else if (note->kind == CT_NOTE_NCCL_TASK)
        take_task(fold, stream, note);
    else if (note->kind == CT_NOTE_NCCL_STARTED || note->kind == CT_NOTE_NCCL_FINISHED)
        take_progress(fold, stream, note);
    else if (note->kind == CT_NOTE_NCCL_LAUNCH && stream->in_call)
        ct_unit_append(fold, stream->current, note);
}

void ct_fold_add_plan(struct ct_fold *fold, const struct ct_unit *unit)
{
    const struct ct_plan *plan = &unit->plan;
    for (uint32_t i = 0; i < unit->count && plan->is_replay; i++) {
        struct ct_fold_call call = ct_fold_call_at(unit, i);
        ct_fold_add_replay(fold, &call);
    }
    if (plan->begin == 0 || plan->has_false_times)
        return;
    ct_fold_share_time(fold, unit, plan->end - plan->begin, CT_TOTAL_NANOSECONDS);
    uint64_t *sums = ct_fold_sums(fold, CT_TOTAL_GPU, (uint64_t[CT_TOTAL_KEYS]){0, 0, CT_NOTE_NCCL_FINISHED});
    sums[0]++;
    sums[1] += plan->end - plan->begin;
}
