/* An MPI program that goes wrong in the way that its first argument names, at the rank that its second one names. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/hang/scenes.h"

#define LARGE (1 << 20)

static int next, previous;
static int numbers[LARGE], sums[64];

static void sum(MPI_Comm comm)
{
    MPI_Allreduce(numbers, sums, 8, MPI_INT, MPI_SUM, comm);
}

static void receive(int source, int tag)
{
    MPI_Recv(sums, 1, MPI_INT, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void stall(void)
{
    if (rank == culprit)
        sleep_for_ever();
    sum(MPI_COMM_WORLD);
}

static void skip(void)
{
    if (rank != culprit)
        sum(MPI_COMM_WORLD);
}

static void skip_to_other(void)
{
    skip();
    MPI_Barrier(MPI_COMM_WORLD);
}

static void skip_broadcast(void)
{
    if (rank != culprit)
        MPI_Bcast(numbers, 1, MPI_INT, (culprit + 1) % size, MPI_COMM_WORLD);
}

static void quit(void)
{
    if (rank == culprit)
        exit(0);
    sum(MPI_COMM_WORLD);
}

static void crash(void)
{
    if (rank == culprit)
        raise(SIGKILL);
    sum(MPI_COMM_WORLD);
}

/* The rank before the culprit is at work, and another waits for it, when the culprit ends the job. */
static bool is_bystander(void)
{
    int worker = (culprit + size - 1) % size;
    if (rank == worker)
        sleep_for_ever();
    if (rank != culprit)
        receive(worker, 0);
    usleep(100000);
    return rank != culprit;
}

static void bad_rank(void)
{
    if (!is_bystander())
        MPI_Send(numbers, 1, MPI_INT, size, 0, MPI_COMM_WORLD);
}

static void truncated(void)
{
    if (previous == culprit)
        MPI_Send(numbers, 8, MPI_INT, culprit, 0, MPI_COMM_WORLD);
    if (!is_bystander())
        receive(MPI_ANY_SOURCE, MPI_ANY_TAG);
}

static void failed_assertion(void)
{
    if (!is_bystander())
        abort();
}

/* All make a pause, as for a checkpoint, and the culprit later stops after the same call. */
static void pause_then_stall(void)
{
    for (int step = 0;; step++) {
        if (step == 2)
            sleep(4);
        if (step == 6 && rank == culprit)
            sleep_for_ever();
        sum(MPI_COMM_WORLD);
    }
}

