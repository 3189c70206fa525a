/* One command as an MPI job, such as commtrace-report-mpi. These are programs of their own, since commtrace needs no
 * MPI. The build names the command in CT_MPI_COMMAND. */
#include <mpi.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "tools/commtrace/command.h"

/* The header defines more callbacks than a writer uses. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wsign-compare"
#include <otf2/OTF2_MPI_Collectives.h>
#pragma GCC diagnostic pop

/* MPI counts bytes in an int. */
#define PIECE ((size_t)1 << 30)

static void attach(OTF2_Archive *archive)
{
    OTF2_MPI_Archive_SetCollectiveCallbacks(archive, MPI_COMM_WORLD, MPI_COMM_NULL);
}

static void exchange(const struct ct_tasks *tasks, const struct ct_parcel *sent, struct ct_parcel *received)
{
    uint64_t *sizes = ct_memory_allocate(tasks->count, sizeof *sizes);
    for (unsigned task = 0; task < tasks->count; task++)
        sizes[task] = sent[task].size;
    MPI_Alltoall(MPI_IN_PLACE, 1, MPI_UINT64_T, sizes, 1, MPI_UINT64_T, MPI_COMM_WORLD);

    MPI_Request *requests = NULL;
    for (int task = 0; task < (int)tasks->count; task++) {
        received[task] = (struct ct_parcel){sizes[task] > 0 ? ct_memory_allocate_raw(sizes[task]) : NULL, sizes[task]};
        for (size_t done = 0; done < sizes[task]; done += PIECE)
            MPI_Irecv(received[task].bytes + done, (int)MIN(sizes[task] - done, PIECE), MPI_BYTE, task, 0,
                      MPI_COMM_WORLD, arraddnptr(requests, 1));
        for (size_t done = 0; done < sent[task].size; done += PIECE)
            MPI_Isend(sent[task].bytes + done, (int)MIN(sent[task].size - done, PIECE), MPI_BYTE, task, 0,
                      MPI_COMM_WORLD, arraddnptr(requests, 1));
    }
    for (size_t i = 0; i < arrlenu(requests); i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    arrfree(requests);
    free(sizes);
}

int main(int argc, char **argv)
{
    if (ct_command_prepare(&CT_MPI_COMMAND, argc, argv))
        return CT_EXIT_OK;
    int provided, task, task_count;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &task);
    MPI_Comm_size(MPI_COMM_WORLD, &task_count);
    struct ct_tasks tasks = {(unsigned)task, (unsigned)task_count, exchange};
    ct_command_team = (struct ct_command_team){.thread_count = 1, .tasks = &tasks, .attach = attach};
    int status = CT_MPI_COMMAND.run(argc, argv);
    if (status == CT_EXIT_FAILURE)
        MPI_Abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
    return status;
}
