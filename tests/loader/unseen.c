/* A module with one MPI call, which is bound when it is first made. */
int MPI_Barrier(void *comm);

int run(void)
{
    return MPI_Barrier(0);
}