static void held_lock(void)
{
    MPI_Win window;
    MPI_Win_create(sums, sizeof sums, sizeof *sums, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (next == culprit)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == culprit) {
        MPI_Win_lock(MPI_LOCK_SHARED, previous, 0, window);
        MPI_Get(numbers, 1, MPI_INT, previous, 0, 1, MPI_INT, window);
        MPI_Win_unlock(previous, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void give_up(void)
{
    if (rank == culprit)
        MPI_Abort(MPI_COMM_WORLD, 3);
    sum(MPI_COMM_WORLD);
}

static void count(void)
{
    MPI_Allreduce(numbers, sums, rank == culprit ? 4 : 8, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void type(void)
{
    MPI_Allreduce(numbers, sums, 8, rank == culprit ? MPI_FLOAT : MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void reduction(void)
{
    MPI_Allreduce(numbers, sums, 8, MPI_INT, rank == culprit ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
}

static void root(void)
{
    MPI_Bcast(numbers, 8, MPI_INT, rank == culprit ? 1 : 0, MPI_COMM_WORLD);
}

static void order(void)
{
    MPI_Comm comms[2];
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        MPI_Comm_set_name(comms[i], i == 0 ? "dp" : "tp");
    }
    sum(comms[rank == culprit]);
    sum(comms[rank != culprit]);
}

/* The culprit waits for a message from a rank that waits for the culprit in a collective. */
static void stray_receive(void)
{
    if (rank == culprit)
        receive(previous, 7);
    sum(MPI_COMM_WORLD);
}

static void chain(void)
{
    if (rank == culprit)
        sleep_for_ever();
    if (previous == culprit)
        receive(culprit, 0);
    sum(MPI_COMM_WORLD);
}

/* The others wait at one line for a message that the culprit has skipped. */
static void skip_messages(void)
{
    if (rank != culprit)
        receive(culprit, 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void receive_ring(void)
{
    receive(previous, 0);
}

static void send_ring(void)
{
    MPI_Send(numbers, LARGE, MPI_INT, next, 0, MPI_COMM_WORLD);
}

static void synchronous_ring(void)
{
    MPI_Ssend(numbers, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
}

static void wildcards(void)
{
    receive(MPI_ANY_SOURCE, MPI_ANY_TAG);
}

static void probe_ring(void)
{
    MPI_Probe(previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void post_both_ways(MPI_Request *requests)
{
    MPI_Irecv(&sums[0], 1, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&sums[1], 1, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[1]);
}

static void wait_any(void)
{
    MPI_Request requests[2];
    int index;
    post_both_ways(requests);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
}

static void poll_ring(void)
{
    MPI_Request requests[2];
    post_both_ways(requests);
    for (int done = 0, i = 0; !done; i ^= 1)
        MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
}

/* A sparse exchange: all probe for messages until a barrier tells that every send has been received. Nobody probes
 * for the culprit's tag. */
static void sparse_exchange(void)
{
    MPI_Request request;
    MPI_Issend(numbers, 1, MPI_INT, next, rank == culprit ? 6 : 5, MPI_COMM_WORLD, &request);
    for (int finished = 0, found; finished < 2;) {
        MPI_Message message;
        MPI_Improbe(previous, 5, MPI_COMM_WORLD, &found, &message, MPI_STATUS_IGNORE);
        if (found)
            MPI_Mrecv(sums, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
        if (found && ++finished == 1)
            MPI_Ibarrier(MPI_COMM_WORLD, &request);
    }
}

/* The culprit waits for a value that nobody stores, by reading it through MPI or in its own memory. */
static void await_value(int fetches)
{
    volatile int *flag;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&flag, &window);
    *flag = 0;
    MPI_Win_lock_all(0, window);
    for (int seen = 0; rank == culprit && !seen && !*flag; usleep(10)) {
        if (fetches) {
            MPI_Fetch_and_op(NULL, &seen, MPI_INT, rank, 0, MPI_NO_OP, window);
            MPI_Win_flush(rank, window);
        } else {
            MPI_Win_sync(window);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void fetch_spin(void)
{
    await_value(1);
}

static void sync_spin(void)
{
    await_value(0);
}

static int receive_for_ever(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    MPI_Request requests[100];
    for (int tag = 0; tag < 100; tag++)
        MPI_Irecv(NULL, 0, MPI_INT, previous, tag, MPI_COMM_WORLD, &requests[tag]);
    return MPI_Waitany(100, requests, &key, MPI_STATUS_IGNORE);
}

/* All wait on a long array, in a callback from MPI_Finalize. */
static void callback_ring(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_for_ever, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

/* A halo exchange in which the culprit sends with the wrong tag, and ends. */
static void wrong_tag(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(sums, 1, MPI_INT, previous, 5, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(numbers, 1, MPI_INT, next, rank == culprit ? 6 : 5, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

static void finish(void)
{
    MPI_Datatype four;
    MPI_Type_contiguous(4, MPI_INT, &four);
    MPI_Type_commit(&four);
    MPI_Bcast(numbers, rank == culprit ? 2 : 8, rank == culprit ? four : MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Gather(rank == 0 ? MPI_IN_PLACE : numbers, rank == 0 ? 0 : 2, MPI_INT, sums, rank == 0 ? 2 : 5, MPI_INT, 0,
               MPI_COMM_WORLD);
    MPI_Scatter(numbers, rank == 0 ? 2 : 5, MPI_INT, rank == 0 ? MPI_IN_PLACE : sums, rank == 0 ? 0 : 2, MPI_INT, 0,
                MPI_COMM_WORLD);
    MPI_Allgather(MPI_IN_PLACE, rank, MPI_CHAR, sums, 2, MPI_INT, MPI_COMM_WORLD);
    MPI_Reduce(rank == 0 ? MPI_IN_PLACE : numbers, sums, 3, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
}

static void exchange(void)
{
    MPI_Sendrecv(numbers, 1, MPI_INT, next, 0, sums, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void healthy(void)
{
    for (int step = 0;; step++) {
        usleep(step % size == rank ? 3000 : 0);
        exchange();
        sum(MPI_COMM_WORLD);
    }
}

static void slow(void)
{
    for (;;) {
        usleep(rank == culprit ? 700000 : 0);
        exchange();
        sum(MPI_COMM_WORLD);
    }
}

/* Every rank works, and looks for a message now and then. */
static void overlap(void)
{
    MPI_Request request;
    MPI_Irecv(sums, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(20000))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void *listen_for_ever(void *unused)
{
    receive(previous, 0);
    return unused;
}

/* Every rank has a thread in a receive, while its main thread works. */
static void listeners(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, listen_for_ever, NULL);
    sleep_for_ever();
}

static void *prepare_for_ever(void *unused)
{
    sleep_for_ever();
    return unused;
}

/* The ranks wait for each other, but the culprit has a thread that has made no call yet. */
static void silent_helper(void)
{
    pthread_t thread;
    if (rank == culprit)
        pthread_create(&thread, NULL, prepare_for_ever, NULL);
    receive_ring();
}

static void threaded_ring(void)
{
    receive_ring();
}

static const struct scene scenes[] = {
    SCENE(stall),
    SCENE(skip),
    SCENE(skip_to_other),
    SCENE(skip_broadcast),
    SCENE(quit),
    SCENE(crash),
    SCENE(bad_rank),
    SCENE(truncated),
    SCENE(failed_assertion),
    SCENE(pause_then_stall),
    SCENE(held_lock),
    SCENE(silent_helper),
    SCENE(threaded_ring),
    SCENE(give_up),
    SCENE(count),
    SCENE(type),
    SCENE(reduction),
    SCENE(root),
    SCENE(order),
    SCENE(stray_receive),
    SCENE(chain),
    SCENE(skip_messages),
    SCENE(receive_ring),
    SCENE(send_ring),
    SCENE(synchronous_ring),
    SCENE(wildcards),
    SCENE(probe_ring),
    SCENE(wait_any),
    SCENE(poll_ring),
    SCENE(sparse_exchange),
    SCENE(fetch_spin),
    SCENE(sync_spin),
    SCENE(callback_ring),
    SCENE(wrong_tag),
    SCENE(finish),
    SCENE(healthy),
    SCENE(slow),
    SCENE(overlap),
    SCENE(listeners),
    {NULL, NULL},
};

int main(int argc, char **argv)
{
    int threading = argc > 1 && strstr("listeners silent_helper threaded_ring", argv[1]) != NULL ? MPI_THREAD_MULTIPLE
                                                                                                 : MPI_THREAD_SINGLE;
    const struct scene *scene = begin_scene(scenes, threading, argc, argv);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    for (int i = 0; i < 3; i++)
        sum(MPI_COMM_WORLD);
    scene->play();
    MPI_Finalize();
    return 0;
}
