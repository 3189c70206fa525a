/* What the programs share that run one of several scenarios, named on their command line. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Open MPI 5 calls itself MPI 3.1, and has all of MPI 4 but the large counts. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4
#endif

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) check(condition, #condition)

struct scenario {
    const char *name;
    void (*run)(void);
};

static int rank;
static int out[1024];
static int in[1024];

static inline void check(int holds, const char *condition)
{
    if (!holds) {
        (void)fprintf(stderr, "rank %d: %s does not hold\n", rank, condition);
        abort();
    }
}

/* The list ends with an empty entry. */
static inline int run_scenario(int argc, char **argv, const struct scenario *scenarios)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    out[0] = in[0] = rank;
    while (scenarios->name != NULL && (argc != 2 || strcmp(scenarios->name, argv[1]) != 0))
        scenarios++;
    if (scenarios->name != NULL)
        scenarios->run();
    else if (rank == 0)
        puts("no such scenario");
    MPI_Finalize();
    return 0;
}
