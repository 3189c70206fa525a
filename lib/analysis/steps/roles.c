/* A role goes by the kind of traffic that moves the most bytes.
 *
 *   reductions   Tensor parallelism reduces activations: several times a step, always at one size, and from the first
 *                layer on. It does little else, unlike a solver with its dot products and barriers. Data parallelism
 *                reduces gradients, which exist only once the forward pass is done.
 *   all-to-all   On GPUs this is how tokens reach their experts.
 *   messages     In a halo exchange a rank receives from its neighbours as often as it sends, and at the same time. A
 *                pipeline is an open chain in which data goes one way, or a stage sends twice before it hears back. */
#include "lib/analysis/steps/roles.h"

#include <sys/param.h>

#include "lib/base/memory.h"
#include "lib/model/activity.h"

#define WATCHED_STEPS 3
#define MOST_OPERATIONS 16384
#define MOST_COMMS 8
#define KEPT_PEERS 3
#define KEPT_SITES 4
#define LARGE_BYTES 4096
#define EARLY 0.3              /* of a step; the forward pass is about a third */
#define LEAST_TENSOR_SHARE 0.3 /* of a communicator's operations */
#define WORK_NS 100000         /* between two sends, so that they are not parts of one exchange */

/* What one process does on one communicator. */
struct use {
    uint32_t comm;
    uint16_t reductions_by_row[WATCHED_STEPS];
    uint32_t operations, reductions, same_size, gathers, sends, receives;
    int32_t peers[KEPT_PEERS];
    uint8_t peer_count;
    uint16_t runs_ahead; /* how often */
    bool is_wild, sends_to_self;
    uint32_t products_before; /* calls of cuBLAS before its first large reduction */
    float first_reduction;    /* in steps from the first watched */
    float reduced, exchanged, messaged;
    uint64_t last_size, sent_size, sent_site;
    int64_t unanswered; /* when it last sent, if it has not received since; else 0 */
};

struct ct_watched_process {
    struct use *uses;
    uint64_t sites[KEPT_SITES]; /* the greatest keys of those at which it talks to some ranks and not to all */
    uint32_t operations, products;
    bool is_root;
};

/* The sums of a communicator's uses. */
struct traffic {
    double reduced, exchanged, messaged;
    uint32_t users, talkers, ends, hubs, one_way, to_self, tensor_votes;
    bool is_wild, runs_ahead;
};

const char *ct_role_name(enum ct_role role)
{
    static const char *const names[CT_ROLE_COUNT] = {
        NULL, "data_parallel", "tensor_parallel", "pipeline_parallel", "expert_parallel", "halo"};
    return names[role];
}

static struct use *find_use(struct ct_watched_process *process, const struct ct_comm *comm)
{
    for (size_t i = 0; i < arrlenu(process->uses); i++)
        if (process->uses[i].comm == comm->index)
            return &process->uses[i];
    if (arrlenu(process->uses) == MOST_COMMS)
        return NULL;
    size_t count = arrlenu(process->uses);
    CT_ARRAY_AT(process->uses, count)->comm = comm->index;
    return &process->uses[count];
}

static void note_site(struct ct_watched_process *process, uint64_t key)
{
    for (size_t i = 0; i < KEPT_SITES && key != process->sites[i]; i++) {
        uint64_t lesser = MIN(key, process->sites[i]);
        process->sites[i] = MAX(key, process->sites[i]);
        key = lesser;
    }
}

static void note_message(struct use *use, const struct ct_event *event, const struct ct_operation *operation)
{
    bool is_known = operation->peer < 0;
    for (size_t i = 0; i < use->peer_count; i++)
        is_known |= use->peers[i] == operation->peer;
    if (!is_known && use->peer_count < KEPT_PEERS)
        use->peers[use->peer_count++] = operation->peer;
    use->is_wild |= operation->flags & CT_FLAG_ANY_SOURCE || operation->peer == CT_PEER_ANY;
    use->messaged += (float)operation->bytes + 1;
    if (operation->op == CT_OP_RECV) {
        use->receives++;
        return;
    }
    use->sends++;
    use->sends_to_self |= operation->peer == operation->self;
    /* Micro-batches are alike, whereas a header and its data are not. */
    bool is_alike = operation->bytes == use->sent_size || (operation->site != 0 && operation->site == use->sent_site);
    /* A kernel that sends lasts until its receiver has come, and the work goes on beside it. */
    int64_t least_ns = event->kind == CT_EVENT_GPU ? 0 : WORK_NS;
    use->runs_ahead += use->unanswered != 0 && event->begin - use->unanswered > least_ns && is_alike;
    use->sent_size = operation->bytes;
    use->sent_site = operation->site;
    use->unanswered = event->end;
}

