#include "lib/analysis/hang/fixture.h"

#include <ftw.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/export/hang/report.h"
#include "lib/summary/summary.h"

#define MS 1000000ULL
#define STEP_NS 1000

static const struct {
    const char *name;
    enum ct_library library;
    enum ct_op op;
    uint32_t flags;
} functions[] = {
    [INIT] = {"MPI_Init", CT_LIBRARY_MPI, CT_OP_INIT, 0},
    [FINALIZE] = {"MPI_Finalize", CT_LIBRARY_MPI, CT_OP_FINALIZE, 0},
    [ABORT] = {"MPI_Abort", CT_LIBRARY_MPI, CT_OP_ABORT, 0},
    [SEND] = {"MPI_Send", CT_LIBRARY_MPI, CT_OP_SEND, 0},
    [SSEND] = {"MPI_Ssend", CT_LIBRARY_MPI, CT_OP_SEND, CT_FLAG_SYNCHRONOUS},
    [RECV] = {"MPI_Recv", CT_LIBRARY_MPI, CT_OP_RECV, 0},
    [ISEND] = {"MPI_Isend", CT_LIBRARY_MPI, CT_OP_SEND, CT_FLAG_NONBLOCKING},
    [IRECV] = {"MPI_Irecv", CT_LIBRARY_MPI, CT_OP_RECV, CT_FLAG_NONBLOCKING},
    [WAITALL] = {"MPI_Waitall", CT_LIBRARY_MPI, CT_OP_WAIT, 0},
    [WAITANY] = {"MPI_Waitany", CT_LIBRARY_MPI, CT_OP_WAIT, CT_FLAG_ANY},
    [TEST] = {"MPI_Test", CT_LIBRARY_MPI, CT_OP_TEST, 0},
    [BARRIER] = {"MPI_Barrier", CT_LIBRARY_MPI, CT_OP_BARRIER, 0},
    [BCAST] = {"MPI_Bcast", CT_LIBRARY_MPI, CT_OP_BROADCAST, 0},
    [ALLREDUCE] = {"MPI_Allreduce", CT_LIBRARY_MPI, CT_OP_ALL_REDUCE, 0},
    [IALLREDUCE] = {"MPI_Iallreduce", CT_LIBRARY_MPI, CT_OP_ALL_REDUCE, CT_FLAG_NONBLOCKING},
    [GATHERV] = {"MPI_Gatherv", CT_LIBRARY_MPI, CT_OP_GATHER, CT_FLAG_VARYING},
    [COMM_FREE] = {"MPI_Comm_free", CT_LIBRARY_MPI, CT_OP_DESTROY, CT_FLAG_COLLECTIVE},
    [NCCL_ALLREDUCE] = {"ncclAllReduce", CT_LIBRARY_NCCL, CT_OP_ALL_REDUCE, CT_FLAG_ON_STREAM},
    [NCCL_SEND] = {"ncclSend", CT_LIBRARY_NCCL, CT_OP_SEND, CT_FLAG_ON_STREAM},
    [NCCL_RECV] = {"ncclRecv", CT_LIBRARY_NCCL, CT_OP_RECV, CT_FLAG_ON_STREAM},
    [NCCL_ABORT] = {"ncclCommAbort", CT_LIBRARY_NCCL, CT_OP_DESTROY, 0},
    [STREAM_SYNC] = {"cudaStreamSynchronize", CT_LIBRARY_CUDA, CT_OP_SYNCHRONIZE, 0},
    [EVENT_SYNC] = {"cudaEventSynchronize", CT_LIBRARY_CUDA, CT_OP_SYNCHRONIZE, 0},
    [SHMEM_BARRIER] = {"nvshmem_barrier_all", CT_LIBRARY_NVSHMEM, CT_OP_BARRIER, 0},
    [SHMEM_WAIT] = {"nvshmem_int_wait_until", CT_LIBRARY_NVSHMEM, CT_OP_WAIT_VALUE, 0},
    [WIN_LOCK] = {"MPI_Win_lock", CT_LIBRARY_MPI, CT_OP_LOCK, 0},
    [WIN_UNLOCK] = {"MPI_Win_unlock", CT_LIBRARY_MPI, CT_OP_UNLOCK, 0},
    [WIN_FLUSH] = {"MPI_Win_flush", CT_LIBRARY_MPI, CT_OP_FLUSH, 0},
    [WIN_POST] = {"MPI_Win_post", CT_LIBRARY_MPI, CT_OP_EXPOSE_BEGIN, 0},
    [WIN_START] = {"MPI_Win_start", CT_LIBRARY_MPI, CT_OP_ACCESS_BEGIN, 0},
    [WIN_COMPLETE] = {"MPI_Win_complete", CT_LIBRARY_MPI, CT_OP_ACCESS_END, 0},
    [WIN_WAIT] = {"MPI_Win_wait", CT_LIBRARY_MPI, CT_OP_EXPOSE_END, 0},
    [FETCH] = {"MPI_Fetch_and_op", CT_LIBRARY_MPI, CT_OP_FETCH, CT_FLAG_NONBLOCKING},
};

