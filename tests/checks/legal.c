/* What looks like a fault and is none, for three ranks. With an argument, it runs until it is killed. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, out[64], in[64];

static MPI_Datatype struct_of(int count, const MPI_Datatype *types)
{
    MPI_Datatype made;
    MPI_Type_create_struct(count, (int[]){1, 1, 1, 1}, (MPI_Aint[]){0, 8, 16, 24}, types, &made);
    MPI_Type_commit(&made);
    return made;
}

static void pass(int count, MPI_Datatype type, int room, MPI_Datatype as)
{
    if (rank == 0)
        MPI_Send(out, count, type, 1, 0, WORLD);
    if (rank == 1)
        MPI_Recv(in, room, as, 0, 0, WORLD, IGNORE);
}

static void types(void)
{
    const MPI_Datatype list[] = {MPI_INT, MPI_DOUBLE, MPI_INT, MPI_DOUBLE};
    MPI_Datatype once = struct_of(2, list), twice = struct_of(4, list), floats;
    MPI_Type_contiguous(2, MPI_FLOAT, &floats);
    MPI_Type_set_name(floats, "MPI_MY_PAIR");
    MPI_Type_commit(&floats);
    pass(2, once, 1, twice);
    pass(1, MPI_INT, 1, once);
    pass(1, struct_of(3, list), 1, twice);
    pass(1, floats, 8, MPI_FLOAT);
    pass(2, MPI_INT, 1, struct_of(2, (MPI_Datatype[]){MPI_INT, MPI_INT}));
    pass(1, MPI_DOUBLE, 8, MPI_PACKED);
    pass(0, MPI_DOUBLE, 1, MPI_INT);
    MPI_Bcast(out, rank == 0 ? 2 : 1, rank == 0 ? once : twice, 0, WORLD);
    MPI_Gather(out, 2, MPI_FLOAT, in, 1, floats, 0, WORLD);

    /* The handle is likely to come again, for another type. */
    MPI_Type_free(&floats);
    MPI_Type_contiguous(2, MPI_INT, &floats);
    MPI_Type_commit(&floats);
    pass(1, floats, 2, MPI_INT);
}

static void sizes(void)
{
    const int at[] = {0, 8, 16}, bytes[] = {0, 32, 64}, rising[] = {0, 1, 2}, own[] = {rank, rank, rank};
    const MPI_Datatype kinds[] = {MPI_INT, MPI_FLOAT, MPI_DOUBLE}, mine[] = {kinds[rank], kinds[rank], kinds[rank]};
    MPI_Alltoallv(out, rising, at, MPI_INT, in, own, at, MPI_INT, WORLD);
    MPI_Alltoallw(out, rising, bytes, kinds, in, own, bytes, mine, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, rising, at, MPI_INT, WORLD);
    MPI_Gatherv(rank == 2 ? MPI_IN_PLACE : out, rank, MPI_INT, in, rising, at, MPI_INT, 2, WORLD);
    MPI_Scatterv(out, rising, at, MPI_INT, in, rank, MPI_INT, 1, WORLD);
    MPI_Reduce_scatter(out, in, rising, MPI_INT, MPI_SUM, WORLD);

    MPI_Comm line, ring;
    int before = (rank + 2) % 3, after = (rank + 1) % 3, weight = 1;
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    MPI_Neighbor_allgatherv(out, rank + 1, MPI_INT, in, (int[]){rank, rank + 2}, at, MPI_INT, line);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &before, &weight, 1, &after, &weight, MPI_INFO_NULL, 0, &ring);
    MPI_Neighbor_alltoallv(out, &after, at, MPI_INT, in, &rank, at, MPI_INT, ring);
}

static void order(void)
{
    MPI_Request requests[2];
    for (int step = 0; step < 3; step++) {
        MPI_Irecv(in, 1, MPI_INT, (rank + 2) % 3, 1, WORLD, &requests[0]);
        MPI_Send(out, 1, MPI_INT, (rank + 1) % 3, 1, WORLD);
        MPI_Wait(&requests[0], IGNORE);
        MPI_Isend(out, 1, MPI_INT, (rank + 1) % 3, 1, WORLD, &requests[1]);
        MPI_Recv(in, 1, MPI_INT, (rank + 2) % 3, 1, WORLD, IGNORE);
        MPI_Wait(&requests[1], IGNORE);
        out[0]++;
        MPI_Sendrecv_replace(out, 1, MPI_INT, (rank + 1) % 3, 1, (rank + 2) % 3, 1, WORLD, IGNORE);
    }

    MPI_Send(NULL, 0, MPI_BYTE, (rank + 1) % 3, 1, WORLD);
    MPI_Recv(NULL, 0, MPI_BYTE, (rank + 2) % 3, 1, WORLD, IGNORE);

    /* Rank 0 may take the message of rank 1 first, which without buffering would have come second. */
    if (rank == 0) {
        usleep(20000);
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, IGNORE);
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, IGNORE);
    } else if (rank == 1) {
        MPI_Recv(in, 1, MPI_INT, 2, 2, WORLD, IGNORE);
        MPI_Send(out, 1, MPI_INT, 0, 2, WORLD);
    } else {
        MPI_Send(out, 1, MPI_INT, 0, 2, WORLD);
        MPI_Send(out, 1, MPI_INT, 1, 2, WORLD);
    }
}

/* Of the two cancelled receives, the second has already taken its message. */
static void dropped_requests(void)
{
    MPI_Request request;
    if (rank == 1) {
        MPI_Irecv(in, 1, MPI_INT, 0, 3, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        for (int count = 1; count <= 4; count++)
            MPI_Ssend(out, count, MPI_INT, 1, 3, WORLD);
    } else if (rank == 1) {
        MPI_Irecv(in + 8, 1, MPI_INT, 0, 3, WORLD, &request);
        MPI_Recv(in, 2, MPI_INT, 0, 3, WORLD, IGNORE);
        MPI_Cancel(&request);
        MPI_Request_free(&request);
        MPI_Irecv(in + 8, 3, MPI_INT, 0, 3, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Recv(in, 4, MPI_INT, 0, 3, WORLD, IGNORE);
    }
    MPI_Recv_init(in, 1, MPI_INT, rank, 4, WORLD, &request);
    MPI_Request_free(&request);
}

static void windows(void)
{
    MPI_Win window;
    MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 1, MPI_INT, (rank + 1) % 3, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    for (int i = 0; i < 3; i++) {
        out[0]++;
        MPI_Accumulate(out, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_flush_local(0, window);
    }
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

/* When rank 1 is killed, an old listener, a message and a barrier are all open. */
static void run_until_killed(void)
{
    MPI_Request listener;
    MPI_Irecv(in + 8, 1, MPI_INT, (rank + 1) % 3, 9, WORLD, &listener);
    for (int step = 0;; step++) {
        if (rank == 0)
            MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
        usleep(rank == 1 ? 100000 : 0);
        if (rank == 1 && step == 6)
            raise(SIGKILL);
        if (rank == 1)
            MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
        MPI_Barrier(WORLD);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (argc > 1)
        run_until_killed();
    types();
    sizes();
    order();
    dropped_requests();
    windows();
    return MPI_Finalize();
}