static void note_operation(const struct ct_roles *roles, struct ct_watched_process *process, struct use *use,
                           const struct ct_event *event, const struct ct_operation *operation)
{
    use->operations++;
    switch (operation->op) {
    case CT_OP_SEND:
    case CT_OP_RECV:
        note_message(use, event, operation);
        return;
    case CT_OP_NEIGHBOR_ALL_GATHER:
    case CT_OP_NEIGHBOR_ALL_TO_ALL:
        use->messaged += (float)operation->bytes + 1;
        use->peer_count = 2;
        use->sends = ++use->receives;
        return;
    case CT_OP_ALL_TO_ALL:
        use->exchanged += (float)operation->bytes;
        return;
    case CT_OP_ALL_GATHER:
        use->gathers += operation->bytes >= LARGE_BYTES;
        return;
    case CT_OP_ALL_REDUCE:
    case CT_OP_REDUCE_SCATTER:
        break;
    default:
        return;
    }
    if (operation->bytes < LARGE_BYTES)
        return;
    if (use->reductions++ == 0) {
        use->products_before = process->products;
        use->first_reduction = (float)(roles->watched_steps * (double)(event->begin - roles->watched.begin) /
                                       (double)(roles->watched.end - roles->watched.begin));
    }
    size_t row = 0;
    while (row + 1 < roles->row_count && event->begin >= roles->rows[row + 1].begin)
        row++;
    use->reductions_by_row[row]++;
    use->same_size += operation->bytes == use->last_size;
    use->last_size = operation->bytes;
    use->reduced += (float)operation->bytes;
}

/* A host may queue the messages of a whole step at once, so only their kernels show how they are timed. */
static bool counts_here(const struct ct_event *event, const struct ct_operation *operation)
{
    bool is_message = ct_op_class(operation->op) == CT_CLASS_POINT;
    if (event->kind == CT_EVENT_GPU)
        return is_message || event->flags & CT_EVENT_REPLAYED;
    return operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_POST ||
           (operation->phase == CT_PHASE_ENQUEUE && !is_message);
}

static bool is_traffic(const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    return comm != NULL && comm->size >= 2 && comm->kind != CT_OBJECT_FILE &&
           ct_activity_is_communication(operation->op);
}

/* An answer has come when its receive ends, and so after any send that was made together with it. */
static void note_answers(struct ct_watched_process *process, const struct ct_event *event)
{
    for (const struct ct_operation *operation = event->operations;
         operation != event->operations + event->operation_count; operation++) {
        bool ends = operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_COMPLETE;
        struct use *use =
            ends && operation->op == CT_OP_RECV && is_traffic(operation) ? find_use(process, operation->comm) : NULL;
        if (use != NULL)
            use->unanswered = 0;
    }
}

static void watch(struct ct_roles *roles, const struct ct_event *event)
{
    uint32_t index = event->location->process->index;
    struct ct_watched_process *process = &roles->processes[index];
    if (process->operations >= MOST_OPERATIONS)
        return;
    process->products += event->region->op == CT_OP_BLAS && event->kind == CT_EVENT_CALL;
    for (const struct ct_operation *operation = event->operations;
         operation != event->operations + event->operation_count; operation++) {
        const struct ct_comm *comm = operation->comm;
        if (!counts_here(event, operation) || !is_traffic(operation))
            continue;
        process->operations++;
        process->is_root |= ct_op_class(operation->op) == CT_CLASS_COLLECTIVE && operation->peer == operation->self;
        if (ct_op_class(operation->op) != CT_CLASS_COLLECTIVE || comm->size < roles->scope->info->process_count)
            note_site(process,
                      ct_site_cache_find(&roles->scope->sites, roles->scope->trace, index, operation->site)->site->key);
        struct use *use = find_use(process, comm);
        if (use != NULL)
            note_operation(roles, process, use, event, operation);
    }
    note_answers(process, event);
}

