/* commtrace-convert-mpi: `commtrace convert` as an MPI job. It is a program of its own, since commtrace needs no MPI.
 */
#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "tools/commtrace/command.h"
#include "tools/commtrace/convert.h"

/* The header defines more callbacks than a writer uses. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wsign-compare"
#include <otf2/OTF2_MPI_Collectives.h>
#pragma GCC diagnostic pop

static struct ct_otf2_team team;

static int as_count(size_t size)
{
    if (size > INT_MAX) {
        ct_log("the definitions of this trace exceed the 2 GiB that tasks can exchange: use `commtrace convert`");
        MPI_Abort(MPI_COMM_WORLD, CT_EXIT_FAILURE);
    }
    return (int)size;
}

static void attach(OTF2_Archive *archive)
{
    OTF2_MPI_Archive_SetCollectiveCallbacks(archive, MPI_COMM_WORLD, MPI_COMM_NULL);
}

static void *gather(const void *bytes, size_t size, size_t *total)
{
    int count = as_count(size);
    int *counts = calloc(team.task_count, sizeof *counts);
    int *starts = calloc(team.task_count, sizeof *starts);
    MPI_Gather(&count, 1, MPI_INT, counts, 1, MPI_INT, 0, MPI_COMM_WORLD);
    *total = 0;
    for (unsigned task = 0; task < team.task_count; task++) {
        starts[task] = as_count(*total);
        *total += (size_t)counts[task];
    }
    void *gathered = team.task == 0 ? malloc(*total + 1) : NULL;
    MPI_Gatherv(bytes, count, MPI_BYTE, gathered, counts, starts, MPI_BYTE, 0, MPI_COMM_WORLD);
    free(counts);
    free(starts);
    return gathered;
}

static void broadcast(void *bytes, size_t size)
{
    MPI_Bcast(bytes, as_count(size), MPI_BYTE, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return fputs(ct_command_convert.help, stdout) < 0;

    for (int i = 1; i < argc; i++)
        argv[i] = ct_command_expand_home(argv[i]);

    int provided, task, task_count;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &task);
    MPI_Comm_size(MPI_COMM_WORLD, &task_count);
    team = (struct ct_otf2_team){(unsigned)task, (unsigned)task_count, attach, gather, broadcast};
    int status = ct_convert_main(argc, argv, &team);
    if (status == CT_EXIT_FAILURE)
        MPI_Abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
    return status;
}
