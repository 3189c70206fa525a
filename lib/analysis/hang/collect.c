/* The pass of `hang`. Nearly all messages and collectives ended well and are of no interest, so the team only picks out
 * the others, and follows each thread to its end. The leading task then takes those matches in a fixed order, when it
 * knows whose journals can be trusted. */
#include "lib/analysis/hang/state.h"
#include "lib/analysis/hang/transfers.h"
#include "lib/match/agreement.h"
#include "lib/team/share.h"

/* A host may enqueue thousands behind one that is stuck. Only the first few can be a cause. */
#define MAX_QUEUED 8

/* A copy of a match. A message has a send and a receive, either of which may lack a `location`. */
struct ct_kept_match {
    const struct ct_comm *comm; /* NULL for a message */
    struct ct_endpoint *members;
    struct ct_operation example;
    struct ct_operation agreed; /* the last collective without a dispute before it */
    bool may_give_way;          /* to an earlier one of its communicator */
};

/* What the matches tell of a process. */
struct verdict {
    uint8_t doubtful; /* a bit for each library */
    bool is_stale;
};
_Static_assert(CT_LIBRARY_COUNT <= 8, "a bit for each");

struct part {
    struct ct_hang_state *state;
    struct verdict *verdicts; /* by process */
    struct ct_kept_match *kept;
};

static void note_doubt(struct part *part, const struct ct_endpoint *endpoint)
{
    if (endpoint != NULL && endpoint->operation.is_doubtful && endpoint->operation.comm != NULL)
        part->verdicts[endpoint->id.process].doubtful |= 1U << endpoint->operation.comm->library;
}

static void copy_member(const struct ct_endpoint *member, struct ct_kept_match *match)
{
    arrput(match->members, member != NULL ? *member : (struct ct_endpoint){0});
    arrlast(match->members).watch = NULL;
}

static bool take_event(void *part, const struct ct_event *event)
{
    ct_hang_take_event(((struct part *)part)->state, event);
    return true;
}

static void take_sample(void *part, const struct ct_event *event)
{
    ct_hang_take_sample(((struct part *)part)->state, event);
}

/* An operation has ended that needed `absent` to take part. If that one's journal stops long before, it is out of date,
 * as a network file system may show it. */
static void note_stale(struct part *part, const struct ct_process *absent, const struct ct_endpoint *example)
{
    if (absent != NULL && absent->state == CT_PROCESS_SILENT && ct_hang_stage_of(example) == CT_STAGE_FINISHED &&
        example->end - absent->end > CT_HANG_SILENT_MARGIN)
        part->verdicts[absent->index].is_stale = true;
}

static void take_transfer(void *part, const struct ct_transfer *transfer)
{
    ct_hang_links_take(((struct part *)part)->state->links, transfer);
}

static void take_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct part *part = context;
    note_doubt(part, send);
    note_doubt(part, send != NULL ? receive : NULL);
    if (CT_UNLIKELY(send == NULL) && receive->operation.phase != CT_PHASE_CANCEL &&
        receive->operation.phase != CT_PHASE_RELEASE && ct_operation_peer(&receive->operation) != NULL)
        note_stale(part, ct_operation_peer(&receive->operation)->process, receive);
    if (CT_LIKELY(!ct_hang_message_matters(send, receive)))
        return;
    struct ct_kept_match match = {.example = (receive != NULL ? receive : send)->operation};
    copy_member(send, &match);
    copy_member(receive, &match);
    arrput(part->kept, match);
}

/* Replays of graphs are numbered apart from the other collectives. */
static bool is_queued_with(const struct ct_kept_match *match, uint64_t sequence)
{
    return match->may_give_way && (match->example.sequence < CT_FIRST_REPLAY) == (sequence < CT_FIRST_REPLAY);
}

