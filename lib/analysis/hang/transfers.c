/* When a link stops, the whole ring soon stands still, and every receiver waits. What tells the link is that its sender
 * has given the network a chunk that the receiver has a buffer for. On the other links, either nothing is under way, or
 * the receiver's buffers are full because its own kernel cannot send. */
#include "lib/analysis/hang/transfers.h"

#include <sys/param.h>

#include "lib/base/map.h"
#include "lib/team/share.h"

/* A message may still be under way for as long as it takes at this rate. */
#define SLOWEST_BYTES_PER_NS 0.05

/* One for each channel. */
#define MOST_OPEN 64

#define MARK_COUNT 8

/* What one end has told of a link. */
struct end {
    struct ct_transfer last;  /* that has ended, with the bytes of all its parts; else the first that was open */
    struct ct_transfer *open; /* an stb_ds array */
    uint64_t chunks;
    int64_t moved; /* the sender last gave a chunk, or the receiver last got one */
    struct mark {
        uint64_t chunks;
        int64_t moved;
    } marks[MARK_COUNT]; /* the last few values of those two, the newest first */
};

struct ct_hang_links {
    size_t process_count;
    struct ct_map *ends; /* by the process that tells of them */
};

struct ct_hang_links *ct_hang_links_open(const struct ct_trace_info *info)
{
    struct ct_hang_links *links = ct_memory_allocate(1, sizeof *links);
    *links = (struct ct_hang_links){info->process_count, ct_memory_allocate(info->process_count, sizeof *links->ends)};
    return links;
}

static struct end *end_at(const struct ct_map *ends, size_t index)
{
    return ends->entries[index].value;
}

static void free_ends(struct ct_map *ends)
{
    for (size_t i = 0; i < ends->capacity; i++) {
        if (end_at(ends, i) != NULL)
            arrfree(end_at(ends, i)->open);
    }
    ct_map_free_all(ends);
}

void ct_hang_links_close(struct ct_hang_links *links)
{
    for (size_t i = 0; i < links->process_count; i++)
        free_ends(&links->ends[i]);
    free(links->ends);
    free(links);
}

static struct ct_key key_of(const struct ct_transfer *transfer, bool is_sent)
{
    return (struct ct_key){ct_word_pair(transfer->operation.comm->index, is_sent),
                           ct_word_pair((uint32_t)transfer->from, (uint32_t)transfer->to)};
}

static bool is_same_operation(const struct ct_transfer *a, const struct ct_transfer *b)
{
    return a->operation.sequence == b->operation.sequence &&
           (a->operation.sequence == 0 || ct_op_class(a->operation.op) == ct_op_class(b->operation.op));
}

void ct_hang_links_take(struct ct_hang_links *links, const struct ct_transfer *transfer)
{
    struct end *end =
        ct_map_obtain(&links->ends[transfer->process->index], key_of(transfer, transfer->is_sent), sizeof *end);
    for (size_t i = arrlenu(end->open); i-- > 0;) {
        if (is_same_operation(&end->open[i], transfer))
            arrdel(end->open, i);
    }
    if (transfer->is_open && arrlenu(end->open) < MOST_OPEN)
        arrput(end->open, *transfer);
    if (!transfer->is_open || end->last.process == NULL) {
        uint64_t earlier =
            transfer->operation.sequence != 0 && is_same_operation(&end->last, transfer) ? end->last.bytes : 0;
        end->last = *transfer;
        end->last.bytes = transfer->is_open ? 0 : earlier + transfer->bytes;
    }
    end->chunks = MAX(end->chunks, transfer->link_chunks);
    end->moved = MAX(end->moved,
                     transfer->is_sent && transfer->channel_count > 0 ? transfer->last_given : transfer->last_finished);
    memmove(end->marks + 1, end->marks, sizeof end->marks - sizeof *end->marks);
    end->marks[0] = (struct mark){end->chunks, end->moved};
}

