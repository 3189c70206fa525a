/* Joins the members of each collective by its communicator and sequence number. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/trace/matcher.h"
#include "lib/trace/operation.h"

struct ct_gathering {
    struct ct_gathering *older, *newer; /* on its communicator */
    const struct ct_comm *comm;
    struct ct_key key;
    uint32_t missing; /* members that are still being read, and have not ended it */
    bool is_doubtful, is_unplaced;
    struct ct_side members[];
};

/* Whether the members can have been in one collective. */
static bool is_plausible(const struct ct_gathering *gathering)
{
    const struct ct_side *last_in = NULL, *first_out = NULL;
    for (const struct ct_side *side = gathering->members; side < gathering->members + gathering->comm->size; side++) {
        if (side->location == NULL)
            continue;
        if (last_in != NULL && side->operation.op != last_in->operation.op)
            return false;
        if (last_in == NULL || side->begin > last_in->begin)
            last_in = side;
        if (side->ended && ct_operation_synchronizes(&side->operation) &&
            (first_out == NULL || side->end < first_out->end))
            first_out = side;
    }
    return first_out == NULL || !ct_side_precedes(first_out, last_in);
}

static void deliver(struct ct_matcher *matcher, struct ct_gathering *gathering)
{
    const struct ct_comm *comm = gathering->comm;
    bool is_doubtful = gathering->is_doubtful && !gathering->is_unplaced;
    bool is_refused = is_doubtful && !is_plausible(gathering);
    bool counts_as_doubtful = is_doubtful && !is_refused;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (gathering->members[i].location == NULL)
            continue;
        struct ct_match_process *process = &matcher->processes[comm->members[i].process->index];
        process->waiting--;
        process->refused += is_refused;
        process->doubtful += counts_as_doubtful;
        counts_as_doubtful = false;
        if (gathering->is_unplaced)
            ct_matcher_orphan(matcher, &gathering->members[i]);
    }
    if (!is_refused && !gathering->is_unplaced)
        matcher->handlers.collective(matcher->handlers.context, comm, gathering->members);

    struct ct_match_comm *state = &matcher->comms[comm->index];
    *(gathering->older != NULL ? &gathering->older->newer : &state->oldest) = gathering->newer;
    *(gathering->newer != NULL ? &gathering->newer->older : &state->newest) = gathering->older;
    ct_table_take(&matcher->gatherings, gathering->key);
    matcher->waiting -= comm->size;
    free(gathering);
}

static struct ct_gathering *add_gathering(struct ct_matcher *matcher, const struct ct_comm *comm, struct ct_key key)
{
    struct ct_match_comm *state = &matcher->comms[comm->index];
    struct ct_gathering *gathering = ct_memory_allocate(1, sizeof(*gathering) + comm->size * sizeof(struct ct_side));
    *gathering = (struct ct_gathering){.older = state->newest, .comm = comm, .key = key, .missing = state->reading};
    *(state->newest != NULL ? &state->newest->newer : &state->oldest) = gathering;
    state->newest = gathering;
    *ct_table_place(&matcher->gatherings, key) = gathering;
    matcher->waiting += comm->size;
    return gathering;
}

void ct_collectives_take(struct ct_matcher *matcher, struct ct_match_process *process, const struct ct_event *event,
                         const struct ct_operation *operation)
{
    struct ct_key key = {ct_word_pair(operation->comm->index, operation->round), operation->sequence};
    struct ct_gathering *gathering = ct_table_get(&matcher->gatherings, key);
    bool begins = operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_POST;
    if (gathering == NULL && !begins)
        return;
    if (gathering == NULL)
        gathering = add_gathering(matcher, operation->comm, key);

    struct ct_side *side = &gathering->members[operation->self];
    if (begins != (side->location == NULL) || side->ended)
        return;
    if (begins) {
        ct_side_begin(event, operation, side);
        side->operation.is_doubtful |= matcher->gave_up;
        gathering->is_doubtful |= side->operation.is_doubtful;
        matcher->has_doubt |= side->operation.is_doubtful;
        gathering->is_unplaced |= ct_dropped_hides_place(matcher->trace, event->location, operation);
        process->waiting++;
    } else {
        ct_side_end(event, operation, side);
    }
    if (side->ended && --gathering->missing == 0)
        deliver(matcher, gathering);
}

void ct_collectives_finish(struct ct_matcher *matcher, const struct ct_source *source)
{
    /* A process may define one place several times. */
    struct ct_table seen = {0};
    for (ptrdiff_t i = 0; i < arrlen(source->objects); i++) {
        struct ct_object *object = &source->objects[i];
        if (object->comm == NULL)
            continue;
        void **place = ct_table_place(&seen, (struct ct_key){object->comm->index, (uint64_t)object->self});
        if (*place != NULL)
            continue;
        *place = object;
        struct ct_match_comm *state = &matcher->comms[object->comm->index];
        state->reading--;
        for (struct ct_gathering *gathering = state->oldest, *newer; gathering != NULL; gathering = newer) {
            newer = gathering->newer;
            if (!gathering->members[object->self].ended && --gathering->missing == 0)
                deliver(matcher, gathering);
        }
    }
    ct_table_free(&seen);
}

void ct_collectives_flush(struct ct_matcher *matcher)
{
    for (size_t i = 0; i < matcher->trace->info.comm_count; i++)
        for (struct ct_gathering *gathering = matcher->comms[i].oldest, *newer; gathering != NULL; gathering = newer) {
            newer = gathering->newer;
            deliver(matcher, gathering);
        }
}
