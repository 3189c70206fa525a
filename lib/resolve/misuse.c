/* Collects what is wrong with a call: what its process has recorded, and the argument for which MPI ended the program.
 */
#include "lib/base/array.h"
#include "lib/model/operation.h"
#include "lib/resolve/resolver_state.h"

static void add(struct ct_resolver *resolver, enum ct_misuse_kind kind, uint64_t first, uint64_t second)
{
    arrput(resolver->misuses, ((struct ct_misuse){kind, .words = {first, second}}));
}

/* A refusal adds nothing if the arguments have told more. And the code that MPI_Abort is given, as MPI-IO calls it too,
 * is no error class. Nor is that of an MPI that cannot start or end, as when another rank has gone. */
static bool is_news(const struct ct_resolver *resolver, const struct ct_open_call *call)
{
    enum ct_op op = call->function->op;
    return call->misuse[0] < CT_MISUSE_REFUSED ||
           (arrlenu(resolver->misuses) == 0 && op != CT_OP_ABORT && op != CT_OP_INIT && op != CT_OP_FINALIZE &&
            call->function->op_class != CT_CLASS_IO);
}

static void add_recorded(struct ct_resolver *resolver, const uint64_t *word)
{
    const struct ct_function_info *functions = resolver->reading.recording->functions;
    uint64_t index = word[1] - CT_KEY_FIRST_FUNCTION;
    if (word[0] < CT_MISUSE_CHANGED_BUFFER || word[0] > CT_MISUSE_OUTSIDE_WINDOW)
        return;
    add(resolver, (enum ct_misuse_kind)word[0], word[1], word[2]);
    if (word[0] <= CT_MISUSE_SHARED_BUFFER && index < arrlenu(functions))
        arrlast(resolver->misuses).function = functions[index].region;
}

/* How many ranks the member can name. */
static uint32_t reach_of(const struct ct_binding *object)
{
    return object->remote_size > 0 ? object->remote_size : object->size;
}

static bool is_valid_peer(enum ct_op op, int32_t peer, const struct ct_binding *object)
{
    enum ct_op_class op_class = ct_op_class(op);
    if (op_class == CT_CLASS_COLLECTIVE && !ct_op_has_root(op))
        return true;
    if (peer >= 0)
        return (uint32_t)peer < reach_of(object);
    if (op_class == CT_CLASS_COLLECTIVE)
        return object->remote_size > 0 && (peer == CT_PEER_NONE || peer == CT_PEER_THIS_ROOT);
    return peer == CT_PEER_NONE || (peer == CT_PEER_ANY && op != CT_OP_SEND && op_class != CT_CLASS_RMA);
}

static void check_arguments(struct ct_resolver *resolver, const struct ct_open_call *call,
                            const struct ct_call_part *part)
{
    const struct ct_args args = ct_args_unpack(part->words);
    enum ct_op_class op_class = ct_op_class(part->op);
    if (op_class < CT_CLASS_POINT || op_class > CT_CLASS_RMA_SYNC)
        return;
    if (part->object == NULL) {
        /* If the start of MPI was not seen, no communicator is known. */
        if (arrlenu(resolver->reading.recording->objects) > 0 || call->id == 1)
            add(resolver, CT_MISUSE_NO_SUCH_OBJECT, 0, 0);
    } else if (args.flags & CT_FLAG_NEGATIVE) {
        add(resolver, CT_MISUSE_NEGATIVE_COUNT, 0, 0);
    } else if (part->object->comm != NULL && !is_valid_peer(part->op, args.peer, part->object)) {
        add(resolver, CT_MISUSE_NO_SUCH_RANK, (uint64_t)(int64_t)args.peer, reach_of(part->object));
    } else if (args.count > 0 && args.type == CT_TYPE_NONE && args.element_size == 0) {
        add(resolver, CT_MISUSE_NO_SUCH_TYPE, 0, 0);
    } else if (part->op == CT_OP_SEND && args.tag < 0) {
        add(resolver, CT_MISUSE_NEGATIVE_TAG, 0, 0);
    }
}

void ct_misuses_find(struct ct_resolver *resolver, const struct ct_open_call *call, uint32_t flags)
{
    ct_array_clear(resolver->misuses);
    if (call->function->library == CT_LIBRARY_MPI && !(resolver->reading.doubted & 1U << CT_LIBRARY_MPI)) {
        for (size_t i = 0; (flags & CT_EVENT_CUT_SHORT) && i < arrlenu(call->parts); i++)
            check_arguments(resolver, call, &call->parts[i]);
        if (ct_call_has(call, CT_DETAIL_MISUSE) && is_news(resolver, call))
            add_recorded(resolver, call->misuse);
        if (call->function->op == CT_OP_FINALIZE && !(flags & CT_EVENT_CUT_SHORT))
            ct_requests_list_unfreed(resolver);
    }
    resolver->points_outside = true;
    resolver->call->misuses = resolver->misuses;
    resolver->call->misuse_count = (uint32_t)arrlenu(resolver->misuses);
}
