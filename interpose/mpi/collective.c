/* Records collectives. Which of their arguments count depends on the rank's role, and the others are never read. */
#include "interpose/mpi/buffers.h"
#include "interpose/mpi/registry.h"
#include "interpose/mpi/tell.h"

/* An array of int or of MPI_Count. */
struct counts {
    const void *values;
    size_t width;
};
#define COUNTS(array) ((struct counts){array, sizeof *(array)})

/* The send or the receive arguments. A v form has `counts`, and a w form has `types` too. */
struct side {
    int64_t count;
    ct_mpi_handle type;
    struct counts counts;
    const void *types;
};
#define BLOCK(block_count, block_type) (&(const struct side){.count = (block_count), .type = (block_type)})
#define VARYING(array, block_type) (&(const struct side){.counts = COUNTS(array), .type = (block_type)})
#define TYPED(array, block_types) (&(const struct side){.counts = COUNTS(array), .types = (block_types)})

struct role {
    const struct ct_mpi_object *comm; /* NULL if it is unknown, and then the rank is neither root nor leaf */
    bool is_root;
    bool is_leaf; /* exchanges a block with the root, as the root of an intra-communicator does too */
    int peers;
};

static bool is_in_place(const void *buffer)
{
    return (uintptr_t)buffer == ct_mpi.layout.in_place;
}

CT_INLINE struct role role_in(ct_mpi_handle comm, int32_t root)
{
    const struct ct_mpi_object *object = ct_mpi_registry_find(ct_mpi_handle_value(comm));
    if (object == NULL)
        return (struct role){0};
    if (object->flags & CT_OBJECT_INTER)
        return (struct role){object, root == CT_PEER_THIS_ROOT, root >= 0, object->remote.size};
    return (struct role){object, root == object->rank, true, object->local.size};
}

static int64_t count_at(const struct side *side, int position)
{
    if (side->counts.width == 0)
        return side->count;
    if (side->counts.values == NULL)
        return 0;
    int64_t count = side->counts.width == sizeof(int) ? ((const int *)side->counts.values)[position]
                                                      : ((const int64_t *)side->counts.values)[position];
    return count > 0 ? count : 0;
}

static struct ct_args block_at(const struct side *side, int position)
{
    return ct_mpi_elements(count_at(side, position), side->type);
}

/* The sum of the first `blocks`. If they have `ranks`, those with a negative one are left out. */
static struct ct_args total(const struct side *side, int blocks, const int *ranks)
{
    int64_t sum = 0;
    for (int i = 0; i < blocks; i++) {
        int64_t count = ranks != NULL && ranks[i] < 0 ? 0 : count_at(side, i);
        if (count > 0 && side->types != NULL)
            count = (int64_t)ct_mpi_bytes(ct_mpi_elements(count, ct_mpi_handle_at(side->types, (size_t)i)));
        sum += count;
    }
    return ct_mpi_elements(sum, side->types != NULL ? ct_mpi.constants[CT_MPI_BYTE] : side->type);
}

/* One block if all are alike, else their sum. */
static struct ct_args summary(const struct side *side, int blocks)
{
    return side->counts.width == 0 ? block_at(side, 0) : total(side, blocks, NULL);
}

/* Adds the blocks that a member sends to some ranks, or expects from them. These are `ranks`, or else from `first` on.
 */
static void weigh(struct ct_balance *balance, int self, bool sends, const struct side *side, int first, int count,
                  const int *ranks)
{
    ct_mpi_handle type = 0;
    int64_t size = 0;
    uint32_t signature = CT_SIGNATURE_ANY;
    for (int i = first; i < first + count; i++) {
        int peer = ranks != NULL ? ranks[i] : i;
        int64_t elements = peer >= 0 ? count_at(side, i) : 0;
        if (elements <= 0)
            continue;
        ct_mpi_handle next = side->types != NULL ? ct_mpi_handle_at(side->types, (size_t)i) : side->type;
        if (next != type) {
            type = next;
            size = (int64_t)(ct_mpi_type_facts(type) >> 8);
            signature = ct_mpi_type_signature(type);
        }
        ct_balance_add(balance, (uint32_t)(sends ? self : peer), (uint32_t)(sends ? peer : self),
                       (sends ? elements : -elements) * size, signature);
    }
}

static bool has_balance(const struct ct_mpi_call *call, const struct ct_mpi_object *comm)
{
    return (call->function->flags & CT_FLAG_VARYING) && comm != NULL && !(comm->flags & CT_OBJECT_INTER);
}

/* For a collective in which every member sends to every other. */
static void compare_among_all(const struct ct_mpi_call *call, const struct ct_mpi_object *comm, const struct side *out,
                              const struct side *in)
{
    if (has_balance(call, comm)) {
        struct ct_balance balance = {0};
        weigh(&balance, comm->rank, true, out, 0, comm->local.size, NULL);
        weigh(&balance, comm->rank, false, in, 0, comm->local.size, NULL);
        ct_mpi_tell_balance(balance);
    } else if (!(call->function->flags & CT_FLAG_VARYING)) {
        ct_mpi_tell_two_signatures(out->type, in->type);
    }
}

