/* For this package's tests: makes up the journals of a job, call by call, and analyzes them. Times are milliseconds. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/analysis/hang/hang.h"
#include "lib/journal/builder.h"

/* Every rank has two communicators and a window of all ranks for MPI, two for NCCL, and an NVSHMEM team. */
enum {
    WORLD = 1,
    COPY,
    DP,
    TP,
    TEAM,
    WINDOW
};

enum function {
    INIT,
    FINALIZE,
    ABORT,
    SEND,
    SSEND,
    RECV,
    ISEND,
    IRECV,
    WAITALL,
    WAITANY,
    TEST,
    BARRIER,
    BCAST,
    ALLREDUCE,
    IALLREDUCE,
    GATHERV,
    COMM_FREE,
    NCCL_ALLREDUCE,
    NCCL_SEND,
    NCCL_RECV,
    NCCL_ABORT,
    STREAM_SYNC,
    EVENT_SYNC,
    SHMEM_BARRIER,
    SHMEM_WAIT,
    WIN_LOCK,
    WIN_UNLOCK,
    WIN_FLUSH,
    WIN_POST,
    WIN_START,
    WIN_COMPLETE,
    WIN_WAIT,
    FETCH,
};

void begin_job(int size);

/* Ends a rank's journal at this time. The others end at the time of analyze(), in its state. */
void end_rank(int rank, uint64_t time, enum ct_process_state state);

/* The same, as the agent saw it: by this signal, or with that status if the signal is 0. */
void end_with(int rank, uint64_t time, int signal, int exit_status);
/* The agent saw the death of that rank only at this later time. */
void delay_death(int rank, uint64_t time);
void raise_exception(int rank, uint64_t time, const char *type);

/* The result holds until the next begin_job. */
const struct ct_hang *analyze(uint64_t time, enum ct_process_state state);
struct ct_trace *trace_of_job(void);
int forget_job(void **state);
#define JOB_TEST(test) cmocka_unit_test_teardown(test, forget_job)

/* Has the agent sum up what all ranks have done so far. The analysis then starts at that checkpoint. */
void sum_up(void);

/* These leave out a rank's journal, and mark it as filtered. */
void drop_journal(int rank);
void filter_calls(int rank);

struct ct_builder *builder_of(int rank);
uint64_t now_of(int rank);
void idle_until(int rank, uint64_t time);

struct ct_args on(uint64_t comm, uint64_t count);
struct ct_args with(int32_t peer, int32_t tag);

/* A call that does not return, or until leave(); and one that returns within the millisecond. */
void enter(int rank, enum function function, struct ct_args args);
void leave(int rank);
void call(int rank, enum function function, struct ct_args args);

void post(int rank, enum function function, struct ct_args args, uint64_t request);
void await(int rank, enum function function, uint64_t first, uint64_t second);

/* A run of polls from now to `until`, of which this share in percent is spent inside the library. */
void poll_until(int rank, uint64_t request, uint64_t until, uint64_t count, uint64_t percent);

/* Enqueues an operation with a kernel that CUPTI watches. The kernel ends at once, or never. */
void launch(int rank, enum function function, struct ct_args args, uint64_t stream, bool finishes);
void launch_own_kernel(int rank, uint64_t stream, bool finishes);

/* For samples and stacks. In the path, line 1 of train.py has called the given line. */
uint64_t thread_of(int rank);
uint64_t define_path(int rank, uint64_t line);
void note_of_sampler(int rank, uint64_t time, unsigned kind, const void *words, size_t size);

/* Samples find the rank at one line until that time, using this share of a core in percent. */
void stay_until(int rank, uint64_t until, uint64_t line, enum ct_thread_state state, uint64_t percent);

/* "deadlock 0 1": the verdict and the culprits. */
const char *answer_of(const struct ct_hang *hang);
