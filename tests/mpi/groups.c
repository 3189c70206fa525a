/* Scenarios for three ranks: collectives, communicators, windows and files. */
#include "tests/mpi/scenario.h"

#ifdef HAS_MPI_4
#define PERSISTENT(name) MPI_##name##_init
#else
/* Open MPI 4 has them as an extension. */
#define PERSISTENT(name)                                                                                               \
    ({                                                                                                                 \
        extern int MPIX_##name##_init();                                                                               \
        MPIX_##name##_init;                                                                                            \
    })
#endif

/* For arguments that the standard says are ignored. Reading through them would crash. */
#define UNREAD ((void *)8)
#ifdef OPEN_MPI
#define UNREAD_TYPE ((MPI_Datatype)8192)
#else
#define UNREAD_TYPE MPI_DATATYPE_NULL
#endif

static MPI_Request request;

static void finish(void)
{
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void start_once(void)
{
    MPI_Start(&request);
    finish();
    MPI_Request_free(&request);
}

#define EVERY_FORM(blocking, nonblocking, ...)                                                                         \
    (MPI_##blocking(__VA_ARGS__), MPI_##nonblocking(__VA_ARGS__, &request), finish(),                                  \
     PERSISTENT(blocking)(__VA_ARGS__, MPI_INFO_NULL, &request), start_once())

static const int rising[] = {1, 2, 3};
static const int places[] = {0, 64, 128};

static void collectives(void)
{
    const int mine[] = {rank + 1, rank + 1, rank + 1};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    EVERY_FORM(Barrier, Ibarrier, WORLD);
    EVERY_FORM(Bcast, Ibcast, out, 2, MPI_INT, 1, WORLD);
    EVERY_FORM(Reduce, Ireduce, out, in, 2, MPI_INT, MPI_MAX, 2, WORLD);
    EVERY_FORM(Allreduce, Iallreduce, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    EVERY_FORM(Scan, Iscan, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    EVERY_FORM(Exscan, Iexscan, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    EVERY_FORM(Reduce_scatter_block, Ireduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    EVERY_FORM(Reduce_scatter, Ireduce_scatter, out, in, rising, MPI_INT, MPI_SUM, WORLD);
    EVERY_FORM(Gather, Igather, out, 2, MPI_INT, in, 2, MPI_INT, 1, WORLD);
    EVERY_FORM(Gatherv, Igatherv, out, rank + 1, MPI_INT, in, rising, places, MPI_INT, 1, WORLD);
    EVERY_FORM(Scatter, Iscatter, out, 2, MPI_INT, in, 2, MPI_INT, 1, WORLD);
    EVERY_FORM(Scatterv, Iscatterv, out, rising, places, MPI_INT, in, rank + 1, MPI_INT, 1, WORLD);
    EVERY_FORM(Allgather, Iallgather, out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    EVERY_FORM(Allgatherv, Iallgatherv, out, rank + 1, MPI_INT, in, rising, places, MPI_INT, WORLD);
    EVERY_FORM(Alltoall, Ialltoall, out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    EVERY_FORM(Alltoallv, Ialltoallv, out, mine, places, MPI_INT, in, rising, places, MPI_INT, WORLD);
    EVERY_FORM(Alltoallw, Ialltoallw, out, mine, places, types, in, rising, places, types, WORLD);
}

/* A line of three ranks, whose ends have one neighbour each. */
static void neighbours(void)
{
    const int twos[] = {2, 2};
    const MPI_Aint offsets[] = {0, 64};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT};
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    EVERY_FORM(Neighbor_allgather, Ineighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT, line);
    EVERY_FORM(Neighbor_allgatherv, Ineighbor_allgatherv, out, 2, MPI_INT, in, twos, places, MPI_INT, line);
    EVERY_FORM(Neighbor_alltoall, Ineighbor_alltoall, out, 2, MPI_INT, in, 2, MPI_INT, line);
    EVERY_FORM(Neighbor_alltoallv, Ineighbor_alltoallv, out, twos, places, MPI_INT, in, twos, places, MPI_INT, line);
    EVERY_FORM(Neighbor_alltoallw, Ineighbor_alltoallw, out, twos, offsets, types, in, twos, offsets, types, line);
}

static void ignored(void)
{
    const int twos[] = {2, 2, 2};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    if (rank == 1) {
        MPI_Gather(MPI_IN_PLACE, -1, UNREAD_TYPE, in, 2, MPI_INT, 1, WORLD);
        MPI_Gatherv(MPI_IN_PLACE, -1, UNREAD_TYPE, in, rising, places, MPI_INT, 1, WORLD);
        MPI_Scatter(out, 2, MPI_INT, MPI_IN_PLACE, -1, UNREAD_TYPE, 1, WORLD);
        MPI_Scatterv(out, rising, places, MPI_INT, MPI_IN_PLACE, -1, UNREAD_TYPE, 1, WORLD);
    } else {
        MPI_Gather(out, 2, MPI_INT, UNREAD, -1, UNREAD_TYPE, 1, WORLD);
        MPI_Gatherv(out, rank + 1, MPI_INT, UNREAD, UNREAD, UNREAD, UNREAD_TYPE, 1, WORLD);
        MPI_Scatter(UNREAD, -1, UNREAD_TYPE, in, 2, MPI_INT, 1, WORLD);
        MPI_Scatterv(UNREAD, UNREAD, UNREAD, UNREAD_TYPE, in, rank + 1, MPI_INT, 1, WORLD);
    }
    MPI_Allgather(MPI_IN_PLACE, -1, UNREAD_TYPE, in, 2, MPI_INT, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, -1, UNREAD_TYPE, in, rising, places, MPI_INT, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, -1, UNREAD_TYPE, in, 2, MPI_INT, WORLD);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, UNREAD_TYPE, in, twos, places, MPI_INT, WORLD);
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, in, twos, places, types, WORLD);
}

/* Names a communicator, and sends one message from its first rank to its last. */
static void use(MPI_Comm comm, const char *name)
{
    if (comm == MPI_COMM_NULL)
        return;
    int position = 0;
    int size = 0;
    MPI_Comm_set_name(comm, name);
    MPI_Comm_rank(comm, &position);
    MPI_Comm_size(comm, &size);
    MPI_Sendrecv(out, 1, MPI_INT, position == 0 ? size - 1 : MPI_PROC_NULL, 1, in, 1, MPI_INT,
                 position == size - 1 ? 0 : MPI_PROC_NULL, 1, comm, MPI_STATUS_IGNORE);
}

static void from_groups(void)
{
    MPI_Comm comm;
    MPI_Group world;
    MPI_Group pair;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){2, 0}, &pair);
    MPI_Comm_create(WORLD, pair, &comm);
    use(comm, "create");
    for (int i = 0; i < 2 && rank != 1; i++) {
        MPI_Comm_create_group(WORLD, pair, 5, &comm);
        use(comm, i == 0 ? "group" : "group again");
    }
}

static void with_topologies(void)
{
    const int next = (rank + 1) % 3;
    const int previous = (rank + 2) % 3;
    const int one = 1;
    MPI_Comm grid;
    MPI_Comm comm;
    MPI_Cart_create(WORLD, 2, (int[]){3, 1}, (int[]){1, 0}, 0, &grid);
    use(grid, "grid");
    MPI_Cart_sub(grid, (int[]){1, 0}, &comm);
    use(comm, "column");
    MPI_Graph_create(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &comm);
    use(comm, "graph");
    MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &comm);
    use(comm, "dist");
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0, &comm);
    use(comm, "adjacent");
}

