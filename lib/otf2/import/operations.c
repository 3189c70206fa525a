/* Makes operations of records and attributes. */
#include "lib/model/operation.h"
#include "lib/otf2/import/reading.h"

#define MOST_OPERATIONS 65536 /* of one call */

/* A process with several GPUs is several members of one communicator, and the stream tells which. */
static const struct ct_binding *find_binding(const struct ct_import_reading *reading, uint64_t handle)
{
    const struct ct_binding *first =
        ct_map_get(&reading->objects, (struct ct_key){.low = ct_archive_original(reading->archive, handle)});
    const struct ct_binding *end = reading->recording->objects + arrlen(reading->recording->objects);
    const struct ct_archive_group *group = ct_archive_members(reading->archive, handle);
    for (const struct ct_binding *binding = first; first != NULL && binding != end && binding->handle == first->handle;
         binding++)
        if (binding->rank < group->size &&
            ct_archive_member(reading->archive, group, binding->rank) == reading->location->id)
            return binding;
    return first;
}

int32_t ct_import_position(const struct ct_comm *comm, uint64_t rank)
{
    for (uint32_t i = 0; comm != NULL && i < comm->size; i++)
        if ((uint64_t)comm->members[i].rank == rank)
            return (int32_t)i;
    return CT_PEER_NONE;
}

static int32_t peer_of(const struct ct_import_reading *reading, const struct ct_import_record *record,
                       const struct ct_operation *operation)
{
    const struct ct_archive_group *group = ct_archive_members(reading->archive, record->handle);
    if (record->peer > INT32_MAX)
        return ct_op_class(operation->op) == CT_CLASS_RMA_SYNC ? CT_PEER_ANY : CT_PEER_NONE;
    return group != NULL && group->has_global_ranks ? ct_import_position(operation->comm, record->peer)
                                                    : (int32_t)record->peer;
}

/* The records of a collective count the bytes to and from each other member. Score-P's count the member itself too. */
static uint64_t block_of(const struct ct_import_reading *reading, const struct ct_import_record *record,
                         const struct ct_operation *operation, int32_t root)
{
    uint64_t size = operation->comm != NULL ? operation->comm->size : 1, partners = size - reading->archive->is_ours;
    uint64_t most = record->bytes > record->received ? record->bytes : record->received;
    if (operation->op == CT_OP_SCAN || operation->op == CT_OP_EXSCAN)
        return (record->bytes + record->received) / (reading->archive->is_ours && size > 1 ? size - 1 : size + 1);
    if (ct_op_has_root(operation->op) && root != operation->self)
        return most;
    return partners > 0 ? most / partners : 0;
}

static void describe(const struct ct_import_reading *reading, const struct ct_import_record *record,
                     const struct ct_import_attributes *given, struct ct_operation *operation)
{
    struct ct_args args = {
        .count = record->bytes, peer_of(reading, record, operation), (int32_t)record->tag, 1, .type = CT_TYPE_BYTE};
    enum ct_op op = operation->op;
    if (ct_op_class(op) == CT_CLASS_COLLECTIVE) {
        bool is_total =
            (operation->flags & CT_FLAG_VARYING) || op == CT_OP_NEIGHBOR_ALL_GATHER || op == CT_OP_NEIGHBOR_ALL_TO_ALL;
        bool is_one_block = op == CT_OP_BROADCAST || op == CT_OP_REDUCE || op == CT_OP_ALL_REDUCE || op == CT_OP_SCAN ||
                            op == CT_OP_EXSCAN || operation->comm == NULL;
        uint64_t block = block_of(reading, record, operation, args.peer);
        if (ct_import_has(given, CT_ATTRIBUTE_BYTES))
            block = given->values[CT_ATTRIBUTE_BYTES] / (is_one_block ? 1 : operation->comm->size);
        args.count = is_total ? record->bytes : block;
        args.extra = is_total ? record->received : block;
        /* Tools differ in how they count, so a foreign archive's sizes prove no disagreement. */
        operation->flags |= reading->archive->is_ours ? 0 : CT_FLAG_NO_ARGS;
    }
    if (ct_import_has(given, CT_ATTRIBUTE_TRANSFERS)) {
        args.flags = CT_FLAG_IN_KERNEL;
        args.extra = given->values[CT_ATTRIBUTE_TRANSFERS];
    }
    args.extra = op == CT_OP_BLAS ? ct_import_value(given, CT_ATTRIBUTE_FLOPS) : args.extra;
    args.stream = ct_import_value(given, CT_ATTRIBUTE_STREAM);
    ct_operation_describe(&args, operation);
}

