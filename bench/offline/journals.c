/* The workload as journals. */
#include "bench/offline/workload.h"
#include "lib/journal/builder.h"

enum {
    WORLD = 1,
    RECEIVE_REQUEST,
    SEND_REQUEST,
};

struct rank {
    struct ct_builder *builder;
    int32_t left, right;
    uint32_t irecv, isend, waitall, send, recv, allreduce;
};

static struct ct_words message(int32_t peer, int32_t tag, uint64_t count)
{
    return ct_args_pack((struct ct_args){WORLD, count, peer, tag, sizeof(double), .type = CT_TYPE_FLOAT64});
}

static void write_call(struct ct_builder *builder, uint64_t time, uint32_t key, struct ct_words words, unsigned detail,
                       struct ct_words detail_words)
{
    ct_builder_enter(builder, time, key, words);
    if (detail != 0)
        ct_builder_detail(builder, detail, detail_words);
    ct_builder_leave(builder, time + 900);
}

static void write_step(const struct rank *rank, uint64_t step)
{
    struct ct_builder *builder = rank->builder;
    uint64_t time = step * CT_WORKLOAD_STEP_NS;
    uint64_t count = 1024 + step % 4;
    write_call(builder, time + 1000, rank->irecv, message(rank->left, 1, count), CT_DETAIL_REQUEST,
               (struct ct_words){{RECEIVE_REQUEST}});
    write_call(builder, time + 2000, rank->isend, message(rank->right, 1, count), CT_DETAIL_REQUEST,
               (struct ct_words){{SEND_REQUEST}});
    ct_builder_enter(builder, time + 3000, rank->waitall, (struct ct_words){{RECEIVE_REQUEST, SEND_REQUEST}});
    ct_builder_detail(builder, CT_DETAIL_COMPLETE, (struct ct_words){{8 * count, ct_word_pair(rank->left, 1), 0}});
    ct_builder_detail(builder, CT_DETAIL_COMPLETE, (struct ct_words){{0, 0, 1}});
    ct_builder_leave(builder, time + 8000);
    write_call(builder, time + 9000, rank->send, message(rank->right, 2, 1), 0, (struct ct_words){0});
    write_call(builder, time + 10000, rank->recv, message(rank->left, 2, 1), CT_DETAIL_STATUS,
               (struct ct_words){{8, ct_word_pair(rank->left, 2)}});
    if ((step + 1) % CT_WORKLOAD_STEPS_PER_ALL_REDUCE == 0) {
        struct ct_args sum = {WORLD, 1, CT_PEER_NONE, 0, 8, CT_TYPE_FLOAT64, CT_REDUCTION_SUM, .extra = 8};
        write_call(builder, time + 12000, rank->allreduce, ct_args_pack(sum), 0, (struct ct_words){0});
    }
}

void ct_made_up_job_write_journals(struct ct_made_up_job workload, const char *folder)
{
    for (int i = 0; i < workload.ranks; i++) {
        struct ct_builder *builder = ct_builder_open(folder, "host", i, workload.ranks);
        struct rank rank = {builder, (i + workload.ranks - 1) % workload.ranks, .right = (i + 1) % workload.ranks};
        ct_builder_world(builder, CT_LIBRARY_MPI, WORLD, "MPI_COMM_WORLD");
        rank.irecv = ct_builder_function(builder, "MPI_Irecv", CT_LIBRARY_MPI, CT_OP_RECV, CT_FLAG_NONBLOCKING);
        rank.isend = ct_builder_function(builder, "MPI_Isend", CT_LIBRARY_MPI, CT_OP_SEND, CT_FLAG_NONBLOCKING);
        rank.waitall = ct_builder_function(builder, "MPI_Waitall", CT_LIBRARY_MPI, CT_OP_WAIT, 0);
        rank.send = ct_builder_function(builder, "MPI_Send", CT_LIBRARY_MPI, CT_OP_SEND, 0);
        rank.recv = ct_builder_function(builder, "MPI_Recv", CT_LIBRARY_MPI, CT_OP_RECV, 0);
        rank.allreduce = ct_builder_function(builder, "MPI_Allreduce", CT_LIBRARY_MPI, CT_OP_ALL_REDUCE, 0);
        for (uint64_t step = 0; step < workload.steps; step++)
            write_step(&rank, step);
        ct_builder_close(builder, workload.steps * CT_WORKLOAD_STEP_NS, true);
    }
}
