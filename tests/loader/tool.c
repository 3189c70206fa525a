/* Another profiling tool. It counts the barriers that it sees, and prints how many. */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Init(int *argc, char ***argv)
{
    return PMPI_Init(argc, argv);
}

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void)
{
    printf("the tool saw %d\n", barriers);
    return PMPI_Finalize();
}