static void communicators(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    use(comm, "dup");
    MPI_Comm_dup_with_info(comm, MPI_INFO_NULL, &comm);
    use(comm, "dup of dup");
    MPI_Comm_idup(WORLD, &comm, &request);
    finish();
    use(comm, "idup");
    MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 0, -rank, &comm);
    use(comm, "split");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
    use(comm, "node");
    from_groups();
    with_topologies();
}

/* Ranks 0 and 2 face rank 1. */
static void inter(void)
{
    MPI_Comm side;
    MPI_Comm bridge;
    MPI_Comm comm;
    MPI_Comm_split(WORLD, rank % 2, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, 1 - rank % 2, 9, &bridge);
    MPI_Comm_dup(bridge, &comm);
    MPI_Comm_set_name(comm, "bridge");
    if (rank == 1)
        MPI_Send(out, 1, MPI_INT, 1, 1, comm);
    if (rank == 2)
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, MPI_STATUS_IGNORE);
    MPI_Bcast(out, 2, MPI_INT, (int[]){MPI_PROC_NULL, 1, MPI_ROOT}[rank], comm);
    if (rank == 1)
        MPI_Gatherv(UNREAD, 0, MPI_INT, in, rising, places, MPI_INT, MPI_ROOT, comm);
    else
        MPI_Gatherv(out, rank / 2 + 1, MPI_INT, UNREAD, UNREAD, UNREAD, UNREAD_TYPE, 0, comm);
    MPI_Intercomm_merge(bridge, rank != 1, &comm);
    use(comm, "merged");
}

static void in_active_epochs(MPI_Win window, int next)
{
    MPI_Group all;
    MPI_Win_fence(0, window);
    MPI_Put(out, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Put(out, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
    MPI_Get(in, 2, MPI_INT, next, 8, 2, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Comm_group(WORLD, &all);
    MPI_Win_post(all, 0, window);
    MPI_Win_start(all, 0, window);
    MPI_Accumulate(out, 3, MPI_INT, next, 0, 3, MPI_INT, MPI_SUM, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
}

static void windows(void)
{
    const int next = (rank + 1) % 3;
    int *base = NULL;
    MPI_Win window;
    MPI_Win_allocate(256, sizeof(int), MPI_INFO_NULL, WORLD, (void *)&base, &window);
    MPI_Win_set_name(window, "ring");
    in_active_epochs(window, next);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    MPI_Rput(out, 4, MPI_INT, next, 16, 4, MPI_INT, window, &request);
    finish();
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, in, 5, MPI_INT, next, 24, 5, MPI_INT, MPI_NO_OP, window);
    MPI_Win_flush(next, window);
    MPI_Fetch_and_op(out, in, MPI_INT, next, 32, MPI_SUM, window);
    MPI_Win_unlock(next, window);
    MPI_Win_free(&window);
}

static void files(void)
{
    MPI_File file;
    CHECK(MPI_File_open(WORLD, "absent/data", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS);
    CHECK(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_view(file, 100, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_at(file, 10L * rank, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_at_all(file, 10L * rank, out, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, 10L * rank, out, 3, MPI_INT, &request);
    finish();
    MPI_File_write_at_all_begin(file, 10L * rank, out, 10, MPI_INT);
    MPI_File_write_at_all_end(file, out, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_seek(file, 25, MPI_SEEK_SET);
    MPI_File_read(file, in, 99, MPI_INT, MPI_STATUS_IGNORE); /* five are left */
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"collectives", collectives},
        {"neighbours", neighbours},
        {"ignored", ignored},
        {"communicators", communicators},
        {"inter", inter},
        {"windows", windows},
        {"files", files},
        {NULL, NULL},
    };
    return run_scenario(argc, argv, scenarios);
}
