/* Keeps the collectives that some member had not finished, with how far each member got. */
#include <err.h>

#include "lib/analysis/hang/state.h"

/* A host may enqueue thousands behind one that is stuck. Only the first few can be a cause. */
#define MAX_QUEUED 8

const struct ct_hang_place *ct_hang_departure(const struct ct_hang_state *state, const struct ct_comm *comm,
                                              uint32_t member)
{
    const struct ct_membership *members = state->comms[comm->index].members;
    return member < arrlenu(members) ? members[member].left : NULL;
}

static struct ct_hang_instance *new_instance(const struct ct_comm *comm, const struct ct_hang_place *example)
{
    struct ct_hang_instance *instance = malloc(sizeof *instance);
    if (instance == NULL)
        err(1, "cannot keep the open collectives");
    *instance = (struct ct_hang_instance){
        .shown = {comm, example->operation.function != NULL ? example->operation.function : example->function,
                  example->operation.sequence, ct_array_reach(NULL, sizeof(enum ct_hang_stage), comm->size - 1)},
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

static bool is_surely_open(const struct ct_endpoint *endpoint)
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
    if (!is_surely_open(endpoint) && !was_aborted && !(cannot_end && stage == CT_STAGE_ENQUEUED))
        return;
    struct ct_open *open = instance->opens[member] = ct_hang_add_open(state, endpoint);
    open->instance = instance;
    open->place.operation.self = (int32_t)member;
    if (was_aborted) {
        open->place.stage = CT_STAGE_ABORTED;
        open->place.duration = left->since > endpoint->begin ? left->since - endpoint->begin : 0;
    }
}

static bool has_room(const struct ct_comm_end *end, const struct ct_endpoint *example, bool has_open)
{
    if (has_open && !(example->operation.flags & CT_FLAG_ON_STREAM))
        return true;
    size_t earlier = 0;
    for (size_t i = 0; i < arrlenu(end->instances) && earlier < MAX_QUEUED; i++) {
        uint64_t sequence = end->instances[i]->shown.sequence;
        earlier += sequence < example->operation.sequence &&
                   (sequence < CT_FIRST_REPLAY) == (example->operation.sequence < CT_FIRST_REPLAY);
    }
    return earlier < MAX_QUEUED;
}

/* Sets state->counts for the members that took part, and returns one of them. A member that frees the communicator
 * while others use it is absent from their collective, and not in another. */
static const struct ct_endpoint *count_members(struct ct_hang_state *state, const struct ct_comm *comm,
                                               const struct ct_endpoint *members)
{
    const struct ct_endpoint *example = NULL;
    bool some_leave = false;
    arrsetlen(state->counts, comm->size);
    for (uint32_t i = 0; i < comm->size; i++) {
        ct_hang_note_doubt(state, &members[i]);
        state->counts[i] =
            members[i].location != NULL && ct_hang_is_whole(state, comm->members[i].process, comm->library);
        if (state->counts[i] && (example == NULL || ct_rule_leaves(&example->operation)))
            example = &members[i];
        some_leave |= state->counts[i] && ct_rule_leaves(&members[i].operation);
    }
    for (uint32_t i = 0; some_leave && !ct_rule_leaves(&example->operation) && i < comm->size; i++)
        state->counts[i] &= !ct_rule_leaves(&members[i].operation);
    return example;
}

/* A member that ends a collective proves that all took part. If a journal stops long before that, it is out of date,
 * as a network file system may show it. */
static void note_stale_journals(struct ct_hang_state *state, const struct ct_comm *comm,
                                const struct ct_endpoint *members, const struct ct_endpoint *example)
{
    if (!example->ended || (example->operation.flags & CT_FLAG_ON_STREAM) ||
        ct_rule_need(&example->operation) != CT_NEED_EVERYONE)
        return;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_process *process = comm->members[i].process;
        if (members[i].location == NULL && process != NULL && process->state == CT_PROCESS_SILENT &&
            example->begin - process->end > CT_HANG_SILENT_MARGIN) {
            ct_hang_end_of(state, process)->is_stale = true;
            ct_hang_end_of(state, process)->doubtful = CT_HANG_ALL_LIBRARIES;
        }
    }
}

void ct_hang_take_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *members)
{
    struct ct_hang_state *state = context;
    const struct ct_endpoint *example = count_members(state, comm, members);
    const bool *counts = state->counts;
    if (example == NULL || example->operation.op == CT_OP_FINALIZE)
        return;
    ct_hang_compare_collective(state, comm, members, counts);
    note_stale_journals(state, comm, members, example);

    uint64_t sequence = example->operation.sequence;
    bool has_open = false, has_absent = false, has_queued = false;
    for (uint32_t i = 0; i < comm->size; i++) {
        has_open |= counts[i] && is_surely_open(&members[i]);
        has_queued |= counts[i] && (members[i].flags & CT_EVENT_NOT_STARTED);
        has_absent |= !counts[i] && is_surely_absent(state, comm, i, sequence);
    }
    bool lacks_data = has_absent && ct_op_class(example->operation.op) == CT_CLASS_COLLECTIVE;
    if ((!has_open && !lacks_data) || !has_room(&state->comms[comm->index], example, has_open))
        return;

    const struct ct_hang_place place = ct_hang_place_of(example);
    struct ct_hang_instance *instance = new_instance(comm, &place);
    arrput(state->comms[comm->index].instances, instance);
    for (uint32_t i = 0; i < comm->size; i++) {
        if (counts[i])
            add_member(state, instance, &members[i], i, has_absent || has_queued);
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

static int compare_instances(const void *left, const void *right)
{
    return ct_array_order((int64_t)(*(struct ct_hang_instance *const *)left)->shown.sequence,
                          (int64_t)(*(struct ct_hang_instance *const *)right)->shown.sequence);
}

void ct_hang_settle_instances(struct ct_hang_state *state)
{
    for (size_t i = 0; i < state->info->process_count; i++)
        add_implied(state, &state->processes[i]);
    for (size_t i = 0; i < state->info->comm_count; i++) {
        struct ct_comm_end *end = &state->comms[i];
        ct_array_sort(end->instances, sizeof(void *), compare_instances);
        if (arrlen(end->instances) > 0)
            arrput(state->hang->collectives, &end->instances[0]->shown);
        else if (end->implied != NULL)
            arrput(state->hang->collectives, &end->implied->shown);
    }
}
