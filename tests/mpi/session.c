/* Sends one message through a session, and never calls MPI_Init. */
#include "tests/mpi/scenario.h"

int main(void)
{
#ifdef HAS_MPI_4
    MPI_Session session;
    MPI_Group world;
    MPI_Comm comm;
    MPI_Comm reversed;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Comm_create_from_group(world, "commtrace.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_split(comm, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 0, 1, reversed);
    else
        MPI_Recv(&rank, 1, MPI_INT, 1, 1, reversed, MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);
    MPI_Comm_free(&comm);
    MPI_Group_free(&world);
    MPI_Session_finalize(&session);
#else
    puts("no such scenario");
#endif
    return 0;
}
