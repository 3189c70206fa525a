/* Carries endpoints from the threads that read them to the shards that match them.
 *
 * Each thread fills boxes of its own: one for each shard of its task, and one for each other task. Between two rounds
 * the post delivers them all, so that in the next round the shards empty one set of boxes while the threads fill
 * another. */
#pragma once

#include "lib/match/shard.h"
#include "lib/model/operation.h"

struct ct_post {
    struct ct_trace *trace;
    unsigned thread_count, shard_count;
    bool by_communicator;
    uint32_t *box_of_process; /* for the messages to each process */
    /* Boxes are stb_ds arrays. Each thread has a row of them, and `delivered` has one more for what other tasks sent.
     */
    struct ct_endpoint ***filling, ***delivered;
};

void ct_post_open(struct ct_trace *trace, unsigned thread_count, unsigned shard_count, struct ct_post *post);
void ct_post_close(struct ct_post *post);

/* A message goes to the shard of its receiver, and what can have no partner stays with its own process. Collectives are
 * spread over all shards of the team. */
CT_INLINE uint32_t ct_post_box(const struct ct_post *post, uint32_t process, const struct ct_operation *operation,
                               bool is_orphan)
{
    if (operation->op == CT_OP_SEND && !is_orphan) {
        const struct ct_member *peer = ct_operation_peer(operation);
        return post->box_of_process[peer != NULL && peer->process != NULL ? peer->process->index : process];
    }
    if (operation->op == CT_OP_RECV || is_orphan)
        return post->box_of_process[process];
    const struct ct_team *team = &post->trace->team;
    const struct ct_comm *comm = operation->comm;
    uint32_t number = post->by_communicator ? 0 : (uint32_t)operation->sequence + operation->round;
    unsigned task = (comm->index + number) % team->task_count;
    if (task != team->task)
        return post->shard_count + task;
    /* A shard keeps the memory that its largest collective took, so the larger they are, the fewer shards get them. */
    uint32_t spread_mask = (uint32_t)((uint64_t)UINT16_MAX >> (32 - __builtin_clz(comm->size | 1)));
    return (comm->index / team->task_count + (number / team->task_count & spread_mask)) % post->shard_count;
}

/* All tasks call this between two rounds. */
void ct_post_deliver(struct ct_post *post);

/* Gives a shard what was delivered to it. */
void ct_post_empty(struct ct_post *post, unsigned index, struct ct_shard *shard);
