#include "tests/replay/jobs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "lib/format/format.h"
#include "lib/format/gpu_records.h"
#include "lib/journal/builder.h"

#define WORLD 0x77
#define STREAM 0xa000
#define CALL_NS 1000
#define BUCKETS 3
#define KERNELS_PER_BUCKET 4

enum function {
    INIT = CT_KEY_FIRST_FUNCTION,
    FINALIZE,
    SEND,
    RECV,
    IRECV,
    TEST,
    ALL_REDUCE,
    NCCL_ALL_REDUCE,
    SYNCHRONIZE,
};

enum stream {
    COMPUTE,
    NCCL,
};

struct rank {
    struct ct_builder *builder;
    int64_t now, free_at[2];
    uint64_t launches;
    unsigned short seed[3];
};

struct run {
    const struct job *job;
    struct rank ranks[JOB_RANKS];
    int step;
};

static void open_journal(struct rank *rank, const char *folder, int number, bool has_gpu)
{
    struct ct_builder *builder = rank->builder = ct_builder_open(folder, "host", number, JOB_RANKS);
    ct_builder_function(builder, "MPI_Init", CT_LIBRARY_MPI, CT_OP_INIT, 0);
    ct_builder_function(builder, "MPI_Finalize", CT_LIBRARY_MPI, CT_OP_FINALIZE, 0);
    ct_builder_function(builder, "MPI_Send", CT_LIBRARY_MPI, CT_OP_SEND, 0);
    ct_builder_function(builder, "MPI_Recv", CT_LIBRARY_MPI, CT_OP_RECV, 0);
    ct_builder_function(builder, "MPI_Irecv", CT_LIBRARY_MPI, CT_OP_RECV, CT_FLAG_NONBLOCKING);
    ct_builder_function(builder, "MPI_Test", CT_LIBRARY_MPI, CT_OP_TEST, 0);
    ct_builder_function(builder, "MPI_Allreduce", CT_LIBRARY_MPI, CT_OP_ALL_REDUCE, 0);
    ct_builder_function(builder, "ncclAllReduce", CT_LIBRARY_NCCL, CT_OP_ALL_REDUCE, CT_FLAG_ON_STREAM);
    ct_builder_function(builder, "cudaDeviceSynchronize", CT_LIBRARY_CUDA, CT_OP_SYNCHRONIZE, 0);
    ct_builder_world(builder, has_gpu ? CT_LIBRARY_NCCL : CT_LIBRARY_MPI, WORLD, "world");
    if (!has_gpu)
        return;
    ct_builder_define(builder, 0, CT_DEFINE_GPU_TIMING, (uint64_t[]){1}, 1, NULL);
    for (uint64_t stream = COMPUTE; stream <= NCCL; stream++) {
        ct_builder_define(builder, 0, CT_DEFINE_GPU_STREAM, (uint64_t[]){stream, 0, 1, 7 + stream}, 4, NULL);
        ct_builder_define(builder, 0, CT_DEFINE_KERNEL, &stream, 1, stream == COMPUTE ? "gemm" : "ncclDevKernel");
    }
}

static struct ct_words arguments(int peer)
{
    return ct_args_pack((struct ct_args){WORLD, 4096, peer, .element_size = 1, .extra = 4096});
}

/* `detail` is 0 for none. */
static void call_with(struct rank *rank, enum function function, struct ct_words words, int64_t end, unsigned detail,
                      struct ct_words detail_words)
{
    if (rank->builder != NULL) {
        ct_builder_enter(rank->builder, (uint64_t)rank->now, function, words);
        if (detail != 0)
            ct_builder_detail(rank->builder, detail, detail_words);
        ct_builder_leave(rank->builder, (uint64_t)end);
    }
    rank->now = end;
}

static void call(struct rank *rank, enum function function, int peer, int64_t end)
{
    call_with(rank, function, arguments(peer), end, 0, (struct ct_words){{0}});
}

static int64_t extra_ns(const struct run *run, int rank)
{
    const struct job *job = run->job;
    bool is_slow = job->rotates ? rank == run->step % JOB_RANKS : job->slow_ranks >> rank & 1;
    return is_slow && run->step >= job->first_step && run->step <= job->last_step && run->step % MAX(job->every, 1) == 0
               ? job->extra_ns
               : 0;
}

