/* Checks each call, message and collective, and sums up what fails by call site. */
#include "lib/analysis/checks/suspicious.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/memory.h"
#include "lib/match/agreement.h"
#include "lib/model/operation.h"

#define MOST_BURSTS 32

/* Tiny sends to one peer since the process last received anything. */
struct ct_burst {
    const struct ct_member *peer;
    uint64_t length;
    int64_t ns;
};

struct occurrence {
    enum ct_suspicion suspicion;
    const struct ct_process *process;
    const struct ct_region *function;
    const struct ct_comm *comm;
    uint64_t site, id;
    int64_t time;
    uint64_t count;
    int64_t ns;
};

static struct ct_suspicious_row *find_row(struct ct_suspicious *suspicious, enum ct_suspicion suspicion,
                                          const struct ct_region *function, const struct ct_known_site *path)
{
    struct ct_key key = {path->site->index, ct_word_pair(function->index, suspicion)};
    size_t number = ct_map_number(&suspicious->row_numbers, key);
    if (number == arrlenu(suspicious->rows))
        arrput(suspicious->rows, ((struct ct_suspicious_row){suspicion, function, *path, .time = INT64_MAX}));
    return &suspicious->rows[number];
}

static bool is_earlier(int64_t time, int32_t rank, uint64_t id, const struct ct_suspicious_row *row)
{
    return time != row->time ? time < row->time : rank != row->rank ? rank < row->rank : id < row->id;
}

static void CT_PRINTF(3) note(struct ct_suspicious *suspicious, struct occurrence seen, const char *format, ...)
{
    struct ct_scope *scope = suspicious->scope;
    struct ct_suspicious_row *row =
        find_row(suspicious, seen.suspicion, seen.function,
                 ct_site_cache_find(&scope->sites, scope->trace, seen.process->index, seen.site));
    row->count += seen.count;
    row->ns += seen.ns;
    if (!is_earlier(seen.time, seen.process->rank, seen.id, row))
        return;
    row->time = seen.time;
    row->rank = seen.process->rank;
    row->id = seen.id;
    row->comm = seen.comm ? seen.comm->name : NULL;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(row->detail, sizeof row->detail, format, arguments);
    va_end(arguments);
}

static struct occurrence at_operation(enum ct_suspicion suspicion, const struct ct_process *process,
                                      const struct ct_operation *operation, int64_t ns)
{
    return (struct occurrence){
        suspicion, process, operation->function, operation->comm, operation->site, operation->id, operation->posted,
        1,         ns};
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

/* With more peers than bursts, the shortest burst gives way. */
static struct ct_burst *find_burst(struct ct_burst **bursts, const struct ct_member *peer)
{
    struct ct_burst *shortest = *bursts;
    for (size_t i = 0; i < arrlenu(*bursts); i++) {
        if ((*bursts)[i].peer == peer)
            return &(*bursts)[i];
        shortest = (*bursts)[i].length < shortest->length ? &(*bursts)[i] : shortest;
    }
    struct ct_burst *burst = arrlenu(*bursts) < MOST_BURSTS ? arraddnptr(*bursts, 1) : shortest;
    *burst = (struct ct_burst){.peer = peer};
    return burst;
}

static void read_tiny_send(struct ct_suspicious *suspicious, const struct ct_event *event,
                           const struct ct_operation *send)
{
    const struct ct_member *peer = ct_operation_peer(send);
    if (!peer)
        return;

    struct ct_burst *burst = find_burst(&suspicious->bursts[event->location->process->index], peer);
    burst->ns += event->operation_count > 1 ? event->inside / event->operation_count : event->inside;
    if (++burst->length < CT_FLOOD_LENGTH)
        return;

    struct occurrence seen = at_operation(CT_SUSPICION_TINY_MESSAGES, event->location->process, send, burst->ns);
    seen.count = burst->length == CT_FLOOD_LENGTH ? CT_FLOOD_LENGTH : 1;
    burst->ns = 0;
    note(suspicious, seen, "rank %d sends rank %d message after message of %" PRIu64 " bytes", seen.process->rank,
         peer->rank, send->bytes);
}

static void take_event(void *part, const struct ct_event *event)
{
    struct ct_suspicious *suspicious = part;
    if (event->kind != CT_EVENT_CALL)
        return;

    const struct ct_process *process = event->location->process;
    if (CT_UNLIKELY(event->flags & CT_EVENT_FAILED))
        note(suspicious,
             (struct occurrence){CT_SUSPICION_FAILED, process, event->region, NULL, event->site, event->id,
                                 event->begin, 1, event->inside},
             "it returned an error on rank %d", process->rank);

    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        bool begins = operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_POST;
        if (operation->op != CT_OP_SEND)
            ct_array_clear(suspicious->bursts[process->index]);
        else if (operation->bytes <= CT_FLOOD_BYTES && (begins || operation->phase == CT_PHASE_ENQUEUE))
            read_tiny_send(suspicious, event, operation);
        if (begins && (operation->flags & CT_FLAG_COLLECTIVE) && ct_rule_contradicts_itself(operation))
            note(suspicious, at_operation(CT_SUSPICION_SIZE_MISMATCH, process, operation, event->inside),
                 "rank %d sends %" PRIu64 " bytes to each rank, but expects %" PRIu64 " from each", process->rank,
                 operation->send_block, operation->recv_block);
    }
}

