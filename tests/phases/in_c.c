/* Seven steps, each with three barriers in a range of their own. */
#include <commtrace/phases.h>
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 7; step++) {
        commtrace_begin_step();
        commtrace_begin("solve");
        for (int i = 0; i < 3; i++)
            MPI_Barrier(MPI_COMM_WORLD);
        commtrace_end();
        commtrace_end_step();
    }
    return MPI_Finalize();
}