static int64_t noisy(struct run *run, int rank, int64_t ns)
{
    return ns + (int64_t)((double)ns * run->job->noise * erand48(run->ranks[rank].seed));
}

static void work(struct run *run, int rank, bool is_first)
{
    bool is_slow = is_first && !run->job->on_gpu && !run->job->on_link;
    run->ranks[rank].now += noisy(run, rank, run->job->work_ns) + (is_slow ? extra_ns(run, rank) : 0);
}

static void all_reduce(struct run *run)
{
    int64_t last = 0;
    for (int rank = 0; rank < JOB_RANKS; rank++)
        last = MAX(last, run->ranks[rank].now);
    for (int rank = 0; rank < JOB_RANKS; rank++)
        call(&run->ranks[rank], ALL_REDUCE, CT_PEER_NONE, last + run->job->transfer_ns);
}

static void receive(struct run *run, int rank, int from, int64_t sent)
{
    struct rank *self = &run->ranks[rank];
    bool is_slow = run->job->on_link && rank == (from + 1) % JOB_RANKS;
    int64_t end = MAX(self->now + CALL_NS, sent) + run->job->transfer_ns + (is_slow ? extra_ns(run, from) : 0);
    struct ct_words status = {{4096, ct_word_pair((uint32_t)from, 0)}}, request = {{5}};
    if (run->job->shape != JOB_POLLING) {
        call_with(self, RECV, arguments(from), end, CT_DETAIL_STATUS, status);
        return;
    }
    call_with(self, IRECV, arguments(from), self->now + CALL_NS, CT_DETAIL_REQUEST, request);
    for (; self->now + 15 * CALL_NS < end; self->now += 5 * CALL_NS)
        call_with(self, TEST, request, self->now + 10 * CALL_NS, 0, request);
    call_with(self, TEST, request, end, CT_DETAIL_COMPLETE, status);
}

static int64_t send(struct run *run, int rank, int to)
{
    int64_t sent = run->ranks[rank].now;
    call(&run->ranks[rank], SEND, to, sent + CALL_NS);
    return sent;
}

static void step_of_chain(struct run *run)
{
    int64_t sent = 0;
    for (int rank = 0; rank < JOB_RANKS; rank++) {
        if (rank > 0)
            receive(run, rank, rank - 1, sent);
        work(run, rank, true);
        if (rank + 1 < JOB_RANKS)
            sent = send(run, rank, rank + 1);
    }
    all_reduce(run);
}

static void step_of_ring(struct run *run)
{
    for (int rank = 0; rank < JOB_RANKS; rank++)
        work(run, rank, true);
    for (int shift = 1; shift < JOB_RANKS; shift += JOB_RANKS - 2) {
        int64_t sent[JOB_RANKS];
        for (int rank = 0; rank < JOB_RANKS; rank++)
            sent[(rank + shift) % JOB_RANKS] = send(run, rank, (rank + shift) % JOB_RANKS);
        for (int rank = 0; rank < JOB_RANKS; rank++)
            receive(run, rank, (rank + JOB_RANKS - shift) % JOB_RANKS, sent[rank]);
    }
}

static void note(const struct rank *rank, unsigned kind, struct ct_words words)
{
    if (rank->builder != NULL)
        ct_builder_note(rank->builder, (uint64_t)rank->now, kind, words.at, CT_WORD_COUNT, NULL);
}

static void note_kernel(struct rank *rank, enum stream stream, int64_t begin, int64_t end)
{
    note(rank, CT_NOTE_KERNEL,
         (struct ct_words){{(uint64_t)begin, (uint64_t)(end - begin + 1), rank->launches, 0, stream, stream}});
    rank->free_at[stream] = end;
}

