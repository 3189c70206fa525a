/* `scenarios RANKS NAME [COUNT]` forks that many ranks, with no MPI and no launcher, and has them use NCCL in the named
 * way. It is built against the real NCCL and against the stand-in. Counts differ, so that tests can tell calls apart.
 */
#include <cuda_runtime.h>
#include <nccl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) check((call), #call)
#define BUFFER_SIZE (4 << 20)

static struct {
    pthread_barrier_t barrier;
    ncclUniqueId id;
} * shared;

static int rank, size, repeats;
static char *from, *to;
static cudaStream_t stream, side_stream;

static void check(int result, const char *call)
{
    if (result != 0 && result != ncclInProgress) {
        fprintf(stderr, "rank %d: %s gave %d\n", rank, call, result);
        exit(1);
    }
}

static ncclUniqueId share(const ncclUniqueId *from_first)
{
    if (rank == 0)
        shared->id = *from_first;
    pthread_barrier_wait(&shared->barrier);
    const ncclUniqueId id = shared->id;
    pthread_barrier_wait(&shared->barrier);
    return id;
}

static ncclUniqueId new_id(void)
{
    ncclUniqueId id = {0};
    if (rank == 0)
        CHECK(ncclGetUniqueId(&id));
    return share(&id);
}

static ncclComm_t new_world(void)
{
    ncclComm_t comm = NULL;
    CHECK(ncclCommInitRank(&comm, size, new_id(), rank));
    return comm;
}

static void all_reduce(size_t count, ncclComm_t comm)
{
    CHECK(ncclAllReduce(from, to, count, ncclFloat32, ncclSum, comm, stream));
}

static void finish(ncclComm_t comm)
{
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaStreamSynchronize(side_stream));
    CHECK(ncclCommDestroy(comm));
}

static void shift(size_t count, ncclComm_t comm)
{
    CHECK(ncclGroupStart());
    CHECK(ncclSend(from, count, ncclInt32, (rank + 1) % size, comm, stream));
    CHECK(ncclRecv(to, count, ncclInt32, (rank + size - 1) % size, comm, stream));
    CHECK(ncclGroupEnd());
}

static void collectives(void)
{
    ncclComm_t comm = new_world();
    CHECK(ncclAllReduce(from, to, 100, ncclFloat32, ncclMax, comm, stream));
    CHECK(ncclAllReduce(to, to, 101, ncclBfloat16, ncclSum, comm, stream));
    CHECK(ncclAllReduce(from, to, 0, ncclFloat32, ncclSum, comm, stream));
    CHECK(ncclReduce(from, to, 102, ncclFloat64, ncclSum, size - 1, comm, stream));
    CHECK(ncclBroadcast(from, to, 103, ncclInt32, size - 1, comm, stream));
    CHECK(ncclBcast(to, 104, ncclUint8, 0, comm, stream));
    CHECK(ncclAllGather(from, to, 105, ncclInt32, comm, stream));
    CHECK(ncclReduceScatter(from, to, 106, ncclInt32, ncclSum, comm, stream));
    shift(107, comm);
    finish(comm);
}

#if NCCL_VERSION_CODE >= 22800
static void exchanges(void)
{
    ncclComm_t comm = new_world();
    CHECK(ncclAlltoAll(from, to, 110, ncclInt32, comm, stream));
    CHECK(ncclGather(from, to, 111, ncclInt32, size - 1, comm, stream));
    CHECK(ncclScatter(from, to, 112, ncclInt32, 0, comm, stream));
    finish(comm);
}
#endif

/* A root of -1 stands for every rank. */
static void exchange(size_t count, int sender, int receiver, ncclComm_t comm)
{
    CHECK(ncclGroupStart());
    for (int peer = 0; peer < size; peer++) {
        if ((sender < 0 || sender == rank) && (receiver < 0 || receiver == peer))
            CHECK(ncclSend(from, count, ncclInt8, peer, comm, stream));
        if ((sender < 0 || sender == peer) && (receiver < 0 || receiver == rank))
            CHECK(ncclRecv(to + (size_t)peer * count, count, ncclInt8, peer, comm, stream));
    }
    CHECK(ncclGroupEnd());
}

static void patterns(void)
{
    ncclComm_t comm = new_world();
    exchange(200, -1, 0, comm);
    exchange(201, 0, -1, comm);
    exchange(202, -1, -1, comm);
    shift(203, comm);
    finish(comm);
}

