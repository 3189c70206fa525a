/* Joins the members of each collective by its communicator and sequence number. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/match/matcher.h"
#include "lib/model/rules.h"

struct ct_instance {
    struct ct_instance *older, *newer; /* on its communicator */
    const struct ct_comm *comm;
    struct ct_key key;
    uint32_t missing; /* members that are still being read, and have not ended it */
    bool is_doubtful, is_unplaced;
    struct ct_endpoint members[];
};

/* Whether the members can have been in one collective. */
static bool is_plausible(const struct ct_instance *instance)
{
    const struct ct_endpoint *last_in = NULL, *first_out = NULL;
    for (const struct ct_endpoint *endpoint = instance->members; endpoint < instance->members + instance->comm->size;
         endpoint++) {
        if (endpoint->location == NULL)
            continue;
        if (last_in != NULL && endpoint->operation.op != last_in->operation.op)
            return false;
        if (last_in == NULL || endpoint->begin > last_in->begin)
            last_in = endpoint;
        if (endpoint->ended && ct_rule_need(&endpoint->operation) == CT_NEED_EVERYONE &&
            (first_out == NULL || endpoint->end < first_out->end))
            first_out = endpoint;
    }
    return first_out == NULL || !ct_endpoint_precedes(first_out, last_in);
}

static void deliver(struct ct_matcher *matcher, struct ct_instance *instance)
{
    const struct ct_comm *comm = instance->comm;
    bool is_doubtful = instance->is_doubtful && !instance->is_unplaced;
    bool is_refused = is_doubtful && !is_plausible(instance);
    bool counts_as_doubtful = is_doubtful && !is_refused;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (instance->members[i].location == NULL)
            continue;
        struct ct_match_process *process = &matcher->processes[comm->members[i].process->index];
        process->waiting--;
        process->refused += is_refused;
        process->doubtful += counts_as_doubtful;
        counts_as_doubtful = false;
        if (instance->is_unplaced)
            ct_matcher_orphan(matcher, &instance->members[i]);
    }
    if (!is_refused && !instance->is_unplaced)
        matcher->handlers.collective(matcher->handlers.context, comm, instance->members);

    struct ct_match_comm *state = &matcher->comms[comm->index];
    *(instance->older != NULL ? &instance->older->newer : &state->oldest) = instance->newer;
    *(instance->newer != NULL ? &instance->newer->older : &state->newest) = instance->older;
    ct_map_take(&matcher->instances, instance->key);
    matcher->waiting -= comm->size;
    free(instance);
}

static struct ct_instance *add_instance(struct ct_matcher *matcher, const struct ct_comm *comm, struct ct_key key)
{
    struct ct_match_comm *state = &matcher->comms[comm->index];
    struct ct_instance *instance = ct_memory_allocate(1, sizeof(*instance) + comm->size * sizeof(struct ct_endpoint));
    *instance = (struct ct_instance){.older = state->newest, .comm = comm, .key = key, .missing = state->reading};
    *(state->newest != NULL ? &state->newest->newer : &state->oldest) = instance;
    state->newest = instance;
    *ct_map_place(&matcher->instances, key) = instance;
    matcher->waiting += comm->size;
    return instance;
}

void ct_collectives_take(struct ct_matcher *matcher, struct ct_match_process *process, const struct ct_event *event,
                         const struct ct_operation *operation)
{
    struct ct_key key = {ct_word_pair(operation->comm->index, operation->round), operation->sequence};
    struct ct_instance *instance = ct_map_get(&matcher->instances, key);
    bool begins = operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_POST;
    if (instance == NULL && !begins)
        return;
    if (instance == NULL)
        instance = add_instance(matcher, operation->comm, key);

    struct ct_endpoint *endpoint = &instance->members[operation->self];
    if (begins != (endpoint->location == NULL) || endpoint->ended)
        return;
    if (begins) {
        ct_endpoint_begin(event, operation, endpoint);
        endpoint->operation.is_doubtful |= matcher->gave_up;
        instance->is_doubtful |= endpoint->operation.is_doubtful;
        matcher->has_doubt |= endpoint->operation.is_doubtful;
        instance->is_unplaced |= ct_dropped_hides_place(matcher->trace, event->location, operation);
        process->waiting++;
    } else {
        ct_endpoint_end(event, operation, endpoint);
    }
    if (endpoint->ended && --instance->missing == 0)
        deliver(matcher, instance);
}

void ct_collectives_finish(struct ct_matcher *matcher, const struct ct_recording *recording)
{
    /* A process may define one place several times. */
    struct ct_map seen = {0};
    for (ptrdiff_t i = 0; i < arrlen(recording->objects); i++) {
        struct ct_binding *object = &recording->objects[i];
        if (object->comm == NULL)
            continue;
        void **place = ct_map_place(&seen, (struct ct_key){object->comm->index, (uint64_t)object->self});
        if (*place != NULL)
            continue;
        *place = object;
        struct ct_match_comm *state = &matcher->comms[object->comm->index];
        state->reading--;
        for (struct ct_instance *instance = state->oldest, *newer; instance != NULL; instance = newer) {
            newer = instance->newer;
            if (!instance->members[object->self].ended && --instance->missing == 0)
                deliver(matcher, instance);
        }
    }
    ct_map_free(&seen);
}

void ct_collectives_flush(struct ct_matcher *matcher)
{
    for (size_t i = 0; i < matcher->trace->info.comm_count; i++)
        for (struct ct_instance *instance = matcher->comms[i].oldest, *newer; instance != NULL; instance = newer) {
            newer = instance->newer;
            deliver(matcher, instance);
        }
}