static bool is_selected(const struct ct_endpoint *endpoint)
{
    return endpoint && endpoint->is_selected;
}

static void check_completed(struct ct_suspicious *suspicious, const struct ct_endpoint *endpoint)
{
    if (endpoint->operation.phase != CT_PHASE_POST)
        return;
    const struct ct_process *process = endpoint->location->process;
    if (process->state == CT_PROCESS_EXITED && ct_rule_is_whole(process, endpoint->operation.function->library))
        note(suspicious, at_endpoint(CT_SUSPICION_NEVER_COMPLETED, endpoint),
             "rank %d exited with the request still open", rank_of(endpoint));
}

static void check_unpaired(struct ct_suspicious *suspicious, const struct ct_endpoint *endpoint)
{
    const struct ct_operation *operation = &endpoint->operation;
    const struct ct_member *peer = ct_operation_peer(operation);
    enum ct_library library = operation->function->library;
    if (!peer || !ct_rule_is_final(peer->process, library) || !ct_rule_is_final(endpoint->location->process, library))
        return;
    if (operation->op == CT_OP_SEND)
        note(suspicious, at_endpoint(CT_SUSPICION_UNRECEIVED, endpoint),
             "rank %d never received what rank %d sent with tag %d", peer->rank, rank_of(endpoint), operation->tag);
    else
        note(suspicious, at_endpoint(CT_SUSPICION_UNSENT, endpoint), "rank %d never sent what rank %d was to receive",
             peer->rank, rank_of(endpoint));
}

static void take_message(void *part, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct ct_suspicious *suspicious = part;
    if (is_selected(send)) {
        check_completed(suspicious, send);
        suspicious->counts.messages += receive != NULL;
        suspicious->counts.unpaired_sends += receive == NULL;
        if (!receive)
            check_unpaired(suspicious, send);
        else if (ct_message_is_disputed(send, receive))
            note(suspicious, at_endpoint(CT_SUSPICION_SIZE_MISMATCH, send),
                 "rank %d sends %" PRIu64 " bytes, but rank %d receives %" PRIu64, rank_of(send), send->operation.bytes,
                 rank_of(receive), receive->operation.bytes);
    }
    if (is_selected(receive)) {
        check_completed(suspicious, receive);
        suspicious->counts.unpaired_receives += send == NULL;
        if (!send)
            check_unpaired(suspicious, receive);
    }
}

static uint64_t block_of(const struct ct_operation *operation)
{
    return operation->flags & CT_FLAG_NO_SEND ? operation->recv_block : operation->send_block;
}

static void note_dispute(struct ct_suspicious *suspicious, enum ct_argument argument, const struct ct_endpoint *odd,
                         const struct ct_endpoint *usual)
{
    const struct ct_operation *a = &odd->operation, *b = &usual->operation;
    bool is_size = argument == CT_ARGUMENT_COUNT || argument == CT_ARGUMENT_RECEIVE_SIZE;
    struct occurrence seen = at_endpoint(is_size ? CT_SUSPICION_SIZE_MISMATCH : CT_SUSPICION_ARGUMENT_MISMATCH, odd);
    if (argument == CT_ARGUMENT_OPERATION)
        note(suspicious, seen, "rank %d calls %s where rank %d calls %s", rank_of(odd), a->function->name,
             rank_of(usual), b->function->name);
    else if (argument == CT_ARGUMENT_ROOT)
        note(suspicious, seen, "rank %d passes root %d where rank %d passes root %d", rank_of(odd), a->peer,
             rank_of(usual), b->peer);
    else if (argument == CT_ARGUMENT_TYPE)
        note(suspicious, seen, "rank %d passes %s where rank %d passes %s", rank_of(odd), ct_datatype_label(a->type),
             rank_of(usual), ct_datatype_label(b->type));
    else if (argument == CT_ARGUMENT_REDUCTION)
        note(suspicious, seen, "rank %d reduces by %s, and rank %d by %s", rank_of(odd),
             ct_reduction_label(a->reduction), rank_of(usual), ct_reduction_label(b->reduction));
    else if (argument == CT_ARGUMENT_COUNT)
        note(suspicious, seen, "rank %d passes %" PRIu64 " bytes where rank %d passes %" PRIu64, rank_of(odd),
             block_of(a), rank_of(usual), block_of(b));
    else
        note(suspicious, seen, "rank %d expects %" PRIu64 " bytes from each rank where rank %d expects %" PRIu64,
             rank_of(odd), a->recv_block, rank_of(usual), b->recv_block);
}

/* The members with less company are taken to be wrong. */
static void check_agreement(struct ct_suspicious *suspicious, const struct ct_comm *comm,
                            const struct ct_endpoint *const *members)
{
    enum ct_argument argument = ct_members_dispute(comm, members);
    if (argument == CT_ARGUMENT_NONE)
        return;
    struct ct_party *parties = ct_members_parties(comm, members, argument);
    note_dispute(suspicious, argument, parties[1].members[0], parties[0].members[0]);
    ct_parties_free(parties);
}

