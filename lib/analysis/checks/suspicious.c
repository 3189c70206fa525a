/* Checks each call, message and collective, and sums up what fails by call site. */
#include "lib/analysis/checks/suspicious.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "lib/model/activity.h"
#include "lib/symbols/site.h"

#define ROW_LIMIT 1000
#define BURST_SLOTS 32

/* Tiny sends to one peer since the process last received anything. */
struct burst {
    uint64_t turn;
    const struct ct_member *peer;
    uint64_t length;
    int64_t ns;
};

struct known_site {
    uint64_t key;
    uint32_t value; /* its row, from 1 */
};

struct ct_suspected_process {
    uint64_t turn;
    struct burst *bursts;
    struct known_site *sites;
};

struct occurrence {
    enum ct_suspicion suspicion;
    const struct ct_process *process;
    const struct ct_region *function;
    const struct ct_comm *comm;
    uint64_t site, count;
    int64_t ns;
};

/* The first argument in which two members of a collective differ. */
enum difference {
    NONE,
    OPERATION,
    ROOT,
    REDUCTION,
    SIZE,
};

static const char *const kind_names[CT_SUSPICION_COUNT] = {
    "argument_mismatch", "size_mismatch",   "incomplete_collective", "unreceived_message",
    "unmatched_receive", "never_completed", "failed_call",           "tiny_messages",
};

void ct_suspicious_open(struct ct_trace *trace, const struct ct_selector *selector, struct ct_suspicious *suspicious)
{
    *suspicious = (struct ct_suspicious){.trace = trace, .selector = selector};
    suspicious->processes = ct_array_reach(NULL, sizeof *suspicious->processes, ct_trace_info(trace)->process_count);
}

/* Once the table is full, new sites join the first row of their kind. */
static uint32_t find_row(struct ct_suspicious *suspicious, const struct occurrence *seen)
{
    const char *site = ct_site_find(suspicious->trace, seen->process, seen->site)->name;
    size_t count = arrlenu(suspicious->rows);
    for (uint32_t i = 0; i < count; i++) {
        const struct ct_suspicious_row *row = &suspicious->rows[i];
        if (row->suspicion == seen->suspicion &&
            (count >= ROW_LIMIT || (row->function == seen->function->name && strcmp(row->site, site) == 0)))
            return i + 1;
    }
    struct ct_suspicious_row row = {.suspicion = seen->suspicion,
                                    .kind = kind_names[seen->suspicion],
                                    .function = seen->function->name,
                                    .site = site,
                                    .comm = seen->comm ? seen->comm->name : NULL,
                                    .rank = seen->process->rank};
    arrput(suspicious->rows, row);
    return (uint32_t)count + 1;
}

static void CT_PRINTF(3) note(struct ct_suspicious *suspicious, struct occurrence seen, const char *format, ...)
{
    struct ct_suspected_process *process = &suspicious->processes[seen.process->index];
    uint64_t key = seen.site ^ (uint64_t)seen.function->index << 48 ^ (uint64_t)seen.suspicion << 61;
    uint32_t number = hmget(process->sites, key);
    if (number == 0) {
        number = find_row(suspicious, &seen);
        hmput(process->sites, key, number);
    }

    struct ct_suspicious_row *row = &suspicious->rows[number - 1];
    if (row->count == 0) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(row->detail, sizeof row->detail, format, arguments);
        va_end(arguments);
    }
    row->count += seen.count;
    row->ns += seen.ns;
}

static struct occurrence at_operation(enum ct_suspicion suspicion, const struct ct_process *process,
                                      const struct ct_operation *operation, int64_t ns)
{
    return (struct occurrence){suspicion, process, operation->function, operation->comm, operation->site, 1, ns};
}

