/* Makes one barrier in main, and three in a function of its own. */
#include <mpi.h>

static __attribute__((noinline)) int solve(void)
{
    int failures = 0;
    for (int i = 0; i < 3; i++)
        failures += MPI_Barrier(MPI_COMM_WORLD) != MPI_SUCCESS;
    return failures;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int failures = solve();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return failures;
}