static void take_events(void *part, const struct ct_batch *batch)
{
    struct ct_window watched = ((struct ct_roles *)part)->watched;
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        if (CT_UNLIKELY(ct_window_contains(watched, event->begin)))
            watch(part, event);
}

static void move(void *whole, uint32_t index, struct ct_wire *wire)
{
    struct ct_watched_process *process = &((struct ct_roles *)whole)->processes[index];
    CT_WIRE(wire, *process);
    CT_WIRE_ARRAY(wire, process->uses);
}

/* One step may have an evaluation or a warm-up in it, so most of the watched ones must agree. */
static bool reduces_often(const struct ct_roles *roles, const struct use *use)
{
    size_t agreeing = 0;
    for (size_t row = 0; row < roles->row_count; row++)
        agreeing += use->reductions_by_row[row] >= 1.5 * (double)roles->rows[row].steps;
    return 2 * agreeing > roles->row_count;
}

/* Sharded data parallelism gathers each layer twice for every reduction, and its layers may all have one size. */
static bool reduces_activations(const struct ct_roles *roles, const struct ct_watched_process *process,
                                const struct use *use)
{
    double first =
        process->products > 0 ? roles->watched_steps * use->products_before / process->products : use->first_reduction;
    return reduces_often(roles, use) && use->same_size + 1 >= 0.6 * use->reductions && first < EARLY &&
           use->gathers < 1.7 * use->reductions &&
           use->reductions + use->gathers >= LEAST_TENSOR_SHARE * use->operations;
}

static void add_use(const struct ct_roles *roles, const struct ct_watched_process *process, const struct use *use,
                    struct traffic *traffic)
{
    traffic->users++;
    traffic->reduced += use->reduced;
    traffic->exchanged += use->exchanged;
    traffic->messaged += use->messaged;
    traffic->talkers += use->peer_count > 0;
    traffic->ends += use->peer_count == 1;
    traffic->hubs += use->peer_count > 2;
    traffic->one_way += use->peer_count > 0 && (use->sends == 0 || use->receives == 0);
    traffic->to_self += use->sends_to_self;
    traffic->tensor_votes += reduces_activations(roles, process, use);
    traffic->is_wild |= use->is_wild;
    traffic->runs_ahead |= use->runs_ahead > roles->watched_steps / 2 && use->peer_count == 1;
}

static enum ct_role judge_messages(const struct ct_comm *comm, const struct traffic *traffic)
{
    if (traffic->is_wild || traffic->talkers < 2)
        return CT_ROLE_NONE;
    if (traffic->hubs == 0 && traffic->ends >= 2)
        return traffic->one_way > 0 || traffic->runs_ahead ? CT_ROLE_PIPELINE_PARALLEL : CT_ROLE_HALO;
    if (traffic->ends > traffic->talkers / 2 || traffic->one_way > 0)
        return CT_ROLE_NONE; /* a star */
    /* NCCL long had no all-to-all of its own, so frameworks send to every member, themselves included. */
    if (traffic->to_self > traffic->talkers / 2 && comm->library == CT_LIBRARY_NCCL)
        return CT_ROLE_EXPERT_PARALLEL;
    return CT_ROLE_HALO;
}

static enum ct_role judge(const struct ct_roles *roles, const struct ct_comm *comm, const struct traffic *traffic)
{
    if (traffic->messaged > MAX(traffic->reduced, traffic->exchanged))
        return judge_messages(comm, traffic);
    if (traffic->exchanged > traffic->reduced)
        return comm->library == CT_LIBRARY_NCCL ? CT_ROLE_EXPERT_PARALLEL : CT_ROLE_NONE;
    if (traffic->reduced == 0 || roles->scope->steps->rows == NULL)
        return CT_ROLE_NONE;
    return 2 * traffic->tensor_votes >= traffic->users ? CT_ROLE_TENSOR_PARALLEL : CT_ROLE_DATA_PARALLEL;
}