static struct occurrence at_endpoint(enum ct_suspicion suspicion, const struct ct_endpoint *endpoint)
{
    int64_t ns = endpoint->flags & CT_EVENT_UNTIMED ? 0 : endpoint->end - endpoint->wait_begin;
    if (endpoint->flags & CT_EVENT_CUT_SHORT)
        ns = endpoint->location->process->end - endpoint->wait_begin;
    return at_operation(suspicion, endpoint->location->process, &endpoint->operation, ns);
}

static int32_t rank_of(const struct ct_endpoint *endpoint)
{
    return endpoint->location->process->rank;
}

static void read_tiny_send(struct ct_suspicious *suspicious, const struct ct_event *event,
                           const struct ct_operation *send)
{
    const struct ct_member *peer = ct_activity_member(send->comm, send->peer);
    if (!peer)
        return;

    struct ct_suspected_process *process = &suspicious->processes[event->location->process->index];
    size_t slot = (uint32_t)peer->rank % BURST_SLOTS;
    struct burst *burst = CT_ARRAY_AT(process->bursts, slot);
    if (burst->turn != process->turn || burst->peer != peer)
        *burst = (struct burst){.turn = process->turn, .peer = peer};
    burst->ns += event->inside / event->operation_count;
    if (++burst->length < CT_FLOOD_LENGTH)
        return;

    struct occurrence seen = at_operation(CT_SUSPICION_TINY_MESSAGES, event->location->process, send, burst->ns);
    seen.count = burst->length == CT_FLOOD_LENGTH ? CT_FLOOD_LENGTH : 1;
    burst->ns = 0;
    note(suspicious, seen, "rank %d sends rank %d message after message of %" PRIu64 " bytes", seen.process->rank,
         peer->rank, send->bytes);
}

static bool has_equal_blocks(const struct ct_operation *operation)
{
    return operation->op >= CT_OP_BROADCAST && operation->op <= CT_OP_EXSCAN && operation->comm &&
           !(operation->comm->flags & CT_OBJECT_INTER) && !(operation->flags & (CT_FLAG_VARYING | CT_FLAG_NO_ARGS));
}

static void check_own_blocks(struct ct_suspicious *suspicious, const struct ct_event *event,
                             const struct ct_operation *operation)
{
    if (operation->send_block == operation->recv_block || !has_equal_blocks(operation) ||
        operation->flags & (CT_FLAG_NO_SEND | CT_FLAG_NO_RECV))
        return;
    const struct ct_process *process = event->location->process;
    note(suspicious, at_operation(CT_SUSPICION_SIZE_MISMATCH, process, operation, event->inside),
         "rank %d sends %" PRIu64 " bytes to each rank, but expects %" PRIu64 " from each", process->rank,
         operation->send_block, operation->recv_block);
}

void ct_suspicious_read(struct ct_suspicious *suspicious, const struct ct_event *event)
{
    if (event->kind != CT_EVENT_CALL)
        return;

    const struct ct_process *process = event->location->process;
    if (event->flags & CT_EVENT_FAILED)
        note(suspicious,
             (struct occurrence){CT_SUSPICION_FAILED, process, event->region, NULL, event->site, 1, event->inside},
             "it returned an error on rank %d", process->rank);

    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        bool begins = operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_POST;
        if (operation->op != CT_OP_SEND)
            suspicious->processes[process->index].turn++;
        else if (operation->bytes <= CT_FLOOD_BYTES && (begins || operation->phase == CT_PHASE_ENQUEUE))
            read_tiny_send(suspicious, event, operation);
        if (begins)
            check_own_blocks(suspicious, event, operation);
    }
}

static bool is_selected(const struct ct_suspicious *suspicious, const struct ct_endpoint *endpoint)
{
    return endpoint && endpoint->location &&
           ct_selector_took(suspicious->selector, endpoint->location, endpoint->wait_begin);
}

/* Whether all that a member did in a library is in the trace, so that what is not there did not happen. */
static bool is_all_there(const struct ct_process *process, enum ct_library library)
{
    return process && !(process->incomplete & 1U << library) &&
           (process->state == CT_PROCESS_EXITED || process->state == CT_PROCESS_DEAD);
}