/* Whether it is among the first few, after the last of those has given way if need be. */
static bool make_room(struct ct_comm_end *end, uint64_t sequence)
{
    size_t count = 0, last = 0;
    for (size_t i = 0; i < arrlenu(end->kept); i++) {
        if (is_queued_with(&end->kept[i], sequence) &&
            (count++ == 0 || end->kept[i].example.sequence > end->kept[last].example.sequence))
            last = i;
    }
    if (count < MAX_QUEUED)
        return true;
    if (end->kept[last].example.sequence < sequence)
        return false;
    arrfree(end->kept[last].members);
    arrdelswap(end->kept, last);
    return true;
}

/* Whether it is the earliest of its communicator to have a dispute, so far. Later ones may only follow from that. */
static bool is_first_dispute(struct ct_comm_end *end, const struct ct_comm *comm,
                             const struct ct_endpoint *const *members, const struct ct_operation *example)
{
    if (end->disputed != 0 && end->disputed < example->sequence)
        return false;
    if (ct_members_dispute(comm, members) == CT_ARGUMENT_NONE) {
        end->agreed = *example;
        return false;
    }
    end->disputed = example->sequence;
    return true;
}

static bool needs_member(const struct ct_operation *operation, uint32_t member)
{
    enum ct_need need = ct_rule_need(operation);
    return need == CT_NEED_EVERYONE || (need == CT_NEED_ROOT && operation->peer == (int32_t)member);
}

static void take_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    struct part *part = context;
    const struct ct_endpoint *example = ct_members_example(comm, members);
    const struct ct_operation *operation = &example->operation;
    bool has_open = false, has_absent = false;
    for (uint32_t i = 0; i < comm->size; i++) {
        note_doubt(part, members[i]);
        if (members[i]->location == NULL && needs_member(operation, i))
            note_stale(part, comm->members[i].process, example);
        if (ct_member_takes_part(members[i], example))
            has_open |= ct_hang_is_surely_open(members[i]);
        else
            has_absent |= ct_rule_is_whole(comm->members[i].process, comm->library);
    }
    struct ct_comm_end *end = &part->state->comms[comm->index];
    bool must_stay =
        is_first_dispute(end, comm, members, operation) || (has_open && !(operation->flags & CT_FLAG_ON_STREAM));
    bool is_unfinished = has_open || (has_absent && ct_op_class(operation->op) == CT_CLASS_COLLECTIVE);
    if (operation->op == CT_OP_FINALIZE || !(must_stay || (is_unfinished && make_room(end, operation->sequence))))
        return;
    struct ct_kept_match match = {comm, NULL, *operation, end->agreed, !must_stay};
    arrsetcap(match.members, comm->size);
    for (uint32_t i = 0; i < comm->size; i++)
        copy_member(members[i], &match);
    arrput(end->kept, match);
}

static void merge_verdicts(struct part *whole, const struct verdict *verdicts)
{
    for (size_t i = 0; i < whole->state->info->process_count; i++) {
        whole->verdicts[i].doubtful |= verdicts[i].doubtful;
        whole->verdicts[i].is_stale |= verdicts[i].is_stale;
    }
}

static void take_over(struct part *whole, struct ct_kept_match **kept)
{
    for (size_t i = 0; i < arrlenu(*kept); i++)
        arrput(whole->kept, (*kept)[i]);
    arrfree(*kept);
}

static void exchange_task(void *context, struct ct_wire *wire)
{
    struct part *whole = context;
    struct part other = wire->is_read ? (struct part){0} : *whole;
    CT_WIRE_ARRAY(wire, other.verdicts);
    CT_WIRE_ARRAY(wire, other.kept);
    for (size_t i = 0; i < arrlenu(other.kept); i++) {
        struct ct_kept_match *match = &other.kept[i];
        ct_wire_comm(wire, &match->comm);
        ct_wire_operation(wire, &match->example);
        ct_wire_operation(wire, &match->agreed);
        match->members = ct_array_reach(wire->is_read ? NULL : match->members, sizeof *match->members,
                                        match->comm != NULL ? match->comm->size - 1 : 1);
        for (size_t j = 0; j < arrlenu(match->members); j++)
            ct_wire_endpoint(wire, &match->members[j]);
    }
    ct_hang_move_processes(whole->state, wire);
    if (!wire->is_read)
        return;
    merge_verdicts(whole, other.verdicts);
    take_over(whole, &other.kept);
    arrfree(other.verdicts);
}

