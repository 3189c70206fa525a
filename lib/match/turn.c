/* A non-blocking operation is posted to the matcher when it begins, since that fixes its place in line. If it ends in
 * the same turn, as most do, it still lies in its box and is completed there. Otherwise an update follows it. */
#include "lib/match/turn.h"

#include <sys/param.h>

#include "lib/match/edges.h"

/* A turn goes on past its quota while requests are open, for they would cost memory in the resolver and in the matcher
 * both. It stops after a few further events for each request, and so many in all. */
#define OVERTIME_PER_REQUEST 4
#define MOST_OVERTIME 65536

struct ct_posted {
    uint64_t id;
    uint32_t box, index;
};

/* Operations that pair by number can tell from the number alone that a partner was dropped. The starts of persistent
 * ones are not counted when they are dropped, so those cannot be paired once any member has dropped anything. */
static bool has_lost_partner(const struct ct_trace *trace, const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    if (comm == NULL || operation->sequence == 0)
        return false;
    if (operation->round != 0) {
        for (uint32_t i = 0; i < comm->size; i++)
            if (comm->members[i].process != NULL && comm->members[i].process->kept_from != 0)
                return true;
        return false;
    }
    if (ct_is_message(operation))
        return operation->peer >= 0 && ct_series_number(operation) <= ct_dropped_count_of_peer(trace, operation);
    return ct_series_number(operation) <=
           trace->comm_states[comm->index].most_dropped[operation->sequence >= CT_FIRST_REPLAY];
}

CT_INLINE void count_endings(struct ct_turns *turns, const struct ct_event *event)
{
    uint32_t count = 0;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < event->operation_count; i++) {
        bool ends = event->operations[i].phase == CT_PHASE_WHOLE || event->operations[i].phase == CT_PHASE_COMPLETE;
        count += ends;
        bytes += ends ? event->operations[i].bytes : 0;
    }
    turns->ended_count = (uint8_t)MIN(count, UINT8_MAX);
    turns->ended_bytes = (float)(int64_t)(bytes & INT64_MAX);
}

/* Sets all that comes from the call or kernel. */
CT_INLINE void place_in(const struct ct_turns *turns, const struct ct_event *event, bool is_selected, bool ended,
                        struct ct_endpoint *endpoint)
{
    bool is_gpu = event->kind == CT_EVENT_GPU;
    endpoint->location = event->location;
    endpoint->id = ct_location_id(event->location);
    endpoint->wait_begin = event->begin;
    endpoint->end = ended ? event->end : event->begin;
    endpoint->wait_region = event->region;
    endpoint->range = is_gpu ? event->cause.range : event->range;
    endpoint->wait_id = is_gpu ? event->cause.call : event->id;
    endpoint->wait_site = is_gpu ? event->cause.site : event->site;
    endpoint->flags = event->flags;
    endpoint->wait_bytes = turns->ended_bytes;
    endpoint->wait_count = turns->ended_count;
    endpoint->ended = ended;
    endpoint->is_selected = is_selected;
}

/* The endpoint that this turn posted under the id, or NULL. Ids rise, and the newest are the likeliest. */
CT_INLINE struct ct_endpoint *find_posted(const struct ct_turns *turns, uint64_t id)
{
    size_t high = arrlenu(turns->posted), low = high > 4 && turns->posted[high - 4].id <= id ? high - 4 : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct ct_posted *posted = &turns->posted[middle];
        if (posted->id == id)
            return &turns->boxes[posted->box][posted->index];
        *(posted->id < id ? &low : &high) = middle + (posted->id < id);
    }
    return NULL;
}

CT_INLINE void take_watch(struct ct_turns *turns, struct ct_progress *progress, struct ct_endpoint *endpoint)
{
    endpoint->watch = ct_watches_take(&progress->watches, endpoint->operation.id);
    if (CT_UNLIKELY(endpoint->operation.posted < progress->watches.absence.begin))
        ct_watches_add_absence(&progress->watches, endpoint);
    if (CT_UNLIKELY(endpoint->watch != NULL))
        turns->earliest_posted = MIN(turns->earliest_posted, endpoint->watch->begin);
}

