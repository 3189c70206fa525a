/* Records the calls that make communicators. Each member derives the same key from what all of them pass. */
#include <stdio.h>

#include "interpose/nccl/calls.h"
#include "interpose/nccl/choice.h"
#include "interpose/nccl/comms.h"
#include "lib/gpu/gpu.h"

static void take_name(const struct ct_nccl_config *config, struct ct_nccl_comm *comm)
{
    if (config != NULL && config->magic == CT_NCCL_CONFIG_MAGIC && config->size >= sizeof *config &&
        config->name != NULL)
        snprintf(comm->name, sizeof comm->name, "%s", config->name);
}

/* `comm` is NULL if the call makes none that we can name. */
static void enter(struct ct_wrapped *call, void *parent, struct ct_nccl_comm *comm, const struct ct_nccl_config *config)
{
    atomic_store(&ct_nccl_library(call->real)->is_wrapped, true);
    ct_nccl_offer_plugin(call->real);
    ct_gpu_attach();
    if (comm != NULL) {
        take_name(config, comm);
        call->kept[0] = ct_nccl_comm_expect(comm);
    }
    ct_wrapped_enter(call, ct_args_pack((struct ct_args){.object = (uintptr_t)parent, .peer = CT_PEER_NONE}));
    if (call->kept[0] != 0)
        ct_call_detail(CT_DETAIL_CREATED, (struct ct_words){{call->kept[0], CT_OBJECT_COMMUNICATOR}});
}

/* One id may serve several communicators in turn, as it always does under NCCL_COMM_ID. */
void ct_nccl_enter_init(struct ct_wrapped *call, const struct ct_nccl_id *id, int size, int rank,
                        const struct ct_nccl_config *config)
{
    struct ct_nccl_comm comm = {.size = size, .rank = rank};
    if (id != NULL)
        comm.key = ct_nccl_next_key((uint64_t)size, id, sizeof *id, rank);
    enter(call, NULL, id != NULL ? &comm : NULL, config);
}

/* Every member of the parent counts every split, also those that leave it out. */
void ct_nccl_enter_split(struct ct_wrapped *call, void *parent, int color, const struct ct_nccl_config *config)
{
    const struct ct_nccl_member member = ct_nccl_comm_use(ct_nccl_library(call->real), parent);
    uint64_t split = ct_nccl_next_key(member.key, "split", 5, member.rank);
    struct ct_nccl_comm comm = {
        .key = ct_nccl_derive_key(split, (uint64_t)color), .parent_key = member.key, .rank = -1};
    enter(call, parent, member.key != 0 && color != CT_NCCL_NO_COLOR ? &comm : NULL, config);
}

/* Excluded ranks do not call, so shrinks are counted per set of them. The parent may be broken, and is not asked. */
void ct_nccl_enter_shrink(struct ct_wrapped *call, void *parent, const int *excluded, int count,
                          const struct ct_nccl_config *config)
{
    const struct ct_nccl_member member = ct_nccl_comm_use(NULL, parent);
    uint64_t set = 0;
    for (int i = 0; excluded != NULL && i < count; i++)
        set += ct_nccl_derive_key(0, (uint64_t)excluded[i]);
    struct ct_nccl_comm comm = {
        .key = ct_nccl_next_key(member.key, &set, sizeof set, member.rank), .parent_key = member.key, .rank = -1};
    enter(call, parent, member.key != 0 ? &comm : NULL, config);
}

/* Old and new members pass nothing in common, so the key must come from the plugin. */
void ct_nccl_enter_grow(struct ct_wrapped *call, void *parent, int size, int rank, const struct ct_nccl_config *config)
{
    const struct ct_nccl_member member = ct_nccl_comm_use(ct_nccl_library(call->real), parent);
    struct ct_nccl_comm comm = {.size = size, .rank = parent != NULL ? member.rank : rank};
    enter(call, parent, &comm, config);
}

void ct_nccl_leave_create(const struct ct_wrapped *call, void *const *made, int result)
{
    ct_nccl_comm_arrive(ct_nccl_library(call->real), call->kept[0], ct_nccl_has_failed(result) ? NULL : made);
    ct_nccl_leave(result);
}

void ct_nccl_enter_init_all(struct ct_wrapped *call)
{
    enter(call, NULL, NULL, NULL);
}

void ct_nccl_leave_init_all(const struct ct_wrapped *call, void *const *made, int count, int result)
{
    struct ct_nccl_comm comm = {.key = ct_nccl_unique_key(), .size = count};
    for (; !ct_nccl_has_failed(result) && comm.rank < count; comm.rank++) {
        uint64_t stand_in = ct_nccl_comm_expect(&comm);
        if (comm.rank == 0 && stand_in != 0)
            ct_call_detail(CT_DETAIL_CREATED, (struct ct_words){{stand_in, CT_OBJECT_COMMUNICATOR}});
        ct_nccl_comm_arrive(ct_nccl_library(call->real), stand_in, &made[comm.rank]);
    }
    ct_nccl_leave(result);
}
