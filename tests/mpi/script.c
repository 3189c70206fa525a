/* Runs the program that random_test.py wrote: a file "<rank>.<thread>" per thread, with a step on each line.
 * A step is a word and five numbers, of which the first is a slot that holds a communicator. */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THREADS 64
#define MAX_COMMS 64
#define MAX_REQUESTS 128
#define MAX_BYTES 20000

struct worker {
    pthread_t thread;
    int number;
    MPI_Comm comms[MAX_COMMS];
    MPI_Request requests[MAX_REQUESTS];
    bool persistent[MAX_REQUESTS];
    int request_count;
    char inboxes[MAX_REQUESTS + 1][MAX_BYTES];
};

struct step {
    char word[16];
    int slot, a, b, c, d;
};

static int rank;
static const char outbox[MAX_BYTES];

static bool is(const struct step *step, const char *word)
{
    return strcmp(step->word, word) == 0;
}

/* Gives up the core between polls, since there are more threads than cores. */
static void poll_until_done(MPI_Request *request, MPI_Status *status)
{
    for (int done = 0; MPI_Test(request, &done, status), !done;)
        sched_yield();
}

/* a: the parent's slot, b: colour, c: key, d: a number for the name. */
static void make_communicator(struct worker *worker, const struct step *step)
{
    MPI_Comm *made = &worker->comms[step->slot];
    MPI_Request request;
    if (is(step, "split")) {
        MPI_Comm_split(worker->comms[step->a], step->b, step->c, made);
    } else if (is(step, "dup")) {
        MPI_Comm_dup(worker->comms[step->a], made);
    } else {
        MPI_Comm_idup(worker->comms[step->a], made, &request);
        poll_until_done(&request, MPI_STATUS_IGNORE);
    }
    char name[32];
    (void)snprintf(name, sizeof name, "%d.%d.%d", worker->number, step->d, step->b);
    MPI_Comm_set_name(*made, name);
}

/* a: peer, b: tag, c: bytes. A receive has -1 for a wildcard. */
static void transfer(struct worker *worker, const struct step *step)
{
    MPI_Comm comm = worker->comms[step->slot];
    int source = step->a < 0 ? MPI_ANY_SOURCE : step->a;
    int tag = step->b < 0 ? MPI_ANY_TAG : step->b;
    char *inbox = worker->inboxes[worker->request_count];
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message;
    if (is(step, "send"))
        MPI_Send(outbox, step->c, MPI_BYTE, step->a, tag, comm);
    else if (is(step, "isend"))
        MPI_Isend(outbox, step->c, MPI_BYTE, step->a, tag, comm, &request);
    else if (is(step, "issend"))
        MPI_Issend(outbox, step->c, MPI_BYTE, step->a, tag, comm, &request);
    else if (is(step, "send_init"))
        MPI_Send_init(outbox, step->c, MPI_BYTE, step->a, tag, comm, &request);
    else if (is(step, "null"))
        MPI_Irecv(inbox, MAX_BYTES, MPI_BYTE, MPI_PROC_NULL, tag, comm, &request);
    else if (is(step, "recv"))
        MPI_Recv(inbox, MAX_BYTES, MPI_BYTE, source, tag, comm, MPI_STATUS_IGNORE);
    else if (is(step, "irecv"))
        MPI_Irecv(inbox, MAX_BYTES, MPI_BYTE, source, tag, comm, &request);
    else if (is(step, "recv_init"))
        MPI_Recv_init(inbox, MAX_BYTES, MPI_BYTE, source, tag, comm, &request);
    else if (MPI_Mprobe(source, tag, comm, &message, MPI_STATUS_IGNORE) == MPI_SUCCESS)
        MPI_Imrecv(inbox, MAX_BYTES, MPI_BYTE, &message, &request);

    worker->persistent[worker->request_count] = strstr(step->word, "_init") != NULL;
    if (worker->persistent[worker->request_count])
        MPI_Start(&request);
    worker->requests[worker->request_count++] = request;
}

/* Makes one call of the step's kind, and tells whether every request has finished. */
static bool try_to_finish(struct worker *worker, const struct step *step, MPI_Status *statuses)
{
    int count = worker->request_count;
    int positions[MAX_REQUESTS] = {0};
    int found = 0;
    if (is(step, "waitall"))
        return MPI_Waitall(count, worker->requests, statuses) == MPI_SUCCESS;
    if (is(step, "testall"))
        return MPI_Testall(count, worker->requests, &found, statuses) == MPI_SUCCESS && found;
    if (is(step, "waitany"))
        return MPI_Waitany(count, worker->requests, positions, statuses) == MPI_SUCCESS && *positions == MPI_UNDEFINED;
    if (is(step, "testany")) {
        MPI_Testany(count, worker->requests, positions, &found, statuses);
        return found && *positions == MPI_UNDEFINED;
    }
    if (is(step, "waitsome") || is(step, "testsome")) {
        (is(step, "waitsome") ? MPI_Waitsome : MPI_Testsome)(count, worker->requests, &found, positions, statuses);
        return found == MPI_UNDEFINED;
    }
    for (int i = count - 1; i >= 0; i--) {
        if (is(step, "wait"))
            MPI_Wait(&worker->requests[i], statuses);
        else
            poll_until_done(&worker->requests[i], statuses);
    }
    return true;
}

/* a: whether statuses are ignored. The barrier keeps wildcards from taking the next round's messages. */
static void finish_round(struct worker *worker, const struct step *step)
{
    MPI_Status statuses[MAX_REQUESTS];
    memset(statuses, 0x55, sizeof statuses);
    while (!try_to_finish(worker, step, step->a ? MPI_STATUSES_IGNORE : statuses))
        sched_yield();
    for (int i = 0; i < worker->request_count; i++) {
        if (worker->persistent[i])
            MPI_Request_free(&worker->requests[i]);
    }
    worker->request_count = 0;
    MPI_Request request;
    MPI_Ibarrier(worker->comms[0], &request);
    poll_until_done(&request, MPI_STATUS_IGNORE);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    char path[32];
    (void)snprintf(path, sizeof path, "%d.%d", rank, worker->number);
    FILE *script = fopen(path, "r");
    if (script == NULL)
        abort();
    struct step step;
    /* NOLINTNEXTLINE(cert-err34-c) */
    while (fscanf(script, "%15s %d %d %d %d %d", step.word, &step.slot, &step.a, &step.b, &step.c, &step.d) == 6) {
        if (is(&step, "split") || is(&step, "dup") || is(&step, "idup"))
            make_communicator(worker, &step);
        else if (is(&step, "free"))
            MPI_Comm_free(&worker->comms[step.slot]);
        else if (strncmp(step.word, "wait", 4) == 0 || strncmp(step.word, "test", 4) == 0)
            finish_round(worker, &step);
        else
            transfer(worker, &step);
    }
    (void)fclose(script);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[MAX_THREADS];
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int count = (int)strtol(argv[1], NULL, 10);
    for (int i = 0; i < count; i++) {
        char name[32];
        workers[i].number = i;
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comms[0]);
        (void)snprintf(name, sizeof name, "%d.0.0", i);
        MPI_Comm_set_name(workers[i].comms[0], name);
    }
    for (int i = 0; i < count; i++)
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    for (int i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    MPI_Finalize();
    return provided != MPI_THREAD_MULTIPLE;
}