struct rank {
    struct ct_builder *builder; /* NULL once its journal has ended */
    uint64_t now, launches;
    uint32_t first_key;
    enum ct_process_state state;
    struct ct_process_death death;
};

static struct job {
    char folder[PATH_MAX / 2];
    struct rank *ranks;
    struct ct_trace *trace;
    struct ct_hang hang;
} job;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int forget_job(void **state)
{
    (void)state;
    if (job.trace != NULL) {
        ct_hang_free(&job.hang);
        ct_trace_close(job.trace);
    }
    if (job.folder[0] != '\0')
        nftw(job.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arrfree(job.ranks);
    job = (struct job){0};
    return 0;
}

static void define_comm(int rank, enum ct_library library, uint64_t handle, const char *name)
{
    uint64_t words[] = {
        library,       handle == WINDOW ? CT_OBJECT_WINDOW : CT_OBJECT_COMMUNICATOR, handle, handle, arrlenu(job.ranks),
        (uint64_t)rank};
    ct_builder_define(builder_of(rank), 0, CT_DEFINE_OBJECT, words, CT_LENGTH(words), name);
}

static void begin_rank(int rank, int size)
{
    struct ct_builder *builder = ct_builder_open(job.folder, "n1", rank, size);
    job.ranks[rank] = (struct rank){.builder = builder};
    for (size_t i = 0; i < CT_LENGTH(functions); i++)
        job.ranks[rank].first_key =
            ct_builder_function(builder, functions[i].name, functions[i].library, functions[i].op, functions[i].flags) -
            (uint32_t)i;
    ct_builder_world(builder, CT_LIBRARY_MPI, WORLD, "world");
    define_comm(rank, CT_LIBRARY_MPI, COPY, "copy");
    define_comm(rank, CT_LIBRARY_NCCL, DP, "dp");
    define_comm(rank, CT_LIBRARY_NCCL, TP, "tp");
    define_comm(rank, CT_LIBRARY_NVSHMEM, TEAM, "team");
    define_comm(rank, CT_LIBRARY_MPI, WINDOW, "window");
    ct_builder_define(builder, 0, CT_DEFINE_GPU_TIMING, (uint64_t[]){1}, 1, NULL);
    ct_builder_define(builder, 0, CT_DEFINE_GPU_STREAM, (uint64_t[]){0, 0, 1, 7}, 4, NULL);
    ct_builder_define(builder, 0, CT_DEFINE_KERNEL, (uint64_t[]){0}, 1, "kernel");
    call(rank, INIT, (struct ct_args){0});
}

void begin_job(int size)
{
    forget_job(NULL);
    const char *scratch = getenv("TEST_TMPDIR");
    snprintf(job.folder, sizeof job.folder, "%s/job-XXXXXX", scratch != NULL ? scratch : "/tmp");
    assert_non_null(mkdtemp(job.folder));
    arrsetlen(job.ranks, size);
    for (int rank = 0; rank < size; rank++)
        begin_rank(rank, size);
}

void end_rank(int rank, uint64_t time, enum ct_process_state state)
{
    idle_until(rank, time);
    ct_builder_close(builder_of(rank), job.ranks[rank].now, state == CT_PROCESS_EXITED);
    job.ranks[rank].builder = NULL;
    job.ranks[rank].state = state;
}

/* Both reports are written too, so that every finding of every test is put into words. */
const struct ct_hang *analyze(uint64_t time, enum ct_process_state state)
{
    for (int rank = 0; rank < arrlen(job.ranks); rank++) {
        if (job.ranks[rank].builder != NULL)
            end_rank(rank, time, state);
    }
    struct ct_error error;
    const struct ct_trace_options options = {.skip = {.kind = CT_SKIP_TO_END}};
    if (!ct_trace_open(&(const char *){job.folder}, 1, &options, &job.trace, &error))
        fail_msg("%s", error.message);
    /* Only a spool tells a running process from a dead one, and built journals have none. */
    const struct ct_trace_info *info = ct_trace_info(job.trace);
    for (size_t i = 0; i < info->process_count; i++) {
        struct ct_process *process = (struct ct_process *)&info->processes[i];
        process->state = job.ranks[process->rank].state;
        process->death = job.ranks[process->rank].death;
    }
    ct_hang_analyze(job.trace, &(struct ct_hang_options){.patience = CT_HANG_DEFAULT_PATIENCE}, &job.hang);

    FILE *out = fopen("/dev/null", "we");
    ct_hang_write_text(job.trace, &job.hang, getenv("SHOW_REPORTS") != NULL ? stdout : out);
    ct_hang_write_json(job.trace, &job.hang, out);
    fclose(out);
    return &job.hang;
}

struct ct_trace *trace_of_job(void)
{
    return job.trace;
}

void sum_up(void)
{
    for (int rank = 0; rank < arrlen(job.ranks); rank++) {
        char stem[PATH_MAX];
        snprintf(stem, sizeof stem, "%s/journal/n1/%d-built", job.folder, rank);
        ct_builder_flush(builder_of(rank), job.ranks[rank].now += MS);
        struct ct_summary_order order = {stem, 0600, job.ranks[rank].now, .most_bytes = UINT32_MAX};
        assert_true(ct_summary_add(&order, &(struct ct_summary_progress){0}));
    }
}

void drop_journal(int rank)
{
    char path[PATH_MAX];
    end_rank(rank, 0, CT_PROCESS_DEAD);
    snprintf(path, sizeof path, "%s/journal/n1/%d-built.ctj", job.folder, rank);
    assert_int_equal(remove(path), 0);
}

void filter_calls(int rank)
{
    uint64_t words[] = {CT_LIBRARY_MPI, CT_OP_ALL_REDUCE, 0};
    ct_builder_define(builder_of(rank), 0, CT_DEFINE_FILTER, words, CT_LENGTH(words), "MPI_Allreduce");
}

struct ct_builder *builder_of(int rank)
{
    return job.ranks[rank].builder;
}

uint64_t now_of(int rank)
{
    return job.ranks[rank].now / MS;
}

void idle_until(int rank, uint64_t time)
{
    if (time * MS > job.ranks[rank].now)
        job.ranks[rank].now = time * MS;
}

static uint64_t tick(int rank)
{
    return job.ranks[rank].now += STEP_NS;
}

struct ct_args on(uint64_t comm, uint64_t count)
{
    return (struct ct_args){
        .object = comm, .count = count, .element_size = 4, .type = CT_TYPE_INT32, .extra = 4 * count};
}

struct ct_args with(int32_t peer, int32_t tag)
{
    return (struct ct_args){
        .object = WORLD, .count = 1, .peer = peer, .tag = tag, .element_size = 4, .type = CT_TYPE_INT32};
}

static void enter_with(int rank, enum function function, struct ct_words words)
{
    ct_builder_enter(builder_of(rank), tick(rank), job.ranks[rank].first_key + function, words);
}

void enter(int rank, enum function function, struct ct_args args)
{
    enter_with(rank, function, ct_args_pack(args));
}

void leave(int rank)
{
    ct_builder_leave(builder_of(rank), tick(rank));
}

void call(int rank, enum function function, struct ct_args args)
{
    enter(rank, function, args);
    leave(rank);
}

void post(int rank, enum function function, struct ct_args args, uint64_t request)
{
    enter(rank, function, args);
    ct_builder_detail(builder_of(rank), CT_DETAIL_REQUEST, (struct ct_words){{request}});
    leave(rank);
}

void await(int rank, enum function function, uint64_t first, uint64_t second)
{
    enter_with(rank, function, (struct ct_words){{first, second}});
}

void poll_until(int rank, uint64_t request, uint64_t until, uint64_t count, uint64_t percent)
{
    uint64_t inside = (until - now_of(rank)) * MS / 100 * percent;
    await(rank, TEST, request, 0);
    ct_builder_detail(builder_of(rank), CT_DETAIL_POLLS, (struct ct_words){{count, inside}});
    idle_until(rank, until);
    leave(rank);
}

void launch_own_kernel(int rank, uint64_t stream, bool finishes)
{
    uint64_t id = ++job.ranks[rank].launches;
    ct_builder_note(builder_of(rank), tick(rank), CT_NOTE_LAUNCH, (uint64_t[]){id, CT_LAUNCH_KERNEL, stream}, 3, NULL);
    uint64_t record[] = {tick(rank), 2, id, 0, 0, 0, 1, 1};
    if (finishes)
        ct_builder_note(builder_of(rank), tick(rank), CT_NOTE_KERNEL, record, CT_LENGTH(record), NULL);
}

void launch(int rank, enum function function, struct ct_args args, uint64_t stream, bool finishes)
{
    args.stream = stream;
    enter(rank, function, args);
    launch_own_kernel(rank, stream, finishes);
    leave(rank);
}

uint64_t thread_of(int rank)
{
    return 1000 + (uint64_t)rank;
}

uint64_t define_path(int rank, uint64_t line)
{
    const struct ct_frame_words outer = {7, 1}, inner = {7, line};
    uint64_t id = ct_path_extend(ct_path_extend(0, outer), inner);
    ct_builder_define(builder_of(rank), 0, CT_DEFINE_PYTHON_CODE, &outer.code, 1, "train.py");
    ct_builder_define(builder_of(rank), 0, CT_DEFINE_PATH, (uint64_t[]){id, 0, 7, 1, 7, line}, 6, NULL);
    return id;
}

void note_of_sampler(int rank, uint64_t time, unsigned kind, const void *words, size_t size)
{
    ct_builder_samples(builder_of(rank));
    ct_builder_note(builder_of(rank), time * MS, kind, words, size / sizeof(uint64_t), "app");
    ct_builder_thread(builder_of(rank), 0);
}

void stay_until(int rank, uint64_t until, uint64_t line, enum ct_thread_state state, uint64_t percent)
{
    struct ct_sample_words words = {thread_of(rank), define_path(rank, line), state, .wall_us = 100000,
                                    .cpu_us = percent * 1000};
    for (uint64_t time = now_of(rank) + 100; time < until; time += 100)
        note_of_sampler(rank, time, CT_NOTE_SAMPLE, &words, sizeof words);
    idle_until(rank, until);
}

void raise_exception(int rank, uint64_t time, const char *type)
{
    ct_builder_define(builder_of(rank), time * MS, CT_DEFINE_EXCEPTION, &(uint64_t){define_path(rank, 9)}, 1, type);
}

void end_with(int rank, uint64_t time, int signal, int exit_status)
{
    end_rank(rank, time, signal != 0 ? CT_PROCESS_DEAD : CT_PROCESS_EXITED);
    job.ranks[rank].death = (struct ct_process_death){true, true, (int64_t)(time * MS), signal, exit_status, false};
}

void delay_death(int rank, uint64_t time)
{
    job.ranks[rank].death.time = (int64_t)(time * MS);
}

const char *answer_of(const struct ct_hang *hang)
{
    static const char *const words[] = {"finished", "running", "deadlock", "missing", "mismatch", "dead", "unknown"};
    static char text[256];
    const int32_t *culprits = hang->findings != NULL ? hang->findings->culprits : NULL;
    int length = snprintf(text, sizeof text, "%s", words[hang->verdict]);
    for (size_t i = 0; i < arrlenu(culprits) && i < 16; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, " %d", culprits[i]);
    return text;
}
