/* Point-to-point scenarios for two ranks. Unless one says otherwise, a message with tag N has N ints. */
#include <setjmp.h>

#include "tests/mpi/scenario.h"

static void receive(int tag)
{
    MPI_Recv(in, 1024, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE);
}

static void send_in_every_mode(void)
{
    static char buffer[1 << 16];
    MPI_Request requests[7];
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Barrier(WORLD);
    MPI_Bsend(out, 1, MPI_INT, 1, 1, WORLD);
    MPI_Rsend(out, 2, MPI_INT, 1, 2, WORLD);
    MPI_Ibsend(out, 3, MPI_INT, 1, 3, WORLD, &requests[0]);
    MPI_Irsend(out, 4, MPI_INT, 1, 4, WORLD, &requests[1]);
    MPI_Issend(out, 5, MPI_INT, 1, 5, WORLD, &requests[2]);
    MPI_Bsend_init(out, 6, MPI_INT, 1, 6, WORLD, &requests[3]);
    MPI_Rsend_init(out, 7, MPI_INT, 1, 7, WORLD, &requests[4]);
    MPI_Ssend_init(out, 8, MPI_INT, 1, 8, WORLD, &requests[5]);
    MPI_Startall(3, &requests[3]);
    MPI_Isend(out, 9, MPI_INT, 1, 9, WORLD, &requests[6]);
    MPI_Request_free(&requests[6]);
    MPI_Waitall(7, requests, MPI_STATUSES_IGNORE);
    MPI_Waitall(7, requests, MPI_STATUSES_IGNORE); /* null and inactive requests */
    for (int i = 3; i < 6; i++)
        MPI_Request_free(&requests[i]);
    void *detached = NULL;
    int size = 0;
    MPI_Buffer_detach((void *)&detached, &size);
}