static const char *text_in(const struct ct_import_reading *reading, const struct ct_import_attributes *given,
                           enum ct_attribute attribute)
{
    if (!ct_import_has(given, attribute))
        return NULL;
    const char *text = ct_archive_string(reading->archive, (OTF2_StringRef)given->values[attribute]);
    return ct_trace_intern(reading->trace, text, strlen(text));
}

static void put_on_stream(struct ct_import_reading *reading, const struct ct_import_attributes *given,
                          struct ct_operation *operation)
{
    struct ct_key key = {.low = ct_import_value(given, CT_ATTRIBUTE_OPERATION)};
    /* Each replay of a graph has new ids, so there the function is taken to be the last that queued such an operation.
     */
    struct ct_key kind = {ct_word_pair(operation->op, operation->function->library + 1), 0};
    const struct ct_region *queued_by = ct_map_get(&reading->functions, key);
    if (queued_by == NULL && operation->function->op != operation->op)
        queued_by = ct_map_get(&reading->functions, kind);
    operation->id = key.low;
    operation->flags |= CT_FLAG_ON_STREAM | (ct_import_has(given, CT_ATTRIBUTE_CAPTURED) ? CT_FLAG_CAPTURED : 0);
    if (!reading->location->is_stream) {
        operation->phase = CT_PHASE_ENQUEUE;
        *ct_map_place(&reading->functions, key) = (void *)operation->function;
        *ct_map_place(&reading->functions, kind) = (void *)operation->function;
        return;
    }
    operation->phase = CT_PHASE_WHOLE;
    operation->function = queued_by != NULL ? queued_by : operation->function;
    operation->algorithm = text_in(reading, given, CT_ATTRIBUTE_ALGORITHM);
    operation->protocol = text_in(reading, given, CT_ATTRIBUTE_PROTOCOL);
    operation->channels = (uint32_t)ct_import_value(given, CT_ATTRIBUTE_CHANNELS);
    operation->gpu_end = ct_time_limit(ct_import_value(given, CT_ATTRIBUTE_GPU_TIME));
}

/* A record may be less exact than the function, as OTF2 has none for neighbour collectives or for a fence. But one call
 * can also have several kinds, as MPI_Sendrecv and MPI_Start do. */
static enum ct_op op_of(const struct ct_region *function, const struct ct_import_record *record)
{
    enum ct_op_class own = ct_op_class(function->op);
    bool is_same_kind = own == ct_op_class(record->op) && own != CT_CLASS_POINT;
    return record->op == CT_OP_OTHER || is_same_kind || (function->flags & record->flags & CT_FLAG_COLLECTIVE)
               ? function->op
               : record->op;
}

static void add_operation(struct ct_import_reading *reading, const struct ct_import_record *record,
                          const struct ct_import_attributes *given)
{
    const struct ct_region *function = reading->function;
    const struct ct_binding *binding = find_binding(reading, record->handle);
    struct ct_operation operation = {.op = op_of(function, record),
                                     .phase = record->phase,
                                     .flags = record->flags | (function->flags & ~(uint32_t)CT_FLAG_COLLECTIVE),
                                     .function = function,
                                     .comm = binding != NULL ? binding->comm : NULL,
                                     .self = binding != NULL ? binding->self : -1,
                                     .is_doubtful = reading->unended > 0 && !reading->archive->is_ours,
                                     .id = record->request};
    if (record->phase == CT_PHASE_POST && !reading->location->is_stream)
        operation.flags |= CT_FLAG_NONBLOCKING;
    if (operation.op == CT_OP_RECV)
        operation.flags &= ~(uint32_t)(CT_FLAG_SYNCHRONOUS | CT_FLAG_BUFFERED);
    describe(reading, record, given, &operation);
    if (function->library != CT_LIBRARY_MPI || reading->location->is_stream)
        operation.sequence = ct_import_value(given, CT_ATTRIBUTE_SEQUENCE);
    if (ct_import_has(given, CT_ATTRIBUTE_OPERATION))
        put_on_stream(reading, given, &operation);
    if (binding != NULL && binding->kind == CT_OBJECT_WINDOW)
        reading->last_window = binding;
    arrput(reading->operations, operation);
}