static void wire_transfer(struct ct_wire *wire, struct ct_transfer *transfer)
{
    ct_wire_process(wire, &transfer->process);
    ct_wire_operation(wire, &transfer->operation);
}

static void wire_ends(struct ct_wire *wire, struct ct_map *ends)
{
    for (size_t count = ct_wire_count(wire, ends->count), next = 0; count > 0; count--) {
        while (!wire->is_read && end_at(ends, next) == NULL)
            next++;
        struct end end = wire->is_read ? (struct end){0} : *end_at(ends, next++);
        CT_WIRE(wire, end);
        CT_WIRE_ARRAY(wire, end.open);
        wire_transfer(wire, &end.last);
        for (size_t i = 0; i < arrlenu(end.open); i++)
            wire_transfer(wire, &end.open[i]);
        if (wire->is_read)
            *(struct end *)ct_map_obtain(ends, key_of(&end.last, end.last.is_sent), sizeof end) = end;
    }
}

static void exchange(void *context, struct ct_wire *wire)
{
    struct ct_hang_state *state = context;
    for (size_t i = 0; i < state->info->process_count; i++) {
        if (state->info->processes[i].task == wire->sender)
            wire_ends(wire, &state->links->ends[i]);
    }
}

void ct_hang_links_collect(struct ct_hang_state *state)
{
    ct_trace_gather(state->trace, false, exchange, exchange, state);
}

/* Other ranks of the sender's host may have relayed some of its chunks. This adds all of them up, by link. */
static struct ct_map join_senders(const struct ct_hang_links *links)
{
    struct ct_map senders = {0};
    for (const struct ct_map *ends = links->ends; ends != links->ends + links->process_count; ends++) {
        for (size_t i = 0; i < ends->capacity; i++) {
            const struct end *end = end_at(ends, i);
            if (end == NULL || !end->last.is_sent)
                continue;
            struct end *sum = ct_map_obtain(&senders, ends->entries[i].key, sizeof *sum);
            sum->last = sum->last.process == NULL || end->moved > sum->moved ? end->last : sum->last;
            memcpy(sum->marks, sum->chunks == 0 ? end->marks : (struct mark[MARK_COUNT]){0}, sizeof sum->marks);
            sum->chunks += end->chunks;
            sum->moved = MAX(sum->moved, end->moved);
            for (size_t j = 0; j < arrlenu(end->open); j++)
                arrput(sum->open, end->open[j]);
        }
    }
    return senders;
}

static uint64_t network_channels(const struct end *end)
{
    uint64_t channels = 0;
    for (size_t i = 0; i < arrlenu(end->open); i++)
        channels |= end->open[i].network_channels;
    return channels;
}

/* A socket takes chunks long before they leave the host, so the sender may think them done. Then it is not known which
 * channels they are on, and every one must have a buffer. */
static bool is_stuck(const struct end *sender, const struct end *receiver)
{
    uint64_t ready = network_channels(receiver), open = 0;
    for (size_t i = 0; i < arrlenu(receiver->open); i++)
        open |= receiver->open[i].open_channels;
    return (network_channels(sender) & ready) != 0 ||
           (sender->chunks > receiver->chunks && ready != 0 && ready == open);
}

/* A member that dies or aborts makes the proxies of others give up, and all their links stop. So this tells for how
 * long the link was seen to stand still before that. */
static int64_t seen_until(const struct ct_hang_state *state, const struct ct_transfer *transfer)
{
    const struct ct_comm *comm = transfer->operation.comm;
    int64_t until = INT64_MAX;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_process *process = comm->members[i].process;
        const struct ct_hang_place *left = process != NULL ? ct_hang_departure(state, comm, i) : NULL;
        if (left != NULL && left->function->op == CT_OP_ABORT)
            until = MIN(until, left->since);
        if (process != NULL && ((int32_t)i == transfer->from || (int32_t)i == transfer->to ||
                                (process->state != CT_PROCESS_EXITED && process->state != CT_PROCESS_RUNNING)))
            until = MIN(until, process->end);
    }
    return until;
}