/* Only the first block is followed. */
CT_INLINE void name_buffer(const struct ct_mpi_call *call, const void *send, const struct side *side)
{
    if (ct_mpi_buffers_are_followed() && side->counts.width == 0 &&
        (call->function->flags & (CT_FLAG_NONBLOCKING | CT_FLAG_PERSISTENT)) == CT_FLAG_NONBLOCKING)
        ct_mpi_buffer_name(call->function, call->site, send, side->count, side->type, false);
}

static void leave_posted(int result, const void *request)
{
    ct_mpi_buffer_hold_by_request(result, request);
    ct_mpi_leave_request(result, request);
}

/* A side that is NULL does not apply. */
CT_INLINE void enter(const struct ct_mpi_call *call, ct_mpi_handle comm, int32_t root, enum ct_reduction reduction,
                     bool in_place, const struct ct_args *sent, const struct ct_args *received)
{
    const struct ct_args *described = sent != NULL ? sent : received;
    struct ct_args args = described != NULL ? *described : (struct ct_args){0};
    args.object = ct_mpi_handle_value(comm);
    args.peer = root;
    args.reduction = reduction;
    args.flags |= (received != NULL ? received->flags : 0) | (in_place ? CT_FLAG_IN_PLACE : 0) |
                  (sent == NULL ? CT_FLAG_NO_SEND : 0) | (received == NULL ? CT_FLAG_NO_RECV : 0);
    args.extra = received != NULL ? ct_mpi_bytes(*received) : 0;
    args.stream = 0;
    ct_call_enter(call->function, call->site, ct_args_pack(args));
}

static void barrier(const struct ct_mpi_call *call, ct_mpi_handle comm)
{
    const struct ct_args nothing = {0};
    enter(call, comm, CT_PEER_NONE, CT_REDUCTION_NONE, false, &nothing, &nothing);
}

static void broadcast(const struct ct_mpi_call *call, const void *buffer, int64_t count, ct_mpi_handle type, int root,
                      ct_mpi_handle comm)
{
    struct role role = role_in(comm, ct_mpi_peer(root));
    struct ct_args block = role.is_root || role.is_leaf ? ct_mpi_elements(count, type) : (struct ct_args){0};
    enter(call, comm, ct_mpi_peer(root), CT_REDUCTION_NONE, false, role.is_root ? &block : NULL,
          role.is_leaf && !role.is_root ? &block : NULL);
    ct_mpi_tell_signature(block, type);
    if (role.is_root)
        name_buffer(call, buffer, BLOCK(count, type));
}

static void reduce(const struct ct_mpi_call *call, const void *send, int64_t count, ct_mpi_handle type,
                   ct_mpi_handle op, int root, ct_mpi_handle comm)
{
    struct role role = role_in(comm, ct_mpi_peer(root));
    bool takes_part = role.is_root || role.is_leaf;
    struct ct_args block = takes_part ? ct_mpi_elements(count, type) : (struct ct_args){0};
    enter(call, comm, ct_mpi_peer(root), takes_part ? ct_mpi_reduction(op) : CT_REDUCTION_NONE,
          role.is_root && role.is_leaf && is_in_place(send), role.is_leaf ? &block : NULL,
          role.is_root ? &block : NULL);
    ct_mpi_tell_signature(block, type);
    if (role.is_leaf)
        name_buffer(call, send, BLOCK(count, type));
}

/* All-reduce, the scans, and reduce-scatter with equal blocks. */
static void reduce_all(const struct ct_mpi_call *call, const void *send, int64_t count, ct_mpi_handle type,
                       ct_mpi_handle op, ct_mpi_handle comm)
{
    struct ct_args block = ct_mpi_elements(count, type);
    enter(call, comm, CT_PEER_NONE, ct_mpi_reduction(op), is_in_place(send), &block, &block);
    ct_mpi_tell_signature(block, type);
    name_buffer(call, send, BLOCK(count, type));
}

static void reduce_scatter(const struct ct_mpi_call *call, const void *send, const struct side *blocks,
                           ct_mpi_handle op, ct_mpi_handle comm)
{
    const struct ct_mpi_object *object = role_in(comm, CT_PEER_NONE).comm;
    struct ct_args sent = object != NULL ? total(blocks, object->local.size, NULL) : (struct ct_args){0};
    struct ct_args received = object != NULL ? block_at(blocks, object->rank) : sent;
    enter(call, comm, CT_PEER_NONE, ct_mpi_reduction(op), is_in_place(send), &sent, &received);
    if (object != NULL)
        compare_among_all(call, object, blocks, BLOCK(count_at(blocks, object->rank), blocks->type));
}

