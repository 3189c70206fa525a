/* An MPI program inside a shared library, for a host that knows nothing of MPI. */
#include <stddef.h>

#include "tests/mpi/known.h"

int run(void)
{
    MPI_Init(NULL, NULL);
    int status = exchange_known_messages();
    MPI_Finalize();
    return status;
}
