/* A non-blocking operation is posted to the matcher when it begins, since that fixes its place in line. If it ends in
 * the same turn, as most do, it still lies in its box and is completed there. Otherwise an update follows it. */
#include "lib/match/turn.h"

#include <sys/param.h>

#include "lib/match/edges.h"

/* A turn goes on past its quota while requests are open, for they would cost memory in the resolver and in the matcher
 * both. It stops after a few further events for each request, and so many in all. */
#define OVERTIME_PER_REQUEST 4
#define MOST_OVERTIME 65536

#define MOST_POSTED (1 << 20)

struct ct_posted {
    uint64_t turn;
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

CT_INLINE void note_posted(struct ct_turns *turns, uint64_t id, uint32_t box)
{
    turns->first_posted = turns->first_posted != 0 ? turns->first_posted : id;
    if (CT_LIKELY(id - turns->first_posted < MOST_POSTED))
        *CT_ARRAY_AT(turns->posted, id - turns->first_posted) =
            (struct ct_posted){turns->number, box, (uint32_t)arrlenu(turns->boxes[box])};
    turns->open_count++;
}

/* The endpoint that this turn posted under the id, or NULL. */
CT_INLINE struct ct_endpoint *find_posted(const struct ct_turns *turns, uint64_t id)
{
    uint64_t index = id - turns->first_posted;
    if (index >= arrlenu(turns->posted) || turns->posted[index].turn != turns->number)
        return NULL;
    return &turns->boxes[turns->posted[index].box][turns->posted[index].index];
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
    if (phase == CT_PHASE_POST)
        note_posted(turns, operation->id, box);
    if (CT_UNLIKELY(is_orphan))
        turns->lost_rounds |= operation->round != 0;
    turns->collectives += !ct_is_message(operation);
    turns->earliest_posted = MIN(turns->earliest_posted, event->begin);

    struct ct_endpoint *endpoint = arraddnptr(turns->boxes[box], 1);
    ct_endpoint_prefetch(endpoint, true);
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

static void take_batch(struct ct_turns *turns, struct ct_progress *progress, const struct ct_batch *batch)
{
    const struct ct_match_handlers *handlers = turns->handlers;
    if (batch->first == batch->end)
        return;
    if (handlers->batch != NULL)
        handlers->batch(turns->thread->part, batch);
    bool is_selected = batch->is_selected, wants_edges = handlers->edge != NULL;
    bool wants_endings = handlers->transfer != NULL;
    int64_t reached = progress->reached;
    for (const struct ct_event *event = batch->first; event != batch->end; event++) {
        reached = MAX(reached, event->end);
        if (CT_UNLIKELY(event->flags & CT_EVENT_GAP))
            progress->gap_end = event->end;
        if (wants_edges) {
            ct_edges_of_event(event, is_selected, &turns->thread->edges);
            if (event->kind == CT_EVENT_CALL)
                follow_call(turns, progress, event, is_selected);
        }
        if (wants_endings)
            count_endings(turns, event);
        for (uint32_t i = 0, count = event->operation_count; i < count; i++)
            take_operation(turns, progress, event, is_selected, &event->operations[i]);
    }
    progress->reached = reached;
    progress->selected += is_selected ? (uint64_t)(batch->end - batch->first) : 0;
}

/* Returns how many events it took. A sample always comes last in the room. It takes no part in the matching, and so
 * does not count. */
static size_t take_events(struct ct_turns *turns, struct ct_progress *progress, size_t most)
{
    const struct ct_match_handlers *handlers = turns->handlers;
    const struct ct_event *events = turns->room.events;
    size_t count = most > 0 ? ct_resolver_read(progress->resolver, &turns->room, most) : 0;
    progress->is_done = count == 0;
    bool has_sample = count > 0 && events[count - 1].kind == CT_EVENT_SAMPLE;
    count -= has_sample;

    struct ct_batch batch = {progress->process, true, events, handlers->event != NULL ? events : events + count};
    for (; batch.end != events + count; batch.end++) {
        if (handlers->event(turns->thread->part, batch.end) != batch.is_selected) {
            take_batch(turns, progress, &batch);
            batch = (struct ct_batch){batch.process, !batch.is_selected, batch.end, batch.end};
        }
    }
    take_batch(turns, progress, &batch);
    if (has_sample)
        handlers->sample(turns->thread->part, &events[count]);
    return count;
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
    if (turns->parks) {
        progress->parked = ct_resolver_park(progress->resolver);
        progress->resolver = NULL;
    }
}

static struct ct_resolver *open_resolver(const struct ct_turns *turns, const struct ct_process *process)
{
    struct ct_resolver *resolver = ct_resolver_open(turns->post->trace, process);
    if (turns->handlers->sample != NULL)
        ct_resolver_add_samples(resolver);
    return resolver;
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
    return limit > used ? limit - used : 0;
}

size_t ct_turn_take(struct ct_turns *turns, struct ct_progress *progress, struct ct_quota quota)
{
    if (progress->resolver == NULL)
        progress->resolver =
            progress->parked != NULL ? ct_resolver_wake(progress->parked) : open_resolver(turns, progress->process);
    progress->parked = NULL;
    if (turns->handlers->transfer != NULL)
        ct_resolver_listen(progress->resolver, turns->handlers->transfer, turns->thread->part);
    turns->number++;
    turns->first_posted = 0;
    turns->open_count = turns->collectives = 0;

    uint64_t limit = turns->options->event_limit != 0 ? turns->options->event_limit : UINT64_MAX;
    int64_t begin = progress->reached;
    size_t count = 0, overtime = 0, most_open = 0;
    while (!progress->is_done) {
        size_t most = MIN(left_of(quota.events, count), left_of(quota.collectives, turns->collectives));
        most_open = MAX(most_open, turns->open_count);
        if (most == 0 && (turns->open_count == 0 || overtime++ >= MIN(OVERTIME_PER_REQUEST * most_open, MOST_OVERTIME)))
            break;
        count += take_events(turns, progress, MIN(MAX(most, 1), left_of(limit, progress->selected)));
    }
    progress->stride = progress->reached - begin;
    end_turn(turns, progress);
    return count;
}

void ct_turns_free(struct ct_turns *turns)
{
    arrfree(turns->posted);
}
