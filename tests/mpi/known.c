/* The known messages, from C. */
#include "tests/mpi/known.h"

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int status = exchange_known_messages();
    MPI_Finalize();
    return status;
}