static void groups(void)
{
    ncclComm_t world = new_world();
    ncclComm_t reversed = NULL;
    CHECK(ncclCommSplit(world, 0, size - rank, &reversed, NULL));
    CHECK(ncclGroupStart());
    all_reduce(300, world);
    CHECK(ncclAllReduce(from, to + 8192, 301, ncclFloat32, ncclSum, reversed, side_stream));
    shift(302, world);
    all_reduce(0, world);
    CHECK(ncclBroadcast(from, to + 16384, 303, ncclInt8, 0, reversed, side_stream));
    all_reduce(304, world);
    CHECK(ncclGroupEnd());
    finish(reversed);
    finish(world);
}

static void comms(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.commName = "data \"parallel\"";
    ncclUniqueId id = new_id();
    ncclComm_t world = NULL;
    CHECK(ncclCommInitRankScalable(&world, size, rank, 1, &id, &config));
    all_reduce(400, world);
    CHECK(cudaStreamSynchronize(stream));

    /* The second may get the address of the first. */
    for (size_t count = 401; count <= 402; count++) {
        ncclComm_t half = NULL;
        CHECK(ncclCommSplit(world, rank % 2, rank, &half, NULL));
        all_reduce(count, half);
        finish(half);
    }

    ncclComm_t rest = NULL;
    CHECK(ncclGroupStart());
    CHECK(ncclCommSplit(world, rank == 0 ? NCCL_SPLIT_NOCOLOR : 7, -rank, &rest, NULL));
    CHECK(ncclGroupEnd());
    if (rank != 0) {
        all_reduce(403, rest);
        finish(rest);
    }

    for (size_t count = 404; count <= 405 && rank != 1; count++) {
        CHECK(ncclCommShrink(world, &(int){1}, 1, &rest, NULL, 0));
        all_reduce(count, rest);
        finish(rest);
    }
    pthread_barrier_wait(&shared->barrier);
    finish(world);
}

static void wait_until_ready(ncclComm_t comm)
{
    ncclResult_t state = ncclInProgress;
    while (state == ncclInProgress) {
        CHECK(ncclCommGetAsyncError(comm, &state));
        usleep(100);
    }
    CHECK(state);
}

static void nonblocking(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t world = NULL;
    CHECK(ncclCommInitRankConfig(&world, size, new_id(), rank, &config));
    wait_until_ready(world);
    for (size_t count = 500; count < 503; count++) {
        all_reduce(count, world);
        wait_until_ready(world);
    }
    shift(503, world);
    wait_until_ready(world);
    CHECK(cudaStreamSynchronize(stream));

    ncclComm_t place = NULL;
    CHECK(ncclCommSplit(world, 0, -rank, &place, NULL));
    wait_until_ready(world);
    ncclComm_t reversed = __atomic_exchange_n(&place, NULL, __ATOMIC_ACQ_REL);
    wait_until_ready(reversed);
    all_reduce(504, reversed);
    wait_until_ready(reversed);
    finish(reversed);
    finish(world);
}

static void replay(bool with_plain_call)
{
    ncclComm_t comm = new_world();
    all_reduce(600, comm);
    shift(601, comm);
    cudaGraph_t captured = NULL;
    cudaGraphExec_t executable = NULL;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    all_reduce(602, comm);
    shift(603, comm);
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiateWithFlags(&executable, captured, 0));
    for (int i = 0; i < repeats; i++) {
        CHECK(cudaGraphLaunch(executable, stream));
        if (with_plain_call && i == repeats / 2)
            all_reduce(604, comm);
    }
    /* NCCL does not destroy a communicator while a graph uses it. A send's kernel ends before a thread of NCCL passes
     * the data on, so a rank that left at once could strand its peer. */
    CHECK(cudaStreamSynchronize(stream));
    pthread_barrier_wait(&shared->barrier);
}

static void graph(void)
{
    replay(true);
}

static void graph_alone(void)
{
    replay(false);
}

static void queued(void)
{
    ncclComm_t comm = new_world();
    for (int i = 0; i < repeats; i++)
        shift(700, comm);
    finish(comm);
}

/* Its steps become steady only after the first sample has ended. */
static void paced(void)
{
    ncclComm_t comm = new_world();
    for (int i = 0; i < repeats; i++) {
        usleep(i == 1 ? 1200000 : 20000);
        all_reduce(750, comm);
        CHECK(cudaStreamSynchronize(stream));
    }
    finish(comm);
}

