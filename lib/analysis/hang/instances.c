/* Keeps the collectives that some member had not finished, with how far each member got. */
#include "lib/analysis/hang/state.h"
#include "lib/match/agreement.h"

const struct ct_hang_place *ct_hang_departure(const struct ct_hang_state *state, const struct ct_comm *comm,
                                              uint32_t member)
{
    const struct ct_membership *members = state->comms[comm->index].members;
    return member < arrlenu(members) ? members[member].left : NULL;
}

static struct ct_hang_instance *new_instance(const struct ct_comm *comm, const struct ct_hang_place *example)
{
    struct ct_hang_instance *instance = ct_memory_allocate(1, sizeof *instance);
    *instance = (struct ct_hang_instance){
        .shown = {comm, example->operation.function != NULL ? example->operation.function : example->function,
                  example->operation.sequence,
                  .stages = ct_array_reach(NULL, sizeof(enum ct_hang_stage), comm->size - 1)},
        .opens = ct_array_reach(NULL, sizeof(void *), comm->size - 1),
        .example = *example};
    return instance;
}

void ct_hang_instance_free(struct ct_hang_instance *instance)
{
    if (instance == NULL)
        return;
    arrfree(instance->shown.stages);
    arrfree(instance->opens);
    free(instance);
}

bool ct_hang_is_surely_open(const struct ct_endpoint *endpoint)
{
    return endpoint->operation.flags & CT_FLAG_ON_STREAM ? endpoint->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_NOT_STARTED)
                                                         : !endpoint->ended || (endpoint->flags & CT_EVENT_CUT_SHORT);
}

/* A rank without GPU times may replay a graph unseen. */
static bool is_surely_absent(const struct ct_hang_state *state, const struct ct_comm *comm, uint32_t member,
                             uint64_t sequence)
{
    const struct ct_process *process = comm->members[member].process;
    return ct_hang_is_whole(state, process, comm->library) && (sequence < CT_FIRST_REPLAY || process->has_gpu_times);
}

static void add_member(struct ct_hang_state *state, struct ct_hang_instance *instance,
                       const struct ct_endpoint *endpoint, uint32_t member, bool is_lacking)
{
    const struct ct_hang_place *left = ct_hang_departure(state, instance->shown.comm, member);
    bool cannot_end = is_lacking && ct_rule_need(&endpoint->operation) == CT_NEED_EVERYONE;
    bool was_aborted = cannot_end && left != NULL && (left->function->traits & CT_TRAIT_ABANDONS_WORK);
    enum ct_hang_stage stage = instance->shown.stages[member] = ct_hang_place_of(endpoint).stage;
    if (!ct_hang_is_surely_open(endpoint) && !was_aborted && !(cannot_end && stage == CT_STAGE_ENQUEUED))
        return;
    struct ct_open *open = instance->opens[member] = ct_hang_add_open(state, endpoint);
    open->instance = instance;
    open->place.operation.self = (int32_t)member;
    if (was_aborted) {
        open->place.stage = CT_STAGE_ABORTED;
        open->place.duration = left->since > endpoint->begin ? left->since - endpoint->begin : 0;
    }
}