static int compare_matches(const void *left, const void *right)
{
    const struct ct_kept_match *a = left, *b = right;
    if (a->comm != b->comm)
        return ct_array_order(a->comm != NULL ? (int64_t)a->comm->index : -1,
                              b->comm != NULL ? (int64_t)b->comm->index : -1);
    if (a->comm != NULL) {
        int order = ct_array_order((int64_t)a->example.sequence, (int64_t)b->example.sequence);
        return order != 0 ? order : ct_array_order(a->example.round, b->example.round);
    }
    int order = ct_array_order(a->example.posted, b->example.posted);
    order = order != 0 ? order
                       : ct_array_order(a->members[a->example.op == CT_OP_RECV].id.process,
                                        b->members[b->example.op == CT_OP_RECV].id.process);
    return order != 0 ? order : ct_array_order((int64_t)a->example.id, (int64_t)b->example.id);
}

static void take_match(struct ct_hang_state *state, const struct ct_kept_match *match)
{
    const struct ct_endpoint **members = NULL;
    for (size_t i = 0; i < arrlenu(match->members); i++)
        arrput(members, match->comm != NULL || match->members[i].location != NULL ? &match->members[i] : NULL);
    if (match->comm != NULL)
        ct_hang_take_collective(state, match->comm, members, &match->agreed);
    else if (arrlenu(members) == 2)
        ct_hang_take_message(state, members[0], members[1]);
    arrfree(members);
}

static struct part new_part(struct ct_hang_state *state)
{
    return (struct part){state, .verdicts = ct_array_reach(NULL, sizeof(struct verdict), state->info->process_count)};
}

static void run_pass(struct ct_trace *trace, struct part *whole)
{
    unsigned thread_count = ct_trace_team(trace)->thread_count;
    struct part *parts = ct_memory_allocate(thread_count, sizeof *parts);
    void **pointers = ct_memory_allocate(thread_count, sizeof *pointers);
    for (unsigned i = 0; i < thread_count; i++) {
        parts[i] = new_part(whole->state);
        pointers[i] = &parts[i];
    }
    ct_trace_match(trace, &(struct ct_match_options){"reading", .by_communicator = true},
                   &(struct ct_match_handlers){.parts = pointers,
                                               .event = take_event,
                                               .sample = take_sample,
                                               .transfer = take_transfer,
                                               .message = take_message,
                                               .collective = take_collective});
    for (unsigned i = 0; i < thread_count; i++) {
        merge_verdicts(whole, parts[i].verdicts);
        take_over(whole, &parts[i].kept);
        arrfree(parts[i].verdicts);
    }
    for (size_t i = 0; i < whole->state->info->comm_count; i++)
        take_over(whole, &whole->state->comms[i].kept);
    free(pointers);
    free(parts);
}

void ct_hang_collect(struct ct_trace *trace, struct ct_hang_state *state)
{
    struct part whole = new_part(state);
    run_pass(trace, &whole);
    ct_trace_gather(trace, false, exchange_task, exchange_task, &whole);
    for (size_t i = 0; i < state->info->process_count; i++) {
        state->processes[i].is_stale |= whole.verdicts[i].is_stale;
        state->processes[i].doubtful |= whole.verdicts[i].is_stale ? CT_HANG_ALL_LIBRARIES : whole.verdicts[i].doubtful;
    }
    ct_array_sort(whole.kept, sizeof *whole.kept, compare_matches);
    for (size_t i = 0; i < arrlenu(whole.kept); i++) {
        if (ct_trace_team(trace)->task == 0)
            take_match(state, &whole.kept[i]);
        arrfree(whole.kept[i].members);
    }
    arrfree(whole.kept);
    arrfree(whole.verdicts);
}