static void modes(void)
{
    MPI_Request requests[9];
    if (rank == 0) {
        send_in_every_mode();
    } else {
        for (size_t i = 0; i < 9; i++)
            MPI_Irecv(in + 16 * i, 16, MPI_INT, 0, (int)i + 1, WORLD, &requests[i]);
        MPI_Barrier(WORLD);
        MPI_Waitall(9, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Sendrecv_replace(out, 10, MPI_INT, 1 - rank, 10, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 11, MPI_INT, rank == 0 ? 1 : MPI_PROC_NULL, 11, in, 99, MPI_INT, rank == 0 ? MPI_PROC_NULL : 0,
                 11, WORLD, MPI_STATUS_IGNORE);
}

static void probes(void)
{
    for (int tag = 1; rank == 0 && tag <= 4; tag++)
        MPI_Send(out, tag, MPI_INT, 1, tag, WORLD);
    if (rank == 0)
        return;
    MPI_Status status;
    MPI_Message first;
    MPI_Message second;
    MPI_Request request;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    receive(status.MPI_TAG);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first, MPI_STATUS_IGNORE);
    for (int found = 0; !found;)
        MPI_Improbe(0, MPI_ANY_TAG, WORLD, &found, &second, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, 99, MPI_INT, &second, &request);
    MPI_Mrecv(in + 99, 99, MPI_INT, &first, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &first, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 99, MPI_INT, &first, MPI_STATUS_IGNORE);

    MPI_Irecv(in, 99, MPI_INT, 0, MPI_ANY_TAG, WORLD, &request);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Each rank polls 1000 times in each way for a message that it sends itself only afterwards. */
static void polls(void)
{
    MPI_Request request;
    int found = 0;
    int position = 0;
    MPI_Irecv(in, 99, MPI_INT, rank, 1, WORLD, &request);
    for (int i = 0; i < 1000; i++)
        MPI_Iprobe(rank, 2, WORLD, &found, MPI_STATUS_IGNORE);
    for (int i = 0; i < 1000; i++)
        MPI_Testany(1, &request, &position, &found, MPI_STATUS_IGNORE);
    for (int i = 0; i < 1000; i++)
        MPI_Testsome(1, &request, &found, &position, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 1000; i++)
        MPI_Testall(1, &request, &found, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 1000; i++)
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    MPI_Send(out, 1, MPI_INT, rank, 1, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* More requests than a wrapper keeps on its stack. */
static void many(void)
{
    static MPI_Request requests[600];
    static int inboxes[300][300];
    for (size_t i = 0; i < 300; i++) {
        MPI_Irecv(inboxes[i], 300, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[2 * i]);
        MPI_Isend(out, (int)i, MPI_INT, 1 - rank, (int)i, WORLD, &requests[2 * i + 1]);
    }
    MPI_Waitall(600, requests, MPI_STATUSES_IGNORE);
}

/* Each type and communicator is freed before the next is made, so they tend to get the same handles. */
static void reuse(void)
{
    for (int tag = 1; tag <= 4; tag++) {
        char name[16];
        MPI_Comm comm;
        MPI_Datatype type;
        MPI_Comm_split(WORLD, 0, tag % 2 ? rank : -rank, &comm);
        (void)snprintf(name, sizeof name, "round %d", tag);
        MPI_Comm_set_name(comm, name);
        MPI_Type_contiguous(tag, MPI_INT, &type);
        MPI_Type_commit(&type);
        if (rank == 0)
            MPI_Send(out, 1, type, tag % 2, tag, comm);
        else
            MPI_Recv(in, 1, type, MPI_ANY_SOURCE, tag, comm, MPI_STATUS_IGNORE);
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
    }
}

static jmp_buf recovery;

static void escape(MPI_Comm *comm, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    (void)comm;
    (void)code;
    longjmp(recovery, 1);
}

/* Only this communicator returns its errors. Those of a question about a datatype would still be fatal. */
static void errors(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 1, MPI_DATATYPE_NULL, 1 - rank, 0, comm) != MPI_SUCCESS);
    CHECK(MPI_Send(out, 1, (MPI_Datatype)0, 1 - rank, 0, comm) != MPI_SUCCESS);
    CHECK(MPI_Isend(out, 1, MPI_INT, 99, 0, comm, &request) != MPI_SUCCESS);
    CHECK(MPI_Bcast(out, -1, MPI_INT, 0, comm) != MPI_SUCCESS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_Alltoallv(out, NULL, NULL, MPI_INT, in, NULL, NULL, MPI_INT, MPI_COMM_NULL) != MPI_SUCCESS);

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(escape, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    if (setjmp(recovery) == 0)
        MPI_Send(out, 1, MPI_INT, 99, 0, comm);
#ifndef __x86_64__
    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, comm); /* only a call from the same depth shows the escape here */
#endif
    MPI_Sendrecv(out, 1, MPI_INT, 1 - rank, 1, in, 1, MPI_INT, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
}

/* The communicator is made while recording is paused. */
static void control(void)
{
    MPI_Comm comm;
    MPI_Barrier(WORLD);
    MPI_Pcontrol(0);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, "made in the pause");
    MPI_Bcast(out, 1, MPI_INT, 0, comm);
    MPI_Pcontrol(1);
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, comm);
}

#ifdef HAS_MPI_4
static void partitions(void)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(out, 3, 2, MPI_INT, 1, 6, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in, 2, 3, MPI_INT, 0, 6, WORLD, MPI_INFO_NULL, &request);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        if (rank == 0)
            MPI_Pready_range(0, 2, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

static void isendrecv(void)
{
    MPI_Request request;
    MPI_Isendrecv(out, 7, MPI_INT, 1 - rank, 7, in, 7, MPI_INT, 1 - rank, 7, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
#endif

#if MPI_VERSION >= 4
static void large(void)
{
    const MPI_Count counts[] = {1, 2};
    const MPI_Aint places[] = {0, 1};
    if (rank == 0)
        MPI_Send_c(out, 1, MPI_INT, 1, 1, WORLD);
    else
        MPI_Recv_c(in, 99, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Gatherv_c(out, rank + 1, MPI_INT, in, counts, places, MPI_INT, 0, WORLD);
}
#endif

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"modes", modes},
        {"probes", probes},
        {"polls", polls},
        {"many", many},
        {"reuse", reuse},
        {"errors", errors},
        {"control", control},
#ifdef HAS_MPI_4
        {"partitions", partitions},
        {"isendrecv", isendrecv},
#endif
#if MPI_VERSION >= 4
        {"large", large},
#endif
        {NULL, NULL},
    };
    return run_scenario(argc, argv, scenarios);
}