static void check_completed(struct ct_suspicious *suspicious, const struct ct_endpoint *endpoint)
{
    bool is_open = endpoint->operation.phase == CT_PHASE_POST || endpoint->operation.phase == CT_PHASE_AWAIT;
    if (endpoint->ended || !is_open || endpoint->location->process->state != CT_PROCESS_EXITED ||
        !is_all_there(endpoint->location->process, endpoint->operation.function->library))
        return;
    note(suspicious, at_endpoint(CT_SUSPICION_NEVER_COMPLETED, endpoint), "rank %d exited with the request still open",
         rank_of(endpoint));
}

static void check_unpaired(struct ct_suspicious *suspicious, const struct ct_endpoint *endpoint)
{
    const struct ct_operation *operation = &endpoint->operation;
    const struct ct_member *peer = ct_activity_member(operation->comm, operation->peer);
    enum ct_library library = operation->function->library;
    if (!peer || !is_all_there(peer->process, library) || !is_all_there(endpoint->location->process, library))
        return;
    if (operation->op == CT_OP_SEND)
        note(suspicious, at_endpoint(CT_SUSPICION_UNRECEIVED, endpoint),
             "rank %d never received what rank %d sent with tag %d", peer->rank, rank_of(endpoint), operation->tag);
    else
        note(suspicious, at_endpoint(CT_SUSPICION_UNSENT, endpoint), "rank %d never sent what rank %d was to receive",
             peer->rank, rank_of(endpoint));
}

void ct_suspicious_read_message(struct ct_suspicious *suspicious, const struct ct_endpoint *send,
                                const struct ct_endpoint *receive)
{
    if (is_selected(suspicious, send)) {
        check_completed(suspicious, send);
        suspicious->messages += receive != NULL;
        suspicious->unpaired_sends += receive == NULL;
        if (!receive)
            check_unpaired(suspicious, send);
        else if (send->operation.flags & CT_FLAG_ON_STREAM && send->operation.bytes != receive->operation.bytes &&
                 !send->operation.is_doubtful && !receive->operation.is_doubtful)
            note(suspicious, at_endpoint(CT_SUSPICION_SIZE_MISMATCH, send),
                 "rank %d sends %" PRIu64 " bytes, but rank %d receives %" PRIu64, rank_of(send), send->operation.bytes,
                 rank_of(receive), receive->operation.bytes);
    }
    if (is_selected(suspicious, receive)) {
        check_completed(suspicious, receive);
        suspicious->unpaired_receives += send == NULL;
        if (!send)
            check_unpaired(suspicious, receive);
    }
}

static uint64_t block_of(const struct ct_operation *operation)
{
    return operation->flags & CT_FLAG_NO_SEND ? operation->recv_block : operation->send_block;
}

static enum difference compare_members(const struct ct_endpoint *one, const struct ct_endpoint *other)
{
    const struct ct_operation *a = &one->operation;
    const struct ct_operation *b = &other->operation;
    if (a->op != b->op)
        return OPERATION;
    if (!has_equal_blocks(a))
        return NONE;
    if (a->peer != b->peer)
        return ROOT;
    if (a->reduction != b->reduction)
        return REDUCTION;
    return block_of(a) != block_of(b) && has_equal_blocks(b) ? SIZE : NONE;
}

