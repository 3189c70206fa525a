/* Plays a copy of NCCL that the wrappers cannot see, whose ring goes over a network: proxy SCENE NUMBER.
 *
 *     chunks N    five all-reduces of N chunks on each of two channels
 *     relay N     the same, and rank 0 sends the second channel of rank 1 for it
 *     stop N      the link from 1 to 2 stops after three chunks, and then each rank makes N calls and sleeps
 *     idle N      does nothing for N ms
 *     crash N     the same, and then rank 1 crashes */
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interpose/nccl/abi.h"

#define CHUNK_BYTES 1000

static const struct ct_nccl_profiler *plugin;
static void *context;
static int mask, rank, size;

static void *start(void *in_context, struct ct_nccl_event event)
{
    void *handle = NULL;
    if (mask & event.type)
        plugin->start(in_context, &handle, &event);
    return handle;
}

static void change(void *handle, int state)
{
    if (handle != NULL)
        plugin->change(handle, state, &(uint64_t){CHUNK_BYTES});
}

static void stop(void *handle)
{
    if (handle != NULL)
        plugin->stop(handle);
}

static void *launch(void)
{
    void *call = start(context, (struct ct_nccl_event){CT_NCCL_EVENT_COLLECTIVE_CALL, .rank = rank,
                                                       .collective_call = {"AllReduce", .count = 256, "ncclFloat32"}});
    start(context, (struct ct_nccl_event){CT_NCCL_EVENT_LAUNCH, .rank = rank});
    start(context, (struct ct_nccl_event){CT_NCCL_EVENT_PLAN, .rank = rank});
    return start(
        context,
        (struct ct_nccl_event){
            CT_NCCL_EVENT_COLLECTIVE, call, rank,
            .collective = {.sequence = 0, "AllReduce", &mask, &mask, 256, 0, "ncclFloat32", 2, 8, "RING", "SIMPLE"}});
}

/* The rank whose traffic it is, as its own process knows it. */
struct owner {
    int rank, pid;
    void *context, *task;
};

static void *open_channel(const struct owner *owner, uint8_t channel, bool is_send)
{
    int peer = (owner->rank + (is_send ? 1 : size - 1)) % size;
    void *handle = start(owner->context, (struct ct_nccl_event){CT_NCCL_EVENT_PROXY, owner->task, owner->rank,
                                                                .proxy = {owner->pid, channel, peer, 0, 0, is_send}});
    change(handle, CT_NCCL_STATE_IN_PROGRESS);
    return handle;
}

static void *give_chunk(void *channel, bool is_send)
{
    void *chunk = start(context, (struct ct_nccl_event){CT_NCCL_EVENT_CHUNK, channel, .rank = rank});
    if (is_send)
        change(chunk, CT_NCCL_STATE_OFFERED);
    change(chunk, is_send ? CT_NCCL_STATE_SENDING : CT_NCCL_STATE_RECEIVING);
    return chunk;
}

static void move_chunks(void *channel, bool is_send, long count)
{
    for (long i = 0; i < count; i++) {
        void *chunk = give_chunk(channel, is_send);
        if (!is_send)
            change(chunk, CT_NCCL_STATE_ARRIVED);
        stop(chunk);
    }
}

static void all_reduce(long chunks, bool is_relayed)
{
    struct owner owners[2] = {{rank, getpid(), context, launch()}};
    owners[1] = owners[0];
    if (is_relayed)
        MPI_Bcast(&owners[1], sizeof owners[1], MPI_BYTE, 1, MPI_COMM_WORLD);
    void *channels[] = {open_channel(owners, 0, false), open_channel(owners, 1, false), open_channel(owners, 0, true),
                        is_relayed && rank == 1 ? NULL : open_channel(owners, 1, true),
                        is_relayed && rank == 0 ? open_channel(&owners[1], 1, true) : NULL};
    for (int i = 0; i < 5; i++)
        move_chunks(channels[i], i >= 2, channels[i] != NULL ? chunks : 0);
    for (int i = 0; i < 5; i++)
        stop(channels[i]);
}

/* Every rank has a buffer ready in the end, but only rank 1 has sent what does not arrive. */
static void stand_still(long calls)
{
    const struct owner owner = {rank, getpid(), context, launch()};
    void *in = open_channel(&owner, 0, false), *out = open_channel(&owner, 0, true);
    move_chunks(in, false, 3);
    give_chunk(in, false);
    move_chunks(out, true, rank == 1 ? 5 : 3);
    sleep(2);
    for (long i = 0; i < calls; i++)
        MPI_Bcast(&mask, 0, MPI_INT, 0, MPI_COMM_SELF);
    puts("asleep");
    fflush(stdout);
    sleep(100);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    setenv("STANDIN_GPU", (char[]){(char)('0' + rank), '\0'}, 1);
    dlopen("libcuda.so.1", RTLD_NOW);
    plugin = dlsym(RTLD_DEFAULT, "ncclProfiler_v5");
    /* Contexts are numbered in each process, so this makes them differ. */
    for (int i = 0; i < rank; i++)
        plugin->init.v5(&context, 100 + (uint64_t)(rank * 10 + i), &mask, "own", 1, 1, 0, NULL);
    plugin->init.v5(&context, 77, &mask, "ring", size, size, rank, NULL);

    const char *scene = argv[1];
    long number = strtol(argv[2], NULL, 10);
    bool moves = strcmp(scene, "idle") != 0 && strcmp(scene, "crash") != 0, stops = strcmp(scene, "stop") == 0;
    for (int i = 0; moves && i < 5; i++)
        all_reduce(stops ? 4 : number, strcmp(scene, "relay") == 0);
    if (stops)
        stand_still(number);
    if (!moves)
        usleep((useconds_t)number * 1000);
    if (strcmp(scene, "crash") == 0 && rank == 1)
        raise(SIGSEGV);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