CT_INLINE void post(struct ct_turns *turns, struct ct_progress *progress, const struct ct_event *event,
                    bool is_selected, const struct ct_operation *operation)
{
    const struct ct_trace *trace = turns->post->trace;
    bool is_orphan = CT_UNLIKELY(trace->has_dropped) && has_lost_partner(trace, operation);
    uint32_t box = ct_post_box(turns->post, progress->process->index, operation, is_orphan);
    enum ct_phase phase = operation->phase;
    if (phase == CT_PHASE_POST) {
        arrput(turns->posted, ((struct ct_posted){operation->id, box, (uint32_t)arrlenu(turns->boxes[box])}));
        turns->open_count++;
    }
    turns->lost_rounds |= is_orphan && operation->round != 0;
    turns->collectives += !ct_is_message(operation);
    turns->earliest_posted = MIN(turns->earliest_posted, event->begin);

    struct ct_endpoint *endpoint = arraddnptr(turns->boxes[box], 1);
    endpoint->operation = *operation;
    endpoint->operation.blas = NULL;
    endpoint->begin = event->begin;
    endpoint->gap_end = progress->gap_end;
    endpoint->is_final = phase != CT_PHASE_POST;
    endpoint->is_update = phase != CT_PHASE_POST && phase != CT_PHASE_WHOLE;
    endpoint->is_orphan = is_orphan;
    bool is_whole = phase == CT_PHASE_WHOLE && !(event->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_NOT_STARTED));
    place_in(turns, event, is_selected, is_whole || phase == CT_PHASE_COMPLETE, endpoint);
    endpoint->watch = NULL;
    if (endpoint->is_final)
        take_watch(turns, progress, endpoint);
}

/* MPI_Finalize is recorded without an operation, but ranks wait for each other in it as in a last collective. */
static void post_finalize(struct ct_turns *turns, struct ct_progress *progress, const struct ct_event *call,
                          bool is_selected)
{
    const struct ct_binding *objects = turns->post->trace->recordings[progress->process->index].objects;
    for (const struct ct_binding *world = objects; world != objects + arrlen(objects); world++) {
        if (world->comm == NULL || world->library != CT_LIBRARY_MPI || !(world->flags & CT_OBJECT_WORLD))
            continue;
        post(turns, progress, call, is_selected,
             &(struct ct_operation){CT_OP_FINALIZE, .function = call->region, .comm = world->comm, .self = world->self,
                                    .peer = CT_PEER_NONE, .sequence = CT_FIRST_REPLAY - 1});
        return;
    }
}

CT_INLINE void take_operation(struct ct_turns *turns, struct ct_progress *progress, const struct ct_event *event,
                              bool is_selected, const struct ct_operation *operation)
{
    enum ct_phase phase = operation->phase;
    if (phase == CT_PHASE_AWAIT || phase == CT_PHASE_ENQUEUE)
        return;
    if (!ct_is_message(operation) && (operation->sequence == 0 || operation->comm == NULL)) {
        free(ct_watches_take(&progress->watches, operation->id));
        return;
    }
    struct ct_endpoint *endpoint =
        phase != CT_PHASE_WHOLE && phase != CT_PHASE_POST ? find_posted(turns, operation->id) : NULL;
    turns->open_count -= endpoint != NULL && turns->open_count > 0;
    if (endpoint == NULL || phase != CT_PHASE_COMPLETE || endpoint->is_final) {
        post(turns, progress, event, is_selected, operation);
        return;
    }
    endpoint->operation.phase = phase;
    endpoint->operation.peer = operation->peer;
    endpoint->operation.tag = operation->tag;
    endpoint->operation.bytes = operation->bytes;
    endpoint->is_final = true;
    place_in(turns, event, is_selected, true, endpoint);
    take_watch(turns, progress, endpoint);
}

CT_INLINE void follow_call(struct ct_turns *turns, struct ct_progress *progress, const struct ct_event *call,
                           bool is_selected)
{
    ct_watches_read(&progress->watches, call, is_selected);
    if (CT_UNLIKELY(call->region->traits & CT_TRAIT_ENDS_WORLD) && !(call->flags & CT_EVENT_INTERRUPTED))
        post_finalize(turns, progress, call, is_selected);
    if (CT_UNLIKELY(progress->signer == NULL && ct_signer_is_needed(call)))
        progress->signer = ct_memory_allocate(1, sizeof *progress->signer);
    if (CT_UNLIKELY(progress->signer != NULL) && call->region->library == CT_LIBRARY_MPI)
        ct_signer_read(progress->signer, &progress->watches, call, is_selected, &turns->thread->edges);
}