static void note_difference(struct ct_suspicious *suspicious, const struct ct_endpoint *odd,
                            const struct ct_endpoint *usual)
{
    const struct ct_operation *a = &odd->operation;
    const struct ct_operation *b = &usual->operation;
    enum difference difference = compare_members(odd, usual);
    struct occurrence seen =
        at_endpoint(difference == SIZE ? CT_SUSPICION_SIZE_MISMATCH : CT_SUSPICION_ARGUMENT_MISMATCH, odd);
    if (difference == OPERATION)
        note(suspicious, seen, "rank %d calls %s where rank %d calls %s", rank_of(odd), a->function->name,
             rank_of(usual), b->function->name);
    else if (difference == ROOT)
        note(suspicious, seen, "rank %d passes root %d where rank %d passes root %d", rank_of(odd), a->peer,
             rank_of(usual), b->peer);
    else if (difference == REDUCTION)
        note(suspicious, seen, "rank %d reduces by %s, and rank %d by %s", rank_of(odd),
             ct_reduction_label(a->reduction), rank_of(usual), ct_reduction_label(b->reduction));
    else if (difference == SIZE)
        note(suspicious, seen, "rank %d passes %" PRIu64 " bytes where rank %d passes %" PRIu64, rank_of(odd),
             block_of(a), rank_of(usual), block_of(b));
}

static uint32_t count_agreeing(const struct ct_comm *comm, const struct ct_endpoint *members,
                               const struct ct_endpoint *with)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < comm->size; i++)
        count += members[i].location && compare_members(with, &members[i]) == NONE;
    return count;
}

/* Of the first two that disagree, the one with less company is taken to be wrong. */
static void check_agreement(struct ct_suspicious *suspicious, const struct ct_comm *comm,
                            const struct ct_endpoint *members, const struct ct_endpoint *first)
{
    for (const struct ct_endpoint *other = members; other < members + comm->size; other++) {
        if (!other->location || compare_members(first, other) == NONE)
            continue;
        bool first_is_odd = count_agreeing(comm, members, first) < count_agreeing(comm, members, other);
        note_difference(suspicious, first_is_odd ? first : other, first_is_odd ? other : first);
        return;
    }
}

void ct_suspicious_read_collective(struct ct_suspicious *suspicious, const struct ct_comm *comm,
                                   const struct ct_endpoint *members)
{
    const struct ct_endpoint *first = NULL;
    const struct ct_member *missing = NULL;
    bool is_complete = true;
    bool is_trusted = true;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_process *process = comm->members[i].process;
        if (!first && is_selected(suspicious, &members[i]))
            first = &members[i];
        if (!missing && !members[i].location && is_all_there(process, comm->library))
            missing = &comm->members[i];
        is_complete &= !process || members[i].ended;
        is_trusted &= !members[i].location || !members[i].operation.is_doubtful;
    }
    if (!first)
        return;

    suspicious->collectives += is_complete;
    suspicious->incomplete_collectives += !is_complete;
    if (!is_trusted)
        return;
    /* Ranks need not all destroy a communicator before they exit. */
    if (missing && first->operation.op != CT_OP_DESTROY)
        note(suspicious, at_endpoint(CT_SUSPICION_INCOMPLETE_COLLECTIVE, first),
             "rank %d called it, but rank %d never did", rank_of(first), missing->rank);

    if (first->operation.op != CT_OP_DESTROY)
        check_agreement(suspicious, comm, members, first);
    for (uint32_t i = 0; i < comm->size; i++)
        if (!members[i].ended && is_selected(suspicious, &members[i]))
            check_completed(suspicious, &members[i]);
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_suspicious_row *a = left;
    const struct ct_suspicious_row *b = right;
    return a->suspicion != b->suspicion ? ct_array_order(a->suspicion, b->suspicion)
                                        : ct_array_order((int64_t)b->count, (int64_t)a->count);
}

void ct_suspicious_finish(struct ct_suspicious *suspicious)
{
    ct_array_sort(suspicious->rows, sizeof *suspicious->rows, compare_rows);
}

void ct_suspicious_close(struct ct_suspicious *suspicious)
{
    for (size_t i = 0; i < arrlenu(suspicious->processes); i++) {
        arrfree(suspicious->processes[i].bursts);
        hmfree(suspicious->processes[i].sites);
    }
    arrfree(suspicious->processes);
    arrfree(suspicious->rows);
}