static uint64_t bytes_of(const struct end *end, const struct ct_transfer *of)
{
    uint64_t bytes = is_same_operation(&end->last, of) ? end->last.bytes : 0;
    for (size_t i = 0; i < arrlenu(end->open); i++)
        bytes += is_same_operation(&end->open[i], of) ? end->open[i].bytes : 0;
    return bytes;
}

/* A socket may take a little more long after its link has stopped. So this is when the sender first had given more than
 * the receiver ever got. */
static int64_t owed_since(const struct end *sender, const struct end *receiver)
{
    int64_t since = sender->moved;
    for (size_t i = 0; i < MARK_COUNT && sender->marks[i].chunks > receiver->chunks; i++)
        since = sender->marks[i].moved;
    return since;
}

static void judge_link(const struct ct_hang_state *state, const struct end *sender, const struct end *receiver,
                       struct ct_hang_transfer **stopped)
{
    if (sender == NULL || !is_stuck(sender, receiver))
        return;
    const struct ct_transfer *first = receiver->open;
    while (first->network_channels == 0)
        first++;
    const struct ct_comm *comm = first->operation.comm;
    int64_t since = MAX(MAX(owed_since(sender, receiver), receiver->moved), first->last_given);
    struct ct_hang_transfer transfer = {comm->members[first->from].process,
                                        comm->members[first->to].process,
                                        first->operation,
                                        .is_measured = true,
                                        .sent_bytes = bytes_of(sender, first),
                                        .received_bytes = bytes_of(receiver, first),
                                        .since = since,
                                        .duration = seen_until(state, first) - since,
                                        .holds_sender = network_channels(sender) != 0};
    if (transfer.from != NULL && transfer.to != NULL && transfer.duration >= state->options.patience)
        arrput(*stopped, transfer);
}

static int compare_transfers(const void *left, const void *right)
{
    const struct ct_hang_transfer *a = left, *b = right;
    int order = ct_array_order(b->is_of_silent_rank, a->is_of_silent_rank);
    order = order ? order : ct_array_order(a->since, b->since);
    order = order ? order : ct_array_order(a->from->rank, b->from->rank);
    order = order ? order : ct_array_order(a->to->rank, b->to->rank);
    return order ? order : ct_array_order(a->operation.comm->index, b->operation.comm->index);
}

/* A rank whose proxy is stuck in a send takes nothing either, so its own link goes first. */
static void put_in_order(const struct ct_hang_state *state, struct ct_hang_transfer *stopped)
{
    bool *gets_nothing = ct_memory_allocate(state->info->process_count, sizeof *gets_nothing);
    for (size_t i = 0; i < arrlenu(stopped); i++)
        gets_nothing[stopped[i].to->index] = true;
    for (size_t i = 0; i < arrlenu(stopped); i++)
        stopped[i].is_of_silent_rank = stopped[i].is_measured && gets_nothing[stopped[i].from->index];
    free(gets_nothing);
    ct_array_sort(stopped, sizeof *stopped, compare_transfers);
}

static bool is_held_up(const struct ct_hang_rank *rank, int64_t duration)
{
    for (size_t i = 0; i < arrlenu(rank->places); i++) {
        const struct ct_hang_place *place = &rank->places[i];
        if (place->kind != CT_PLACE_OUTSIDE && place->duration >= duration && rank->fate != CT_FATE_EXITED)
            return true;
    }
    return false;
}

static const struct ct_hang_collective *collective_of(const struct ct_hang *hang, const struct ct_operation *operation)
{
    for (size_t i = 0; (operation->flags & CT_FLAG_COLLECTIVE) && i < arrlenu(hang->collectives); i++) {
        if (hang->collectives[i]->comm == operation->comm && hang->collectives[i]->sequence == operation->sequence)
            return hang->collectives[i];
    }
    return NULL;
}

