/* Rank 0 waits on a lock, rank 1 spins, and the others wait in a barrier. */
#include <mpi.h>
#include <pthread.h>

static volatile int sink;

static __attribute__((noinline)) void lock_twice(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&lock); /* at: lock */
    sink = 1;
}

static __attribute__((noinline)) void spin(void)
{
    /* clang-format off */
    while (sink == 0) {} /* at: spin */
    /* clang-format on */
}

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        lock_twice(); /* at: main_lock */
    if (rank == 1)
        spin();                  /* at: main_spin */
    MPI_Barrier(MPI_COMM_WORLD); /* at: barrier */
    MPI_Finalize();
    return 0;
}
