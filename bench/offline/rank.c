#include "bench/offline/rank.h"

#include <stdio.h>

#define WORLD 1
#define SKEW_PER_HOST_NS 70000

struct ct_made_up_rank ct_made_up_rank_open(struct ct_made_up_job job, const char *folder, int rank)
{
    int64_t host = (int64_t)rank * job.hosts / job.ranks;
    char name[32];
    snprintf(name, sizeof name, "host%d", (int)host);
    struct ct_builder *builder = ct_builder_open(folder, name, rank, job.ranks);
    struct ct_made_up_rank made = {builder, .skew = (uint64_t)(host % 7) * SKEW_PER_HOST_NS};
    ct_builder_world(builder, CT_LIBRARY_MPI, WORLD, "MPI_COMM_WORLD");
    made.irecv = ct_builder_function(builder, "MPI_Irecv", CT_LIBRARY_MPI, CT_OP_RECV, CT_FLAG_NONBLOCKING);
    made.isend = ct_builder_function(builder, "MPI_Isend", CT_LIBRARY_MPI, CT_OP_SEND, CT_FLAG_NONBLOCKING);
    made.waitall = ct_builder_function(builder, "MPI_Waitall", CT_LIBRARY_MPI, CT_OP_WAIT, 0);
    made.send = ct_builder_function(builder, "MPI_Send", CT_LIBRARY_MPI, CT_OP_SEND, 0);
    made.recv = ct_builder_function(builder, "MPI_Recv", CT_LIBRARY_MPI, CT_OP_RECV, 0);
    made.allreduce = ct_builder_function(builder, "MPI_Allreduce", CT_LIBRARY_MPI, CT_OP_ALL_REDUCE, 0);
    made.request_free = ct_builder_function(builder, "MPI_Request_free", CT_LIBRARY_MPI, CT_OP_REQUEST_FREE, 0);
    return made;
}

void ct_made_up_rank_close(const struct ct_made_up_rank *rank, uint64_t time)
{
    ct_builder_close(rank->builder, rank->skew + time, true);
}

static struct ct_words arguments_of(struct ct_made_up_message message)
{
    return ct_args_pack(
        (struct ct_args){WORLD, message.count, message.peer, message.tag, sizeof(double), .type = CT_TYPE_FLOAT64});
}

static struct ct_words status_of(struct ct_made_up_message message)
{
    return (struct ct_words){{sizeof(double) * message.count, ct_word_pair(message.peer, message.tag)}};
}

void ct_made_up_send(const struct ct_made_up_rank *rank, uint64_t time, struct ct_made_up_message message)
{
    ct_builder_enter(rank->builder, rank->skew + time, rank->send, arguments_of(message));
    ct_builder_leave(rank->builder, rank->skew + time + CT_MADE_UP_CALL_NS);
}

void ct_made_up_receive(const struct ct_made_up_rank *rank, uint64_t begin, uint64_t end, bool from_any,
                        struct ct_made_up_message message)
{
    struct ct_made_up_message wanted = {from_any ? CT_PEER_ANY : message.peer, message.tag, message.count};
    ct_builder_enter(rank->builder, rank->skew + begin, rank->recv, arguments_of(wanted));
    ct_builder_detail(rank->builder, CT_DETAIL_STATUS, status_of(message));
    ct_builder_leave(rank->builder, rank->skew + end);
}

void ct_made_up_enter_all_reduce(const struct ct_made_up_rank *rank, uint64_t begin)
{
    struct ct_args sum = {WORLD, 1, CT_PEER_NONE, 0, 8, CT_TYPE_FLOAT64, CT_REDUCTION_SUM, .extra = 8};
    ct_builder_enter(rank->builder, rank->skew + begin, rank->allreduce, ct_args_pack(sum));
}

void ct_made_up_all_reduce(const struct ct_made_up_rank *rank, uint64_t begin, uint64_t end)
{
    ct_made_up_enter_all_reduce(rank, begin);
    ct_builder_leave(rank->builder, rank->skew + end);
}

void ct_made_up_post(const struct ct_made_up_rank *rank, uint64_t time, uint32_t key, struct ct_made_up_message message,
                     uint64_t request)
{
    ct_builder_enter(rank->builder, rank->skew + time, key, arguments_of(message));
    ct_builder_detail(rank->builder, CT_DETAIL_REQUEST, (struct ct_words){{request}});
    ct_builder_leave(rank->builder, rank->skew + time + CT_MADE_UP_CALL_NS);
}

void ct_made_up_free(const struct ct_made_up_rank *rank, uint64_t time, uint64_t request)
{
    ct_builder_enter(rank->builder, rank->skew + time, rank->request_free, (struct ct_words){{request}});
    ct_builder_leave(rank->builder, rank->skew + time + CT_MADE_UP_CALL_NS);
}

void ct_made_up_wait(const struct ct_made_up_rank *rank, uint64_t begin, uint64_t end,
                     struct ct_made_up_message received, uint64_t request)
{
    ct_builder_enter(rank->builder, rank->skew + begin, rank->waitall, (struct ct_words){{request, request + 1}});
    ct_builder_detail(rank->builder, CT_DETAIL_COMPLETE, status_of(received));
    ct_builder_detail(rank->builder, CT_DETAIL_COMPLETE, (struct ct_words){{0, 0, 1}});
    ct_builder_leave(rank->builder, rank->skew + end);
}