static void take_collective(void *part, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    struct ct_suspicious *suspicious = part;
    const struct ct_endpoint *example = ct_members_example(comm, members);
    const struct ct_member *missing = NULL;
    bool is_complete = true, is_trusted = true, any_is_selected = false;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_process *process = comm->members[i].process;
        if (!missing && !ct_member_takes_part(members[i], example) && ct_rule_is_final(process, comm->library))
            missing = &comm->members[i];
        any_is_selected |= members[i]->is_selected;
        is_complete &= !process || members[i]->ended;
        is_trusted &= !members[i]->operation.is_doubtful;
    }
    if (!any_is_selected)
        return;

    suspicious->counts.collectives += is_complete;
    suspicious->counts.incomplete_collectives += !is_complete;
    check_agreement(suspicious, comm, members);
    if (!is_trusted)
        return;
    /* Ranks need not all destroy a communicator before they exit. */
    if (missing && !ct_rule_leaves(&example->operation))
        note(suspicious, at_endpoint(CT_SUSPICION_INCOMPLETE_COLLECTIVE, example),
             "rank %d called it, but rank %d never did", rank_of(example), missing->rank);
    for (uint32_t i = 0; !is_complete && i < comm->size; i++)
        if (members[i]->is_selected)
            check_completed(suspicious, members[i]);
}

static void wire_row(struct ct_wire *wire, struct ct_suspicious_row *row)
{
    CT_WIRE(wire, *row);
    ct_wire_region(wire, &row->region);
    ct_wire_site(wire, &row->path);
    ct_wire_text(wire, &row->comm);
}

static void save(void *self, struct ct_wire *wire)
{
    struct ct_suspicious *suspicious = self;
    CT_WIRE(wire, suspicious->counts);
    ct_wire_count(wire, arrlenu(suspicious->rows));
    for (size_t i = 0; i < arrlenu(suspicious->rows); i++)
        wire_row(wire, &suspicious->rows[i]);
}

static void merge(void *whole, struct ct_wire *wire)
{
    struct ct_suspicious *suspicious = whole;
    struct ct_match_counts counts;
    CT_WIRE(wire, counts);
    suspicious->counts.messages += counts.messages;
    suspicious->counts.unpaired_sends += counts.unpaired_sends;
    suspicious->counts.unpaired_receives += counts.unpaired_receives;
    suspicious->counts.collectives += counts.collectives;
    suspicious->counts.incomplete_collectives += counts.incomplete_collectives;
    for (size_t count = ct_wire_count(wire, 0); count > 0; count--) {
        struct ct_suspicious_row from;
        wire_row(wire, &from);
        struct ct_suspicious_row *row = find_row(suspicious, from.suspicion, from.region, &from.path);
        uint64_t cases = row->count + from.count;
        int64_t ns = row->ns + from.ns;
        if (is_earlier(from.time, from.rank, from.id, row))
            *row = from;
        row->count = cases;
        row->ns = ns;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_suspicious_row *a = left, *b = right;
    int order = ct_array_order(a->suspicion, b->suspicion);
    order = order ? order : ct_array_order((int64_t)b->count, (int64_t)a->count);
    return order ? order : is_earlier(b->time, b->rank, b->id, a) - is_earlier(a->time, a->rank, a->id, b);
}

static void finish(void *whole)
{
    static const char *const kinds[CT_SUSPICION_COUNT] = {
        "argument_mismatch", "size_mismatch",   "incomplete_collective", "unreceived_message",
        "unmatched_receive", "never_completed", "failed_call",           "tiny_messages",
    };
    struct ct_suspicious *suspicious = whole;
    for (size_t i = 0; i < arrlenu(suspicious->rows); i++) {
        struct ct_suspicious_row *row = &suspicious->rows[i];
        row->kind = kinds[row->suspicion];
        row->function = row->region->name;
        row->site = row->path.site->name;
    }
    ct_array_sort(suspicious->rows, sizeof *suspicious->rows, compare_rows);
}

static void open_suspicious(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_suspicious *suspicious = self;
    suspicious->scope = scope;
    suspicious->is_whole = self == whole;
    suspicious->bursts = suspicious->is_whole
                             ? ct_memory_allocate(scope->info->process_count, sizeof(struct ct_burst *))
                             : ((struct ct_suspicious *)whole)->bursts;
}

static void close_suspicious(void *self)
{
    struct ct_suspicious *suspicious = self;
    ct_map_free(&suspicious->row_numbers);
    arrfree(suspicious->rows);
    if (!suspicious->is_whole)
        return;
    for (size_t i = 0; i < suspicious->scope->info->process_count; i++)
        arrfree(suspicious->bursts[i]);
    free(suspicious->bursts);
}

const struct ct_analyzer ct_suspicious_analyzer = {
    open_suspicious, close_suspicious, .event = take_event, .message = take_message, .collective = take_collective,
    .save = save,    .merge = merge,   .finish = finish};