void ct_import_add_record(struct ct_import_reading *reading, const OTF2_AttributeList *list,
                          struct ct_import_record record)
{
    bool begins = record.phase == CT_PHASE_WHOLE || record.phase == CT_PHASE_POST;
    bool is_of_other_io =
        record.handle >> 32 == CT_ARCHIVE_FILES &&
        (reading->depth == 0 || reading->function == NULL || ct_op_class(reading->function->op) != CT_CLASS_IO);
    if (is_of_other_io || (!begins && reading->location->is_stream))
        return;
    if (reading->depth == 0 || reading->function == NULL || arrlenu(reading->operations) == MOST_OPERATIONS ||
        (begins && find_binding(reading, record.handle) == NULL)) {
        reading->stray_records++;
        return;
    }
    reading->has_records = true;
    /* Score-P has a collective record in MPI_Init and MPI_Finalize. */
    if (op_of(reading->function, &record) == CT_OP_INIT || op_of(reading->function, &record) == CT_OP_FINALIZE)
        return;
    if (!begins) {
        bool is_freed = reading->function->op == CT_OP_REQUEST_FREE && record.phase == CT_PHASE_COMPLETE;
        arrput(reading->operations,
               ((struct ct_operation){.phase = is_freed ? CT_PHASE_RELEASE : record.phase, .id = record.request}));
        return;
    }
    struct ct_import_attributes given = reading->given;
    ct_import_add_attributes(reading, list, &given);
    add_operation(reading, &record, &given);
}

void ct_import_add_unrecorded(struct ct_import_reading *reading)
{
    const struct ct_import_attributes *given = &reading->given;
    enum ct_op op = reading->function->op;
    struct ct_import_record record = {.flags = reading->function->flags & CT_FLAG_COLLECTIVE,
                                      .peer = OTF2_UNDEFINED_UINT32,
                                      .tag = (uint32_t)ct_import_value(given, CT_ATTRIBUTE_TAG),
                                      .bytes = ct_import_value(given, CT_ATTRIBUTE_BYTES)};
    if (ct_import_has(given, CT_ATTRIBUTE_COMMUNICATOR))
        record.handle = ct_archive_handle(CT_ARCHIVE_COMMS, (uint32_t)given->values[CT_ATTRIBUTE_COMMUNICATOR]);
    /* The calls of an epoch name no window, so it is taken to be the one that was last used. */
    bool is_of_epoch = op >= CT_OP_ACCESS_BEGIN && op <= CT_OP_EXPOSE_END && reading->last_window != NULL;
    if (is_of_epoch)
        record.handle = reading->last_window->handle;
    const struct ct_binding *binding = find_binding(reading, record.handle);
    if (binding != NULL && (ct_import_has(given, CT_ATTRIBUTE_PEER) || ct_import_has(given, CT_ATTRIBUTE_ROOT)))
        record.peer = (uint32_t)ct_import_position(binding->comm, ct_import_value(given, CT_ATTRIBUTE_PEER) +
                                                                      ct_import_value(given, CT_ATTRIBUTE_ROOT));

    /* A message or collective of MPI that has no record has no partner either, and must take no place in line. */
    bool is_told = reading->location->is_stream ? ct_import_has(given, CT_ATTRIBUTE_OPERATION)
                                                : reading->function->library != CT_LIBRARY_MPI &&
                                                      ct_op_class(op) != CT_CLASS_CONTROL && reading->archive->is_ours;
    if (is_told || is_of_epoch)
        add_operation(reading, &record, given);
}

struct ct_operation ct_import_transferring(const struct ct_import_reading *reading, const struct ct_region *function,
                                           const struct ct_import_attributes *given)
{
    uint64_t handle = ct_archive_handle(CT_ARCHIVE_COMMS, (uint32_t)ct_import_value(given, CT_ATTRIBUTE_COMMUNICATOR));
    const struct ct_binding *binding = find_binding(reading, handle);
    bool is_collective = ct_op_class(function->op) == CT_CLASS_COLLECTIVE;
    return (struct ct_operation){.op = function->op,
                                 .flags = function->flags | (is_collective ? CT_FLAG_COLLECTIVE : 0),
                                 .function = function,
                                 .comm = binding != NULL ? binding->comm : NULL,
                                 .bytes = ct_import_value(given, CT_ATTRIBUTE_BYTES),
                                 .sequence = ct_import_value(given, CT_ATTRIBUTE_SEQUENCE),
                                 .site = ct_import_site(given),
                                 .algorithm = text_in(reading, given, CT_ATTRIBUTE_ALGORITHM)};
}