static uint32_t lowest_of(uint32_t *groups, uint32_t process)
{
    while (groups[process] != process)
        process = groups[process] = groups[groups[process]];
    return process;
}

/* Ranks that share a call site do the same work, and so do those that share one with them. That joins the stages of a
 * pipeline and the rim of a grid, but not a master and its workers, nor two coupled models. */
static void find_groups(struct ct_roles *roles)
{
    size_t count = roles->scope->info->process_count;
    struct ct_map numbers = {0};
    uint32_t *first_users = NULL, *groups = roles->groups = ct_memory_allocate(count, sizeof *groups);
    for (uint32_t process = 0; process < count; process++) {
        groups[process] = process;
        const uint64_t *sites = roles->processes[process].sites;
        for (size_t i = 0; i < KEPT_SITES && (i == 0 || sites[i] != 0); i++) {
            size_t number = ct_map_number(&numbers, (struct ct_key){.low = roles->has_pipeline ? 0 : sites[i]});
            if (first_users == NULL || number == arrlenu(first_users))
                arrput(first_users, process);
            uint32_t own = lowest_of(groups, process), other = lowest_of(groups, first_users[number]);
            groups[MAX(own, other)] = MIN(own, other);
        }
    }
    for (uint32_t process = 0; process < count; process++)
        groups[process] = lowest_of(groups, process);
    arrfree(first_users);
    ct_map_free(&numbers);
}

static void finish(void *whole)
{
    struct ct_roles *roles = whole;
    const struct ct_trace_info *info = roles->scope->info;
    struct ct_map traffics = {0};
    for (const struct ct_watched_process *process = roles->processes; process != roles->processes + info->process_count;
         process++)
        for (const struct use *use = process->uses; use != process->uses + arrlenu(process->uses); use++)
            add_use(roles, process, use,
                    ct_map_obtain(&traffics, (struct ct_key){.low = use->comm}, sizeof(struct traffic)));

    roles->roles = ct_memory_allocate(info->comm_count + 1, sizeof *roles->roles);
    for (const struct ct_map_entry *entry = traffics.entries; entry != traffics.entries + traffics.capacity; entry++) {
        if (entry->value == NULL)
            continue;
        enum ct_role role = judge(roles, &info->comms[entry->key.low], entry->value);
        roles->roles[entry->key.low] = (uint8_t)role;
        roles->has_pipeline |= role == CT_ROLE_PIPELINE_PARALLEL;
    }
    ct_map_free_all(&traffics);
    roles->is_root = ct_memory_allocate(info->process_count, sizeof *roles->is_root);
    for (size_t i = 0; i < info->process_count; i++)
        roles->is_root[i] = roles->processes[i].is_root;
    find_groups(roles);
}

static void open_roles(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_roles *roles = self;
    const struct ct_steps *steps = scope->steps;
    *roles = (struct ct_roles){.scope = scope,
                               .watched = {MAX(scope->window.begin, 0), scope->window.end},
                               .is_whole = self == whole,
                               .processes = ((struct ct_roles *)whole)->processes};
    if (roles->is_whole)
        roles->processes = ct_memory_allocate(scope->info->process_count, sizeof *roles->processes);
    size_t count = arrlenu(steps->rows), first = count > WATCHED_STEPS ? (count - WATCHED_STEPS + 1) / 2 : count > 1;
    for (size_t i = first; i < count && roles->watched_steps < WATCHED_STEPS; i++) {
        roles->watched = (struct ct_window){steps->rows[first].begin, steps->rows[i].begin + steps->rows[i].ns};
        roles->rows = &steps->rows[first];
        roles->row_count++;
        roles->watched_steps += (double)steps->rows[i].steps;
    }
}

static void close_roles(void *self)
{
    struct ct_roles *roles = self;
    if (!roles->is_whole)
        return;
    for (size_t i = 0; i < roles->scope->info->process_count; i++)
        arrfree(roles->processes[i].uses);
    free(roles->processes);
    free(roles->roles);
    free(roles->groups);
    free(roles->is_root);
}

const struct ct_analyzer ct_roles_analyzer = {open_roles, close_roles, .any_events = take_events, .move = move,
                                              .finish = finish};
