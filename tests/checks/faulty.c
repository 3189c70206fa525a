/* Faults for three ranks. The scene "quiet" has those that MPI lets pass, and each other scene has one that ends or
 * stalls the job. The test reads the comments that begin with "finds". */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, out[64], in[64];
static const int places[] = {0, 8, 16};

static MPI_Datatype struct_of(MPI_Datatype first, MPI_Datatype second)
{
    MPI_Datatype made;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){first, second}, &made);
    MPI_Type_commit(&made);
    return made;
}

static void types(void)
{
    MPI_Datatype column, mixed = rank == 0 ? struct_of(MPI_CHAR, MPI_DOUBLE) : struct_of(MPI_DOUBLE, MPI_CHAR);
    MPI_Type_vector(4, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    if (rank == 0) {
        MPI_Send(out, 1, MPI_INT, 1, 0, WORLD); /* finds type_mismatch: sends int32, but rank 1 receives float32 */
        MPI_Send(out, 1, column, 1, 0, WORLD);  /* finds type_mismatch: sends int32, but rank 1 receives float64 */
        MPI_Send(out, 2, mixed, 1, 0, WORLD);   /* finds type_mismatch: a struct of other types */
    } else if (rank == 1) {
        MPI_Recv(in, 1, MPI_FLOAT, 0, 0, WORLD, IGNORE);
        MPI_Recv(in, 2, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
        MPI_Recv(in, 2, mixed, 0, 0, WORLD, IGNORE);
    }
    MPI_Datatype odd = rank == 2 ? MPI_FLOAT : MPI_INT;
    MPI_Datatype whole = rank == 2 ? MPI_FLOAT : column;
    const int ones[] = {1, 1, 1};
    MPI_Bcast(out, rank == 2 ? 4 : 1, whole, 0, WORLD);        /* finds argument_mismatch: rank 2 passes float32 */
    MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_FLOAT, WORLD);   /* finds type_mismatch: but expects float32 */
    MPI_Allgatherv(out, 1, odd, in, ones, places, odd, WORLD); /* finds argument_mismatch: rank 2 passes float32 */
}

static void sizes(void)
{
    const int room[] = {2, 2, rank == 0 ? 3 : 2}, twos[] = {2, 2, 2}, *at = places;
    MPI_Datatype t = MPI_INT;
    /* finds size_mismatch: 2 sends 4 bytes fewer than rank 0 */
    MPI_Alltoallv(out, twos, at, t, in, room, at, t, WORLD);
    MPI_Scatterv(out, twos, at, t, in, 2 + rank, t, 0, WORLD); /* finds size_mismatch: 24 bytes in all and expect 36 */
}

static void neighbours(void)
{
    MPI_Comm graph;
    MPI_Info no = MPI_INFO_NULL;
    int n = rank == 2 ? 0 : 1, a = (rank + 2) % 3, b = (rank + 1) % 3, w = 1;
    /* finds neighbour_mismatch: from rank 1 to rank 2 is listed by rank 1, but not by rank 2 */
    MPI_Dist_graph_create_adjacent(WORLD, n, &a, &w, 1, &b, &w, no, 0, &graph);
    MPI_Comm_free(&graph);
}

static void order(void)
{
    MPI_Send(out, 1, MPI_INT, (rank + 1) % 3, 1, WORLD); /* finds potential_deadlock: 3 ranks wait for each other */
    MPI_Recv(in, 1, MPI_INT, (rank + 2) % 3, 1, WORLD, IGNORE);

    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, IGNORE);
    MPI_Request request;
    MPI_Ibcast(out, 0, MPI_INT, 0, WORLD, &request); /* finds potential_deadlock: first has to finish MPI_Recv */
    MPI_Wait(&request, IGNORE);
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 2, WORLD);
}

static void buffers(void)
{
    MPI_Request requests[2];
    int value = 1;
    MPI_Irecv(in, 2, MPI_INT, rank, 3, WORLD, &requests[0]);
    /* finds shared_buffer: that MPI_Irecv is still using */
    MPI_Irecv(in + 1, 2, MPI_INT, rank, 3, WORLD, &requests[1]);
    MPI_Request sent;
    MPI_Isend(&value, 1, MPI_INT, rank, 3, WORLD, &sent);
    *(volatile int *)&value = 2;
    MPI_Wait(&sent, IGNORE); /* finds changed_buffer: that it gave to MPI_Isend */
    MPI_Send(&value, 1, MPI_INT, rank, 3, WORLD);
    MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
}

static void windows(void)
{
    MPI_Win window;
    MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 1, MPI_INT, rank, 0, 1, MPI_FLOAT, window); /* finds type_mismatch: float32 at the target */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void leaks(void)
{
    MPI_Comm kept, lost;
    for (int i = 0; i < 40; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &kept);
        MPI_Comm_dup(MPI_COMM_SELF, &lost); /* finds leaked_communicators: made 40 that it never freed */
        MPI_Comm_free(&kept);
    }
    MPI_Request request;
    MPI_Recv_init(in, 1, MPI_INT, rank, 4, WORLD, &request); /* finds leaked_requests: still holds the request */
}

static void unfenced(const void *origin)
{
    MPI_Win window;
    MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(origin, 1, MPI_INT, rank, 0, 1, MPI_INT, window);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "early") == 0)
        MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    const char *scene = argv[1];
    if (strcmp(scene, "quiet") == 0) {
        types();
        sizes();
        neighbours();
        order();
        buffers();
        windows();
        leaks();
    } else if (strcmp(scene, "message") == 0 && rank < 2) {
        MPI_Sendrecv_replace(out, 1, rank == 0 ? MPI_INT : MPI_FLOAT, !rank, 0, !rank, 0, WORLD, IGNORE);
    } else if (strcmp(scene, "sizes") == 0) {
        sizes();
    } else if (strcmp(scene, "unfenced") == 0 || strcmp(scene, "null") == 0) {
        unfenced(strcmp(scene, "null") == 0 ? NULL : out);
    } else if (strcmp(scene, "rank") == 0 && rank == 1) {
        MPI_Send(out, 1, MPI_INT, 3, 0, WORLD);
    } else if (strcmp(scene, "operator") == 0 && rank == 1) {
        MPI_Allreduce(out, in, 1, MPI_INT, MPI_OP_NULL, WORLD);
    } else if (strcmp(scene, "datatype") == 0 && rank == 1) {
        MPI_Type_contiguous(-1, MPI_INT, &(MPI_Datatype){MPI_DATATYPE_NULL});
    } else if (strcmp(scene, "abort") == 0 && rank == 1) {
        MPI_Abort(WORLD, 1);
    } else if (strcmp(scene, "count") == 0 && rank == 1) {
        MPI_Bcast(out, -5, MPI_INT, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    return strcmp(scene, "unfinalized") == 0 && rank == 1 ? 0 : MPI_Finalize();
}
