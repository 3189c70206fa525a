/* The known messages, from C++, with MPI started before main and ended after it. */
#include "tests/mpi/known.h"

static struct Environment {
    Environment() noexcept
    {
        MPI_Init(nullptr, nullptr);
    }
    ~Environment()
    {
        MPI_Finalize();
    }
} environment;

int main()
{
    return exchange_known_messages();
}
