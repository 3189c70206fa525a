/* One rank that leaves the records of a long array of requests, of a callback's call, and of polls cut off by a kill.
 */
#include <mpi.h>
#include <signal.h>
#include <stddef.h>

#define POSTED 100
#define SENT 30
#define PASSES 1000

static int on_free(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Request requests[POSTED];
    int index, found, key;
    MPI_Init(&argc, &argv);
    for (int tag = 0; tag < POSTED; tag++)
        MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[tag]);
    for (int tag = 0; tag < SENT; tag++) {
        MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD);
        MPI_Waitany(POSTED, requests, &index, MPI_STATUS_IGNORE);
    }

    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key, NULL);
    MPI_Comm_set_attr(copy, key, NULL);
    MPI_Comm_free(&copy);

    for (volatile int call = 0; call < 3 * PASSES; call++) {
        if (call % 3 < 2)
            MPI_Testany(POSTED, requests, &index, &found, MPI_STATUS_IGNORE);
        else
            MPI_Iprobe(0, POSTED, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    return raise(SIGKILL);
}
