/* Heat spreads over a plate that is cut into one strip per rank. The program of docs/tutorial.md, slow on purpose.
 * `heat N` logs the plate's middle strip in every Nth step. */
#include <commtrace/phases.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 64
#define COLUMNS 4096
#define STEPS 100

typedef double strip[ROWS + 2][COLUMNS];

static void exchange_edges(strip heat, int rank, int size)
{
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(heat[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(heat[ROWS + 1], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(heat[1], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(heat[ROWS], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

static double relax(strip heat)
{
    double sum = 0;
    for (int i = 1; i <= ROWS; i++) {
        heat[i][0] = 100;
        for (int j = 1; j + 1 < COLUMNS; j++) {
            heat[i][j] = (heat[i - 1][j] + heat[i + 1][j] + heat[i][j - 1] + heat[i][j + 1] + 1) / 4;
            sum += heat[i][j];
        }
    }
    return sum;
}

static void log_strip(strip heat)
{
    FILE *file = fopen("heat.log", "we");
    if (file == NULL)
        return;
    for (int i = 1; i <= ROWS; i += 2)
        for (int j = 0; j < COLUMNS; j++)
            fprintf(file, "%g\n", heat[i][j]);
    fclose(file);
}

int main(int argc, char **argv)
{
    static strip heat;
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long every = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

    double start = MPI_Wtime(), total = 0;
    for (int step = 1; step <= STEPS; step++) {
        commtrace_begin("exchange");
        exchange_edges(heat, rank, size);
        commtrace_end();

        commtrace_begin("relax");
        double sum = relax(heat);
        if (step % 10 == 0)
            MPI_Allreduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        commtrace_end();

        commtrace_begin("log");
        if (rank == size / 2 && every > 0 && step % every == 0)
            log_strip(heat);
        commtrace_end();
    }
    if (rank == 0)
        printf("total heat %.6g after %.2f s\n", total, MPI_Wtime() - start);
    return MPI_Finalize();
}