static void compare_rooted(const struct ct_mpi_call *call, struct role role, const struct side *single,
                           const struct side *all, int root)
{
    bool gathers = call->function->op == CT_OP_GATHER;
    if (has_balance(call, role.comm)) {
        struct ct_balance balance = {0};
        weigh(&balance, role.comm->rank, gathers, single, root, root >= 0 && root < role.peers, NULL);
        weigh(&balance, role.comm->rank, !gathers, all, 0, role.is_root ? role.peers : 0, NULL);
        ct_mpi_tell_balance(balance);
    } else if (role.is_leaf && !(call->function->flags & CT_FLAG_VARYING)) {
        ct_mpi_handle at_root = role.is_root ? all->type : single->type;
        ct_mpi_tell_two_signatures(gathers ? single->type : at_root, gathers ? at_root : single->type);
    }
}

/* Gather and scatter. Every leaf has a `single` block in `buffer`, and the root has the blocks of `all`. */
static void rooted(const struct ct_mpi_call *call, const void *send, const void *buffer, const struct side *single,
                   const struct side *all, int root, ct_mpi_handle comm)
{
    struct role role = role_in(comm, ct_mpi_peer(root));
    bool in_place = role.is_root && role.is_leaf && is_in_place(buffer);
    struct ct_args at_leaf = {0};
    struct ct_args at_root = role.is_root ? summary(all, role.peers) : at_leaf;
    if (role.is_leaf)
        at_leaf = in_place ? block_at(all, root) : block_at(single, 0);

    const struct ct_args *leaf = role.is_leaf ? &at_leaf : NULL;
    const struct ct_args *hub = role.is_root ? &at_root : NULL;
    bool gathers = call->function->op == CT_OP_GATHER;
    enter(call, comm, ct_mpi_peer(root), CT_REDUCTION_NONE, in_place, gathers ? leaf : hub, gathers ? hub : leaf);
    compare_rooted(call, role, in_place ? BLOCK(count_at(all, root), all->type) : single, all, root);
    if (gathers ? role.is_leaf : role.is_root)
        name_buffer(call, send, gathers ? single : all);
}

static void enter_exchange(const struct ct_mpi_call *call, ct_mpi_handle comm, bool in_place, struct ct_args sent,
                           struct ct_args received)
{
    enter(call, comm, CT_PEER_NONE, CT_REDUCTION_NONE, in_place, &sent, &received);
}

static void all_gather(const struct ct_mpi_call *call, const void *send, const struct side *mine,
                       const struct side *all, ct_mpi_handle comm)
{
    struct role role = role_in(comm, CT_PEER_NONE);
    bool in_place = is_in_place(send);
    struct side own = *mine;
    if (in_place) {
        bool is_member = role.comm != NULL && role.comm->rank < role.peers;
        own = (struct side){.count = is_member ? count_at(all, role.comm->rank) : 0, .type = all->type};
    }
    struct ct_args sent = block_at(&own, 0);
    if (call->function->flags & CT_FLAG_VARYING)
        sent.count *= (uint64_t)role.peers;
    enter_exchange(call, comm, in_place, sent, summary(all, role.peers));
    compare_among_all(call, role.comm, &own, all);
    if (!in_place)
        name_buffer(call, send, mine);
}

static void all_to_all(const struct ct_mpi_call *call, const void *send, const struct side *out, const struct side *in,
                       ct_mpi_handle comm)
{
    struct role role = role_in(comm, CT_PEER_NONE);
    bool in_place = is_in_place(send);
    struct ct_args received = summary(in, role.peers);
    enter_exchange(call, comm, in_place, in_place ? received : summary(out, role.peers), received);
    compare_among_all(call, role.comm, in_place ? in : out, in);
    if (!in_place)
        name_buffer(call, send, out);
}

static void neighbours(const struct ct_mpi_call *call, const void *send, const struct side *out, const struct side *in,
                       ct_mpi_handle comm)
{
    (void)send; /* these have no in-place form */
    const struct ct_mpi_object *object = role_in(comm, CT_PEER_NONE).comm;
    struct ct_mpi_neighbours around = object != NULL ? object->neighbours : (struct ct_mpi_neighbours){0};
    const int *targets = around.ranks != NULL ? around.ranks + around.sources : NULL;
    enter_exchange(call, comm, false, total(out, around.targets, targets), total(in, around.sources, around.ranks));
    if (around.ranks == NULL)
        return;
    struct ct_balance balance = {0};
    weigh(&balance, object->rank, true, out, 0, around.targets, targets);
    weigh(&balance, object->rank, false, in, 0, around.sources, around.ranks);
    ct_mpi_tell_balance(balance);
}

#define CT_MPI_KEY ((struct ct_repeat_key){{comm, type, op}, {(uint32_t)count, is_in_place(send)}})
#define CT_MPI_TABLE "interpose/mpi/collective.def"
#include "interpose/mpi/wrapper.h"
