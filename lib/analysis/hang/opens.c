/* Keeps the operations that had not ended, and the messages that nobody has received. */
#include "lib/analysis/hang/state.h"
#include "lib/match/agreement.h"

/* CUDA's handles up to this one name a default stream, which differs by device. This one also differs by thread. */
#define PER_THREAD_STREAM 2

enum ct_hang_stage ct_hang_stage_of(const struct ct_endpoint *endpoint)
{
    if (!(endpoint->operation.flags & CT_FLAG_ON_STREAM))
        return endpoint->ended && !(endpoint->flags & CT_EVENT_CUT_SHORT) ? CT_STAGE_FINISHED : CT_STAGE_ENTERED;
    if (endpoint->flags & CT_EVENT_NOT_STARTED)
        return CT_STAGE_QUEUED;
    if (endpoint->flags & CT_EVENT_CUT_SHORT)
        return endpoint->flags & CT_EVENT_UNTIMED ? CT_STAGE_LAUNCHED : CT_STAGE_STARTED;
    return endpoint->flags & (CT_EVENT_UNTIMED | CT_EVENT_MAY_END_LATER) ? CT_STAGE_ENQUEUED : CT_STAGE_FINISHED;
}

struct ct_hang_place ct_hang_place_of(const struct ct_endpoint *endpoint)
{
    const struct ct_process *process = endpoint->location->process;
    bool on_stream = endpoint->operation.flags & CT_FLAG_ON_STREAM;
    return (struct ct_hang_place){.kind = on_stream ? CT_PLACE_STREAM : CT_PLACE_CALL,
                                  .process = process,
                                  .thread = on_stream ? NULL : endpoint->location,
                                  .function = endpoint->operation.function,
                                  .site = endpoint->operation.site,
                                  .since = endpoint->begin,
                                  .duration = process->end > endpoint->begin ? process->end - endpoint->begin : 0,
                                  .operation = endpoint->operation,
                                  .stage = ct_hang_stage_of(endpoint)};
}

struct ct_open *ct_hang_new_open(const struct ct_endpoint *endpoint)
{
    struct ct_open *open = ct_memory_allocate(1, sizeof *open);
    /* The branches of a graph may run side by side, so all replays count as one batch. */
    *open = (struct ct_open){.place = ct_hang_place_of(endpoint),
                             .batch = endpoint->flags & CT_EVENT_REPLAYED ? 0 : endpoint->wait_id,
                             .call = endpoint->wait_id,
                             .from = endpoint->location};
    return open;
}

struct ct_open *ct_hang_add_open(struct ct_hang_state *state, const struct ct_endpoint *endpoint)
{
    struct ct_open *open = ct_hang_new_open(endpoint);
    if (open->place.stage == CT_STAGE_ENQUEUED && !(endpoint->flags & CT_EVENT_UNTIMED))
        open->place.stage = CT_STAGE_STARTED;
    arrput(ct_hang_end_of(state, endpoint->location->process)->opens, open);
    return open;
}

/* Of an operation that is only known to be enqueued, a receive is open until its send has started. A send whose request
 * was freed holds nobody up once it has its receive. */
static bool may_be_open(const struct ct_endpoint *endpoint, const struct ct_endpoint *other)
{
    enum ct_hang_stage stage = endpoint != NULL ? ct_hang_stage_of(endpoint) : CT_STAGE_FINISHED;
    if (stage == CT_STAGE_FINISHED || (endpoint->operation.phase == CT_PHASE_RELEASE && other != NULL))
        return false;
    const struct ct_operation *operation = &endpoint->operation;
    return stage != CT_STAGE_ENQUEUED ||
           ((other == NULL || ct_hang_stage_of(other) == CT_STAGE_QUEUED) && operation->op == CT_OP_RECV &&
            operation->bytes > 0 && ct_operation_peer_rank(operation) >= 0 &&
            ct_rule_is_whole(ct_operation_peer(operation)->process, operation->comm->library));
}

static bool may_be_stray(const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    return send != NULL && receive == NULL && !(send->operation.flags & CT_FLAG_ON_STREAM) &&
           ct_operation_peer_rank(&send->operation) >= 0 &&
           ct_rule_is_whole(ct_operation_peer(&send->operation)->process, send->operation.comm->library);
}

bool ct_hang_message_matters(const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    return may_be_open(send, receive) || may_be_open(receive, send) || may_be_stray(send, receive) ||
           (send != NULL && receive != NULL && ct_message_is_disputed(send, receive));
}

static bool has_whole_ends(const struct ct_hang_state *state, const struct ct_endpoint *endpoint)
{
    const struct ct_operation *operation = &endpoint->operation;
    return ct_hang_is_whole(state, ct_operation_peer(operation)->process, operation->comm->library) &&
           ct_hang_is_whole(state, endpoint->location->process, operation->comm->library);
}

static struct ct_open *keep_if_open(struct ct_hang_state *state, const struct ct_endpoint *endpoint,
                                    const struct ct_endpoint *other)
{
    if (!may_be_open(endpoint, other) ||
        (ct_hang_stage_of(endpoint) == CT_STAGE_ENQUEUED && !has_whole_ends(state, endpoint)))
        return NULL;
    struct ct_open *open = ct_hang_add_open(state, endpoint);
    open->is_paired = other != NULL;
    open->paired_bytes = other != NULL ? other->operation.bytes : 0;
    return open;
}

