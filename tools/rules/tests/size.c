/* Prints the number of ranks. Under another MPI's launcher, every rank would print 1. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf(" %d \n", size);
    return MPI_Finalize();
}