static void compute(struct run *run, int number, int64_t not_before)
{
    struct rank *rank = &run->ranks[number];
    rank->now += 20 * CALL_NS;
    note(rank, CT_NOTE_LAUNCH, (struct ct_words){{++rank->launches, CT_LAUNCH_KERNEL}});
    int64_t begin = MAX(MAX(rank->now, not_before), rank->free_at[COMPUTE]) + CALL_NS;
    note_kernel(rank, COMPUTE, begin,
                begin + noisy(run, number, run->job->work_ns) + (run->job->on_gpu ? extra_ns(run, number) : 0));
}

static void all_reduce_on_stream(struct run *run)
{
    int64_t begins[JOB_RANKS], last = 0;
    for (int rank = 0; rank < JOB_RANKS; rank++) {
        struct rank *self = &run->ranks[rank];
        self->now += CALL_NS;
        if (self->builder != NULL)
            ct_builder_enter(self->builder, (uint64_t)self->now, NCCL_ALL_REDUCE,
                             ct_args_pack((struct ct_args){WORLD, 4096, CT_PEER_NONE, .element_size = 1, .extra = 4096,
                                                           .stream = STREAM}));
        note(self, CT_NOTE_LAUNCH, (struct ct_words){{++self->launches, CT_LAUNCH_KERNEL, STREAM}});
        self->now += CALL_NS;
        if (self->builder != NULL)
            ct_builder_leave(self->builder, (uint64_t)self->now);
        begins[rank] = MAX(self->now, MAX(self->free_at[COMPUTE], self->free_at[NCCL])) + CALL_NS;
        last = MAX(last, begins[rank]);
    }
    for (int rank = 0; rank < JOB_RANKS; rank++)
        note_kernel(&run->ranks[rank], NCCL, begins[rank], last + run->job->transfer_ns);
}

static void step_of_training(struct run *run)
{
    for (int rank = 0; rank < JOB_RANKS; rank++)
        work(run, rank, true);
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        for (int kernel = 0; kernel < KERNELS_PER_BUCKET; kernel++)
            for (int rank = 0; rank < JOB_RANKS; rank++)
                compute(run, rank, 0);
        all_reduce_on_stream(run);
    }
    for (int rank = 0; rank < JOB_RANKS; rank++) {
        struct rank *self = &run->ranks[rank];
        compute(run, rank, self->free_at[NCCL]);
        self->now += CALL_NS;
        if (run->job->hides_sync)
            self->now = self->free_at[COMPUTE] + CALL_NS;
        else
            call_with(self, SYNCHRONIZE, (struct ct_words){{0}}, self->free_at[COMPUTE] + CALL_NS, 0,
                      (struct ct_words){{0}});
    }
}

static void run_step(struct run *run)
{
    if (run->job->shape == JOB_TRAINING) {
        step_of_training(run);
    } else if (run->job->shape == JOB_CHAIN) {
        step_of_chain(run);
    } else if (run->job->shape != JOB_ALL_REDUCE) {
        step_of_ring(run);
    } else {
        for (int half = 0; half < 2; half++) {
            for (int rank = 0; rank < JOB_RANKS; rank++)
                work(run, rank, half == 0);
            all_reduce(run);
        }
    }
}

int64_t job_run(const struct job *job, const char *folder, int64_t *step_begins)
{
    struct run run = {.job = job};
    for (int rank = 0; rank < JOB_RANKS; rank++) {
        run.ranks[rank].seed[2] = (unsigned short)(7919 * (rank + 1));
        if (folder != NULL)
            open_journal(&run.ranks[rank], folder, rank, job->shape == JOB_TRAINING);
        call_with(&run.ranks[rank], INIT, (struct ct_words){{0}}, CALL_NS, 0, (struct ct_words){{0}});
    }
    for (; run.step < job->steps; run.step++) {
        if (step_begins != NULL)
            step_begins[run.step] = run.ranks[0].now;
        run_step(&run);
    }
    int64_t end = 0;
    for (int rank = 0; rank < JOB_RANKS; rank++)
        end = MAX(end, run.ranks[rank].now + CALL_NS);
    for (int rank = 0; folder != NULL && rank < JOB_RANKS; rank++) {
        call_with(&run.ranks[rank], FINALIZE, (struct ct_words){{0}}, end, 0, (struct ct_words){{0}});
        ct_builder_close(run.ranks[rank].builder, (uint64_t)end, true);
    }
    return end;
}
