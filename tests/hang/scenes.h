/* What the programs with planted faults share. Each takes the name of a scene and the rank that goes wrong in it. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scene {
    const char *name;
    void (*play)(void);
};

/* clang-format off */
#define SCENE(name) {#name, name}
/* clang-format on */

static int rank, size, culprit;

static inline void sleep_for_ever(void)
{
    for (;;)
        pause();
}

/* Starts MPI. The last of `scenes` has no name. */
static inline const struct scene *begin_scene(const struct scene *scenes, int threading, int argc, char **argv)
{
    while (argc == 3 && scenes->name != NULL && strcmp(scenes->name, argv[1]) != 0)
        scenes++;
    if (argc != 3 || scenes->name == NULL) {
        fprintf(stderr, "usage: %s SCENE RANK\n", argv[0]);
        exit(2);
    }
    culprit = atoi(argv[2]);
    MPI_Init_thread(&argc, &argv, threading, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return scenes;
}