static bool make_finding(const struct ct_hang_state *state, struct ct_hang_transfer *stopped,
                         struct ct_hang_finding *finding)
{
    if (stopped == NULL)
        return false;
    put_in_order(state, stopped);
    *finding = (struct ct_hang_finding){.kind = CT_FINDING_TRANSFER,
                                        .verdict = CT_HANG_NETWORK,
                                        .certain = stopped->is_measured,
                                        .waited = stopped->duration,
                                        .rank = stopped->to->rank,
                                        .collective = collective_of(state->hang, &stopped->operation),
                                        .transfers = stopped};
    arrput(finding->culprits, MIN(stopped->from->rank, stopped->to->rank));
    arrput(finding->culprits, MAX(stopped->from->rank, stopped->to->rank));
    for (const struct ct_hang_rank *rank = state->hang->ranks; rank != state->hang->ranks + arrlen(state->hang->ranks);
         rank++) {
        if (!ct_hang_ranks_have(finding->culprits, rank->rank) && is_held_up(rank, state->options.patience / 2))
            arrput(finding->waiting, rank->rank);
    }
    return true;
}

bool ct_hang_find_stopped_transfer(const struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    const struct ct_hang_links *links = state->links;
    struct ct_map senders = join_senders(links);
    struct ct_hang_transfer *stopped = NULL;
    for (const struct ct_map *ends = links->ends; ends != links->ends + links->process_count; ends++) {
        for (size_t i = 0; i < ends->capacity; i++) {
            const struct end *receiver = end_at(ends, i);
            if (receiver != NULL && !receiver->last.is_sent)
                judge_link(state, ct_map_get(&senders, key_of(&receiver->last, true)), receiver, &stopped);
        }
    }
    free_ends(&senders);
    return make_finding(state, stopped, finding);
}

/* Since when the process has been in the library, which may move its data only then; or INT64_MAX. */
static int64_t inside_since(const struct ct_hang_state *state, const struct ct_process *process)
{
    const struct ct_thread_end *threads = ct_hang_end_of(state, process)->threads;
    int64_t since = INT64_MAX;
    for (const struct ct_thread_end *thread = threads; thread != threads + arrlen(threads); thread++) {
        if (thread->place.kind != CT_PLACE_OUTSIDE && thread->place.function->library == CT_LIBRARY_MPI)
            since = MIN(since, thread->place.since);
    }
    return since;
}

static void judge_message(const struct ct_hang_state *state, const struct ct_open *open,
                          struct ct_hang_transfer **stopped)
{
    const struct ct_operation *operation = &open->place.operation;
    if (!open->is_paired || open->node == CT_NO_NODE || operation->op != CT_OP_RECV ||
        open->place.kind == CT_PLACE_STREAM || ct_operation_peer_rank(operation) < 0)
        return;
    const struct ct_process *from = ct_operation_peer(operation)->process, *to = open->place.process;
    int64_t since = from != NULL && from != to ? MAX(open->place.since, inside_since(state, from)) : INT64_MAX;
    int64_t duration = since != INT64_MAX ? MIN(from->end, to->end) - since : 0;
    if ((double)(duration - state->options.patience) >= (double)open->paired_bytes / SLOWEST_BYTES_PER_NS)
        arrput(*stopped,
               ((struct ct_hang_transfer){from, to, *operation, .sent_bytes = open->paired_bytes, .since = since,
                                          .duration = duration, .holds_sender = open->partner != NULL}));
}

bool ct_hang_find_stopped_message(const struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    struct ct_hang_transfer *stopped = NULL;
    for (const struct ct_process_end *end = state->processes; end != state->processes + state->info->process_count;
         end++) {
        for (size_t i = 0; i < arrlenu(end->opens); i++)
            judge_message(state, end->opens[i], &stopped);
    }
    return make_finding(state, stopped, finding);
}
