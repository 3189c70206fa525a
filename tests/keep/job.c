/* Many rounds of mixed traffic, with state that outlives any window: persistent requests, and a receive that is open
 * from the first round to the last.
 *
 *   job ROUNDS [hang|dispute|kill|threads|comms]
 *
 * With "hang", rank 1 then skips a barrier. "dispute" is the same, after a first broadcast on whose type the ranks
 * disagree. With "kill", both are killed. With "threads", the rounds run on four. With "comms", each has a
 * communicator of its own, and every other one of those has the ranks in reverse. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    LASTING_TAG = 100,
    PERSISTENT_TAG,
    PARTS = 4,
};

static int rank, rounds;

static void mixed_round(int round, MPI_Request persistent[2], MPI_Comm comm)
{
    char out[64] = "", in[64];
    MPI_Request requests[2];
    MPI_Irecv(in, sizeof in, MPI_CHAR, MPI_ANY_SOURCE, round % 3, comm, &requests[0]);
    MPI_Isend(out, round % 61, MPI_CHAR, 1 - rank, round % 3, comm, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    MPI_Startall(2, persistent);
    MPI_Wait(&persistent[1], MPI_STATUS_IGNORE);
    MPI_Wait(&persistent[0], MPI_STATUS_IGNORE);

    MPI_Message message;
    MPI_Isend(out, 9, MPI_CHAR, 1 - rank, 5, comm, &requests[0]);
    MPI_Mprobe(1 - rank, MPI_ANY_TAG, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, sizeof in, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Allgather(out, 1 + round % 7, MPI_CHAR, in, 1 + round % 7, MPI_CHAR, comm);
    MPI_Bcast(in, 8, MPI_CHAR, round % 2, comm);
    /* Rank 0 records more, so the two keep different stretches of the run. */
    for (int i = 0; i < 40 * (1 - rank); i++)
        MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, comm);
}

static void *run_part(void *argument)
{
    MPI_Comm *comm = argument;
    int values[2] = {0};
    MPI_Request persistent[2];
    MPI_Recv_init(&values[0], 1, MPI_INT, 1 - rank, PERSISTENT_TAG, *comm, &persistent[0]);
    MPI_Send_init(&values[1], 1, MPI_INT, 1 - rank, PERSISTENT_TAG, *comm, &persistent[1]);
    for (int round = 0; round < rounds / PARTS; round++)
        mixed_round(round, persistent, *comm);
    MPI_Request_free(&persistent[0]);
    MPI_Request_free(&persistent[1]);
    return NULL;
}

static void run_in_turn(void)
{
    for (int part = 0; part < PARTS; part++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        run_part(&comm);
        MPI_Comm_free(&comm);
    }
}

static void run_on_new_communicators(void)
{
    for (int round = 0; round < rounds; round++) {
        MPI_Comm comm;
        int own, values[2] = {0};
        MPI_Comm_split(MPI_COMM_WORLD, 0, round % 2 ? -rank : rank, &comm);
        MPI_Comm_rank(comm, &own);
        MPI_Sendrecv(&own, rank, MPI_INT, 1 - own, 0, values, 2, MPI_INT, 1 - own, 0, comm, MPI_STATUS_IGNORE);
        MPI_Barrier(comm);
        for (int i = 0; i < 8 * (1 - rank); i++)
            MPI_Send(&own, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
        MPI_Comm_free(&comm);
    }
}

static void run_on_threads(void)
{
    MPI_Comm comms[PARTS];
    pthread_t threads[PARTS];
    for (int part = 0; part < PARTS; part++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[part]);
        pthread_create(&threads[part], NULL, run_part, &comms[part]);
    }
    for (int part = 0; part < PARTS; part++)
        pthread_join(threads[part], NULL);
}

/* Rank 1 is inside its last call before rank 0 dies, and the launcher then ends it. */
static void die(void)
{
    int value = 0;
    if (rank == 1)
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    const char *manner = argc > 2 ? argv[2] : "";
    bool has_threads = strcmp(manner, "threads") == 0;
    int value = 0;
    rounds = (int)strtol(argv[1], NULL, 10);
    MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Request lasting;
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, LASTING_TAG, MPI_COMM_WORLD, &lasting);
    if (strcmp(manner, "dispute") == 0)
        MPI_Bcast(&(int){0}, 1, rank == 0 ? MPI_INT : MPI_FLOAT, 0, MPI_COMM_WORLD);
    (has_threads ? run_on_threads : strcmp(manner, "comms") == 0 ? run_on_new_communicators : run_in_turn)();
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, LASTING_TAG, MPI_COMM_WORLD);
    MPI_Wait(&lasting, MPI_STATUS_IGNORE);

    if (strcmp(manner, "kill") == 0)
        die();
    if ((strcmp(manner, "hang") == 0 || strcmp(manner, "dispute") == 0) && rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