/* The last rank leaves out the third of four all-reduces and what follows. All are killed a few seconds later. */
static void stuck(void)
{
    ncclComm_t comm = new_world();
    all_reduce(800, comm);
    all_reduce(801, comm);
    CHECK(cudaStreamSynchronize(stream));
    if (rank != size - 1) {
        all_reduce(802, comm);
        all_reduce(803, comm);
        CHECK(ncclGroupStart());
        all_reduce(804, comm);
    }
    sleep((unsigned)repeats);
    pthread_barrier_wait(&shared->barrier);
    raise(SIGKILL);
}

#if NCCL_VERSION_CODE >= 23100
/* Only the stand-in has several devices, and takes one id twice. */
static void one_process(void)
{
    ncclComm_t all[2];
    CHECK(ncclCommInitAll(all, 2, NULL));
    const ncclUniqueId id = new_id();
    for (size_t count = 900; count < 903; count++) {
        CHECK(ncclGroupStart());
        CHECK(ncclAllReduceConfig(from, to, count, ncclInt8, ncclSum, all[0], stream, NULL));
        CHECK(ncclAllReduceConfig(from, to, count, ncclInt8, ncclSum, all[1], side_stream, NULL));
        CHECK(ncclGroupEnd());
        finish(all[0]);
        finish(all[1]);
        CHECK(ncclGroupStart());
        for (int member = 0; member < 2 && count < 902; member++)
            CHECK(ncclCommInitRank(&all[member], 2, id, member));
        CHECK(ncclGroupEnd());
    }
}

static void grow(void)
{
    ncclUniqueId id = new_id();
    ncclComm_t old = NULL;
    ncclComm_t grown = NULL;
    if (rank < size - 1)
        CHECK(ncclCommInitRank(&old, size - 1, id, rank));
    if (rank == 0)
        CHECK(ncclCommGetUniqueId(old, &id));
    id = share(&id);
    CHECK(ncclCommGrow(old, size, rank == 0 || old == NULL ? &id : NULL, old == NULL ? rank : -1, &grown, NULL));
    all_reduce(1000, grown);
    finish(grown);
}
#endif

static void spin(void)
{
    ncclComm_t comm = new_world();
    ncclResult_t state = ncclSuccess;
    for (int i = 0; i < repeats; i++)
        CHECK(ncclCommGetAsyncError(comm, &state));
    finish(comm);
}

static void failure(void)
{
    ncclComm_t comm = new_world();
    if (ncclSend(from, 1, ncclInt8, size, comm, stream) != ncclInvalidArgument ||
        ncclAllReduce(from, to, 1, ncclInt8, ncclSum, NULL, stream) != ncclInvalidArgument)
        exit(1);
    finish(comm);
}

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"collectives", collectives},
    {"patterns", patterns},
    {"groups", groups},
    {"comms", comms},
    {"nonblocking", nonblocking},
    {"graph", graph},
    {"queued", queued},
    {"paced", paced},
    {"stuck", stuck},
    {"failure", failure},
    {"graph_alone", graph_alone},
    {"spin", spin},
#if NCCL_VERSION_CODE >= 22800
    {"exchanges", exchanges},
#endif
#if NCCL_VERSION_CODE >= 23100
    {"one_process", one_process},
    {"grow", grow},
#endif
};

static int run_rank(const char *name)
{
    /* Ranks that seem to be on different hosts may share a GPU. */
    char host[32];
    snprintf(host, sizeof host, "host-%d", rank);
    setenv("NCCL_HOSTID", host, 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    CHECK(cudaMalloc((void **)&from, BUFFER_SIZE));
    CHECK(cudaMalloc((void **)&to, BUFFER_SIZE));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&side_stream, cudaStreamNonBlocking));
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(name, scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    fprintf(stderr, "there is no scenario %s\n", name);
    return 2;
}

__attribute__((visibility("default"))) int run_scenario(int ranks, const char *name, int count)
{
    size = ranks;
    repeats = count;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &across_processes, (unsigned)size);
    for (rank = 0; rank < size; rank++) {
        if (fork() == 0)
            exit(run_rank(name));
    }
    int failures = 0;
    for (int status = 0; wait(&status) > 0;)
        failures += status != 0;
    return failures != 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    return run_scenario((int)strtol(argv[1], NULL, 10), argv[2], argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0);
}