CT_INLINE void take_event(struct ct_turns *turns, struct ct_progress *progress, const struct ct_event *event)
{
    const struct ct_match_handlers *handlers = turns->handlers;
    bool is_selected = handlers->event == NULL || handlers->event(turns->thread->part, event);
    progress->selected += is_selected;
    progress->reached = MAX(progress->reached, event->end);
    if (CT_UNLIKELY(event->flags & CT_EVENT_GAP))
        progress->gap_end = event->end;
    if (handlers->edge != NULL) {
        ct_edges_of_event(event, is_selected, &turns->thread->edges);
        if (event->kind == CT_EVENT_CALL)
            follow_call(turns, progress, event, is_selected);
    }
    if (handlers->transfer != NULL)
        count_endings(turns, event);
    for (uint32_t i = 0; i < event->operation_count; i++)
        take_operation(turns, progress, event, is_selected, &event->operations[i]);
}

static void end_turn(const struct ct_turns *turns, struct ct_progress *progress)
{
    if (progress->is_done) {
        ct_resolver_close(progress->resolver);
        ct_watches_free(&progress->watches);
        ct_signer_free(progress->signer);
        progress->resolver = NULL;
        return;
    }
    progress->earliest = ct_resolver_earliest(progress->resolver);
    if (progress->watches.probe != NULL)
        progress->earliest = MIN(progress->earliest, progress->watches.probe->begin);
    if (progress->signer != NULL && progress->signer->spin.reason != 0)
        progress->earliest = MIN(progress->earliest, progress->signer->spin.end);
    if (turns->parks)
        ct_resolver_park(progress->resolver);
}

static struct ct_resolver *open_resolver(const struct ct_turns *turns, const struct ct_process *process)
{
    struct ct_resolver *resolver = ct_resolver_open(turns->post->trace, process);
    if (turns->handlers->sample != NULL)
        ct_resolver_add_samples(resolver);
    return resolver;
}

/* Samples take no part in the matching, and so none of a turn's quota. */
CT_INLINE const struct ct_event *next_event(const struct ct_turns *turns, struct ct_resolver *resolver)
{
    const struct ct_event *event;
    while ((event = ct_resolver_next(resolver)) != NULL && CT_UNLIKELY(event->kind == CT_EVENT_SAMPLE))
        turns->handlers->sample(turns->thread->part, event);
    return event;
}

size_t ct_turn_take(struct ct_turns *turns, struct ct_progress *progress, struct ct_quota quota)
{
    if (progress->resolver == NULL)
        progress->resolver = open_resolver(turns, progress->process);
    else if (turns->parks)
        ct_resolver_wake(progress->resolver);
    if (turns->handlers->transfer != NULL)
        ct_resolver_listen(progress->resolver, turns->handlers->transfer, turns->thread->part);
    ct_array_clear(turns->posted);
    turns->open_count = turns->collectives = 0;

    uint64_t limit = turns->options->event_limit != 0 ? turns->options->event_limit : UINT64_MAX;
    int64_t begin = progress->reached;
    size_t count = 0, overtime = 0, most_open = 0;
    for (;; count++) {
        most_open = MAX(most_open, turns->open_count);
        if ((count >= quota.events || turns->collectives >= quota.collectives) &&
            (turns->open_count == 0 || overtime++ >= MIN(OVERTIME_PER_REQUEST * most_open, MOST_OVERTIME)))
            break;
        const struct ct_event *event = progress->selected < limit ? next_event(turns, progress->resolver) : NULL;
        progress->is_done = event == NULL;
        if (event == NULL)
            break;
        take_event(turns, progress, event);
    }
    progress->stride = progress->reached - begin;
    end_turn(turns, progress);
    return count;
}

void ct_turns_free(struct ct_turns *turns)
{
    arrfree(turns->posted);
}