void ct_hang_take_collective(struct ct_hang_state *state, const struct ct_comm *comm,
                             const struct ct_endpoint **members, const struct ct_operation *agreed)
{
    /* A member whose journal has holes may be in another collective. */
    static const struct ct_endpoint unknown;
    for (uint32_t i = 0; i < comm->size; i++)
        members[i] = ct_hang_is_whole(state, comm->members[i].process, comm->library) ? members[i] : &unknown;
    const struct ct_endpoint *example = ct_members_example(comm, members);
    if (example == NULL)
        return;
    ct_hang_compare_collective(state, comm, members, agreed);

    uint64_t sequence = example->operation.sequence;
    bool has_open = false, has_absent = false, has_queued = false;
    for (uint32_t i = 0; i < comm->size; i++) {
        bool takes_part = ct_member_takes_part(members[i], example);
        has_open |= takes_part && ct_hang_is_surely_open(members[i]);
        has_queued |= takes_part && (members[i]->flags & CT_EVENT_NOT_STARTED);
        has_absent |= !takes_part && is_surely_absent(state, comm, i, sequence);
    }
    if (!has_open && !(has_absent && ct_op_class(example->operation.op) == CT_CLASS_COLLECTIVE))
        return;

    const struct ct_hang_place place = ct_hang_place_of(example);
    struct ct_hang_instance *instance = new_instance(comm, &place);
    arrput(state->comms[comm->index].instances, instance);
    instance->shown.were_sizes_compared = true;
    for (uint32_t i = 0; i < comm->size; i++) {
        instance->shown.were_sizes_compared &=
            ct_member_takes_part(members[i], example) &&
            ct_rule_argument(&members[i]->operation, CT_ARGUMENT_COUNT) != CT_ANY_VALUE;
        if (ct_member_takes_part(members[i], example))
            add_member(state, instance, members[i], i, has_absent || has_queued);
        else if (is_surely_absent(state, comm, i, sequence))
            instance->shown.stages[i] = CT_STAGE_ABSENT;
    }
}

/* MPI_Finalize, and the creation of a communicator without a parent, wait for everyone but have no number. */
static const struct ct_comm *implied_comm(const struct ct_hang_state *state, const struct ct_hang_place *place)
{
    if (place->kind == CT_PLACE_OUTSIDE)
        return NULL;
    if (place->operation.op == CT_OP_CREATE)
        return place->operation.comm == NULL ? place->operation.created : NULL;
    if (place->function->op != CT_OP_FINALIZE || place->function->library != CT_LIBRARY_MPI)
        return NULL;
    for (size_t i = 0; i < state->info->comm_count; i++) {
        const struct ct_comm *comm = &state->info->comms[i];
        if (comm->library == CT_LIBRARY_MPI && (comm->flags & CT_OBJECT_WORLD))
            return comm;
    }
    return NULL;
}

static struct ct_hang_instance *imply_instance(const struct ct_hang_state *state, const struct ct_comm *comm,
                                               const struct ct_hang_place *place)
{
    struct ct_hang_instance *instance = new_instance(comm, place);
    const struct ct_membership *members = state->comms[comm->index].members;
    instance->shown.sequence = 0;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_process *process = comm->members[i].process;
        if (!ct_hang_is_whole(state, process, comm->library))
            continue;
        bool has_entered = place->function->op == CT_OP_FINALIZE
                               ? ct_hang_end_of(state, process)->finalize.function != NULL
                               : i < arrlenu(members) && members[i].has_joined;
        instance->shown.stages[i] = has_entered ? CT_STAGE_ENTERED : CT_STAGE_ABSENT;
    }
    return instance;
}

static void add_implied(struct ct_hang_state *state, struct ct_process_end *end)
{
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        struct ct_thread_end *thread = &end->threads[i];
        const struct ct_comm *comm = implied_comm(state, &thread->place);
        if (comm == NULL)
            continue;
        struct ct_comm_end *comm_end = &state->comms[comm->index];
        if (comm_end->implied == NULL)
            comm_end->implied = imply_instance(state, comm, &thread->place);
        thread->implied = comm_end->implied;
    }
}

void ct_hang_settle_instances(struct ct_hang_state *state)
{
    for (size_t i = 0; i < state->info->process_count; i++)
        add_implied(state, &state->processes[i]);
    for (size_t i = 0; i < state->info->comm_count; i++) {
        struct ct_comm_end *end = &state->comms[i];
        if (arrlen(end->instances) > 0)
            arrput(state->hang->collectives, &end->instances[0]->shown);
        else if (end->implied != NULL)
            arrput(state->hang->collectives, &end->implied->shown);
    }
}
