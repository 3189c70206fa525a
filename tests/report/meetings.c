/* The last rank has 50 ms of extra work in each of 6 rounds. The argument says how the ranks meet after it. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROUNDS 6
#define DOUBLES (1 << 15)

static int rank, last, *memory;
static MPI_Win window;

static void work(void)
{
    usleep(rank == last ? 55000 : 5000);
}

static void put(int target, int value)
{
    static int kept;
    kept = value;
    MPI_Put(&kept, 1, MPI_INT, target, 0, 1, MPI_INT, window);
}

static void in_a_split(int round)
{
    MPI_Comm comm;
    work();
    MPI_Comm_split(MPI_COMM_WORLD, round, 0, &comm);
    MPI_Comm_free(&comm);
}

static void in_a_file(int round)
{
    static MPI_File file;
    if (round == 1)
        MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    work();
    MPI_File_set_size(file, 0);
    MPI_File_write_at_all(file, rank * (MPI_Offset)sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    if (round == ROUNDS)
        MPI_File_close(&file);
}

static void only_at_the_end(int round)
{
    (void)round;
    work();
}

/* Rank 0 meets the last rank, and any between them keep to themselves. */
static void in_an_epoch(int round)
{
    MPI_Group all, group;
    int other = rank == 0 ? last : rank == last ? 0 : rank;
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_incl(all, 1, &other, &group);
    usleep(rank == 0 ? 5000 : 55000);
    MPI_Win_post(group, 0, window);
    MPI_Win_start(group, 0, window);
    put(other, round);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Group_free(&group);
    MPI_Group_free(&all);
}

static void at_a_lock(int round)
{
    if (rank == last) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        put(0, round);
        MPI_Win_flush(0, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    work();
    if (rank != last)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Win_unlock(0, window);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* As a coarray's `event wait` does. */
static void at_a_value(int round)
{
    if (round == 1) {
        MPI_Win_lock_all(0, window);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    work();
    if (rank == last) {
        put(0, round);
        MPI_Win_flush(0, window);
    }
    for (MPI_Win_sync(window); rank == 0 && *(volatile int *)memory < round; MPI_Win_sync(window)) {
        usleep(200);
        MPI_Win_flush(0, window);
    }
    if (round == ROUNDS)
        MPI_Win_unlock_all(window);
}

/* A strided message cannot be copied by its receiver alone. */
static void without_progress(int round)
{
    static double data[2 * DOUBLES];
    MPI_Datatype strided;
    MPI_Request request;
    MPI_Type_vector(DOUBLES / 64, 64, 128, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    if (rank == last) {
        MPI_Issend(data, 1, strided, 0, round, MPI_COMM_WORLD, &request);
        usleep(150000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        usleep(5000);
        MPI_Recv(data, DOUBLES, MPI_DOUBLE, last, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&strided);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*meet)(int round);
        int has_window;
    } ways[] = {{"split", in_a_split, 0},         {"file", in_a_file, 0}, {"end", only_at_the_end, 0},
                {"epoch", in_an_epoch, 1},        {"lock", at_a_lock, 1}, {"value", at_a_value, 1},
                {"progress", without_progress, 0}};
    size_t way = 0;
    while (strcmp(ways[way].name, argv[1]) != 0)
        way++;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &last);
    last--;
    if (ways[way].has_window) {
        MPI_Win_allocate(16, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
        *memory = 0;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 1; round <= ROUNDS; round++)
        ways[way].meet(round);
    if (ways[way].has_window)
        MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
