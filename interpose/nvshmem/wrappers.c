/* Expands interpose/nvshmem/nvshmem.def into wrappers. What they share is kept out of line, since there are over a
 * thousand. */
#include <stddef.h>

#include "interpose/core/wrapper.h"
#include "interpose/nvshmem/counters.h"
#include "interpose/nvshmem/teams.h"
#include "lib/format/args.h"
#include "lib/gpu/gpu.h"

#define SHARED static __attribute__((noinline))

/* Each is a struct around one such integer, and is passed like one. */
typedef uint16_t ct_nvshmem_half;
typedef uint16_t ct_nvshmem_bfloat16;

#define SIGNAL_ADD 10

static struct ct_args nothing(void)
{
    return (struct ct_args){.peer = CT_PEER_NONE};
}

static struct ct_args any_peer(void)
{
    return (struct ct_args){.object = ct_nvshmem_handle(CT_NVSHMEM_WORLD), .peer = CT_PEER_ANY};
}

SHARED struct ct_args transfer(int pe, size_t count, size_t size, enum ct_datatype type, enum ct_reduction reduction)
{
    return (struct ct_args){.object = ct_nvshmem_handle(CT_NVSHMEM_WORLD),
                            .count = count,
                            .peer = pe,
                            .element_size = (uint32_t)size,
                            .type = type,
                            .reduction = reduction};
}

static struct ct_args signal_to(int pe, int how)
{
    return transfer(pe, 1, sizeof(uint64_t), CT_TYPE_UINT64,
                    how == SIGNAL_ADD ? CT_REDUCTION_SUM : CT_REDUCTION_REPLACE);
}

static struct ct_args heap(size_t bytes)
{
    struct ct_args args = transfer(CT_PEER_NONE, bytes, 1, CT_TYPE_BYTE, CT_REDUCTION_NONE);
    args.extra = bytes;
    return args;
}

static struct ct_args on_team(const struct ct_wrapped *call, int team)
{
    ct_nvshmem_use_team(call->real, team);
    return (struct ct_args){.object = ct_nvshmem_handle(team), .peer = CT_PEER_NONE};
}

/* In every NVSHMEM collective, `count` is both the block that a PE gives and the block that it takes. */
SHARED struct ct_args collective(const struct ct_wrapped *call, int team, size_t count, size_t size,
                                 enum ct_datatype type, enum ct_reduction reduction, int root)
{
    struct ct_args args = transfer(root, count, size, type, reduction);
    args.object = on_team(call, team).object;
    args.extra = count * size;
    return args;
}

SHARED void enter(const struct ct_wrapped *call, struct ct_args args)
{
    ct_gpu_attach();
    ct_wrapped_enter(call, ct_args_pack(args));
}

static struct ct_args on_stream(struct ct_args args, void *stream)
{
    args.stream = (uintptr_t)stream;
    if (ct_gpu_is_capturing(stream))
        args.flags |= CT_FLAG_CAPTURED;
    return args;
}

SHARED void enqueue(const struct ct_wrapped *call, struct ct_args args, void *stream)
{
    enter(call, on_stream(args, stream));
}

SHARED void enqueue_with_signal(const struct ct_wrapped *call, struct ct_args put, int how, void *stream)
{
    enqueue(call, put, stream);
    struct ct_words words = ct_args_pack(on_stream(signal_to(put.peer, how), stream));
    words.at[CT_WORD_COUNT - 1] = CT_OP_SIGNAL;
    ct_call_detail(CT_DETAIL_OPERATION, words);
}

SHARED void leave(void)
{
    ct_call_leave();
}

SHARED void leave_with_status(int status)
{
    if (status != 0)
        ct_call_detail(CT_DETAIL_FAILED, (struct ct_words){{(uint32_t)status}});
    leave();
}

/* If no GPU was chosen before NVSHMEM's init call, its first allocation or barrier completes the set-up. */
static void leave_allocated(const struct ct_wrapped *call)
{
    ct_nvshmem_counters_start(call->real);
    leave();
}

static void leave_waited(const struct ct_wrapped *call, int status)
{
    if (status == 0) {
        ct_nvshmem_counters_start(call->real);
        ct_nvshmem_counters_report();
    }
    leave_with_status(status);
}

static void leave_created(const struct ct_wrapped *call, int status, int parent, const int *first, const int *second)
{
    const int *teams[] = {first, second};
    for (size_t i = 0; i < CT_LENGTH(teams) && status == 0; i++)
        if (teams[i] != NULL && *teams[i] != CT_NVSHMEM_NO_TEAM) {
            ct_nvshmem_define_team(call->real, *teams[i], parent);
            ct_call_detail(CT_DETAIL_CREATED,
                           (struct ct_words){{ct_nvshmem_handle(*teams[i]), CT_OBJECT_COMMUNICATOR}});
        }
    leave_with_status(status);
}

/* Without NVSHMEM, a status must be a failure and a pointer NULL. */
#define ABSENT(type) _Generic((type)0, int : -1, default : 0)

#define CT_CALL(type, symbol, op, flags, parameters, arguments, on_entry, on_return)                                   \
    CT_SYMBOL(symbol, CT_LIBRARY_NVSHMEM, op, flags);                                                                  \
    CT_WRAPPER(type, symbol, parameters, arguments, ABSENT(type), on_entry, on_return)
#define CT_VOID_CALL(symbol, op, flags, parameters, arguments, on_entry, on_return)                                    \
    CT_SYMBOL(symbol, CT_LIBRARY_NVSHMEM, op, flags);                                                                  \
    CT_VOID_WRAPPER(symbol, parameters, arguments, on_entry, on_return)
#include "interpose/nvshmem/nvshmem.def"
