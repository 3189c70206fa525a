/* An MPI program that uses NCCL, and goes wrong in the way that its first argument names, at the rank that its second
 * one names. It is built against the real NCCL and against the stand-in. */
#include <cuda_runtime.h>
#include <mpi.h>
#include <nccl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/hang/scenes.h"

#define CHECK(call) check((call), #call)
#define COUNT 1024

static char *from, *to;
static cudaStream_t stream;
static ncclComm_t world;

/* In spin.cu, which only the real build has. */
__attribute__((weak)) void spin_for_ever(cudaStream_t on);

static void check(int result, const char *call)
{
    if (result != 0) {
        fprintf(stderr, "rank %d: %s gave %d\n", rank, call, result);
        exit(1);
    }
}

static ncclComm_t new_comm(const char *name)
{
    ncclUniqueId id;
    if (rank == 0)
        CHECK(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.commName = name;
    ncclComm_t comm = NULL;
    CHECK(ncclCommInitRankConfig(&comm, size, id, rank, &config));
    return comm;
}

static void sum(ncclComm_t comm)
{
    CHECK(ncclAllReduce(from, to, COUNT, ncclFloat32, ncclSum, comm, stream));
}

static void synchronize(void)
{
    CHECK(cudaStreamSynchronize(stream));
}

static void stall(void)
{
    if (rank == culprit)
        sleep_for_ever();
    for (int i = 0; i < 20; i++)
        sum(world);
}

static void skip(void)
{
    if (rank != culprit)
        sum(world);
}

static void across(void)
{
    if (rank == culprit)
        MPI_Barrier(MPI_COMM_WORLD);
    sum(world);
    synchronize();
    MPI_Barrier(MPI_COMM_WORLD);
}

static void blocked_stream(void)
{
    if (rank == culprit)
        spin_for_ever(stream);
    sum(world);
}

static void crash(void)
{
    if (rank == culprit)
        raise(SIGKILL);
    sum(world);
}

static void count(void)
{
    CHECK(ncclAllReduce(from, to, rank == culprit ? COUNT / 2 : COUNT, ncclFloat32, ncclSum, world, stream));
}

static void type(void)
{
    CHECK(ncclAllReduce(from, to, COUNT, rank == culprit ? ncclInt32 : ncclFloat32, ncclSum, world, stream));
}

static void root(void)
{
    CHECK(ncclBroadcast(from, to, COUNT, ncclFloat32, rank == culprit ? 1 : 0, world, stream));
}

static void operation(void)
{
    if (rank == culprit)
        CHECK(ncclAllGather(from, to, COUNT, ncclFloat32, world, stream));
    else
        sum(world);
}

static void order(void)
{
    ncclComm_t comms[] = {world, new_comm("tp")};
    sum(comms[1]);
    synchronize();
    sum(comms[rank == culprit]);
    sum(comms[rank != culprit]);
}

static void absent_from_init(void)
{
    if (rank == culprit) {
        MPI_Bcast(&(ncclUniqueId){0}, sizeof(ncclUniqueId), MPI_BYTE, 0, MPI_COMM_WORLD);
        sleep_for_ever();
    }
    new_comm("tp");
}

static void healthy(void)
{
    for (;;) {
        sum(world);
        synchronize();
    }
}

static void slow(void)
{
    for (;;) {
        usleep(rank == culprit ? 1500000 : 0);
        sum(world);
        synchronize();
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static const struct scene scenes[] = {
    SCENE(stall), SCENE(skip),      SCENE(across), SCENE(blocked_stream),   SCENE(crash),   SCENE(count), SCENE(type),
    SCENE(root),  SCENE(operation), SCENE(order),  SCENE(absent_from_init), SCENE(healthy), SCENE(slow),  {NULL, NULL},
};

int main(int argc, char **argv)
{
    const struct scene *scene = begin_scene(scenes, MPI_THREAD_SINGLE, argc, argv);
    /* Ranks that seem to be on different hosts may share a GPU. */
    char host[32];
    snprintf(host, sizeof host, "host-%d", rank);
    setenv("NCCL_HOSTID", host, 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    CHECK(cudaMalloc((void **)&from, 1 << 20));
    CHECK(cudaMalloc((void **)&to, 1 << 20));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    world = new_comm("dp");
    for (int i = 0; i < 3; i++)
        sum(world);
    synchronize();
    scene->play();
    synchronize();
    CHECK(ncclCommDestroy(world));
    MPI_Finalize();
    return 0;
}