void ct_hang_take_message(struct ct_hang_state *state, const struct ct_endpoint *send,
                          const struct ct_endpoint *receive)
{
    if (send != NULL && receive != NULL && ct_message_is_disputed(send, receive) && has_whole_ends(state, send))
        ct_hang_compare_message(state, send, receive);
    if (may_be_stray(send, receive) && has_whole_ends(state, send))
        arrput(ct_hang_end_of(state, ct_operation_peer(&send->operation)->process)->strays, ct_hang_place_of(send));
    struct ct_open *sender = keep_if_open(state, send, receive);
    struct ct_open *receiver = keep_if_open(state, receive, send);
    if (sender != NULL && receiver != NULL) {
        sender->partner = receiver;
        receiver->partner = sender;
    }
}

bool ct_hang_could_match(const struct ct_operation *send, const struct ct_operation *receive)
{
    return send->comm == receive->comm && send->peer == receive->self &&
           (receive->peer == CT_PEER_ANY || receive->peer == send->self) &&
           (receive->tag == CT_TAG_ANY || receive->tag == send->tag);
}

/* Wildcards and probes are not paired until they end, so what they could take is looked for here. */
bool ct_hang_has_counterpart(const struct ct_hang_state *state, const struct ct_operation *operation)
{
    int32_t receiver = operation->op == CT_OP_SEND ? operation->peer : operation->self;
    if ((uint32_t)receiver >= operation->comm->size || operation->comm->members[receiver].process == NULL)
        return false;
    const struct ct_process_end *end = ct_hang_end_of(state, operation->comm->members[receiver].process);
    if (operation->op != CT_OP_SEND) {
        for (size_t i = 0; i < arrlenu(end->strays); i++) {
            if (ct_hang_could_match(&end->strays[i].operation, operation))
                return true;
        }
        return false;
    }
    for (size_t i = 0; i < arrlenu(end->opens); i++) {
        const struct ct_open *open = end->opens[i];
        if (!open->is_paired && open->place.operation.op == CT_OP_RECV &&
            ct_hang_could_match(operation, &open->place.operation))
            return true;
    }
    return false;
}

static int compare_opens(const void *left, const void *right)
{
    const struct ct_open *a = *(struct ct_open *const *)left, *b = *(struct ct_open *const *)right;
    return ct_array_order((int64_t)a->place.operation.id, (int64_t)b->place.operation.id);
}

struct ct_open *ct_hang_find_open(const struct ct_process_end *end, uint64_t id)
{
    const struct ct_open *wanted = &(struct ct_open){.place.operation.id = id};
    struct ct_open **found =
        end->opens != NULL ? bsearch(&wanted, end->opens, arrlenu(end->opens), sizeof(void *), compare_opens) : NULL;
    return found != NULL ? *found : NULL;
}

static bool share_a_stream(const struct ct_open *a, const struct ct_open *b)
{
    uint64_t stream = a->place.operation.stream;
    if (stream != b->place.operation.stream)
        return false;
    return stream > PER_THREAD_STREAM ||
           (stream == PER_THREAD_STREAM ? a->from == b->from : a->from->device == b->from->device);
}

static bool is_in_open_call(const struct ct_process_end *end, const struct ct_open *open)
{
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        if (end->threads[i].place.kind == CT_PLACE_CALL && end->threads[i].call == open->call)
            return true;
    }
    return false;
}

/* `heads` has the first open operation of each stream so far. */
static void settle_on_stream(const struct ct_process_end *end, struct ct_open *open, struct ct_open ***heads)
{
    struct ct_hang_place *place = &open->place;
    size_t i = 0;
    open->is_behind = *heads != NULL && place->stage != CT_STAGE_STARTED && (*heads)[0]->batch != open->batch;
    while (i < arrlenu(*heads) && !share_a_stream((*heads)[i], open))
        i++;
    if (i == arrlenu(*heads))
        arrput(*heads, open);
    else if ((*heads)[i]->batch != open->batch && place->stage != CT_STAGE_STARTED)
        open->head = (*heads)[i];

    if (open->head != NULL)
        place->stage = CT_STAGE_QUEUED;
    else if (place->stage != CT_STAGE_STARTED && is_in_open_call(end, open))
        place->stage = CT_STAGE_ENTERED;
    /* The host runs ahead of the GPU, so the time before the last kernel's end was no wait. */
    if (place->stage != CT_STAGE_STARTED && end->gpu_active > place->since && end->gpu_active <= place->process->end) {
        place->since = end->gpu_active;
        place->duration = place->process->end - place->since;
    }
}

void ct_hang_settle_opens(struct ct_hang_state *state)
{
    for (size_t i = 0; i < state->info->process_count; i++) {
        struct ct_process_end *end = &state->processes[i];
        struct ct_open **heads = NULL;
        ct_array_sort(end->opens, sizeof(void *), compare_opens);
        for (size_t j = 0; j < arrlenu(end->opens); j++) {
            struct ct_open *open = end->opens[j];
            if (open->place.kind == CT_PLACE_STREAM && open->place.stage != CT_STAGE_ABORTED)
                settle_on_stream(end, open, &heads);
            if (open->instance != NULL)
                open->instance->shown.stages[open->place.operation.self] = open->place.stage;
        }
        arrfree(heads);
        ct_hang_compare_wildcards(state, end);
    }
}
