/* The stand-in's communicators. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "tests/nccl/standin/internal.h"

const struct ct_nccl_profiler *standin_profiler;
int standin_mask, standin_version;

static void load_plugin(void)
{
    const char *version = getenv("STANDIN_PLUGIN_VERSION");
    const char *name = getenv("NCCL_PROFILER_PLUGIN");
    char path[255]; /* as short as NCCL's */
    snprintf(path, sizeof path, "%s", name != NULL ? name : "libnccl-profiler.so");
    /* Of a list of two, the first is only started. */
    char *second = getenv("STANDIN_RELEASE") != NULL ? strchr(path, ',') : NULL;
    if (second != NULL) {
        *second++ = '\0';
        const struct ct_nccl_profiler *first = dlsym(dlopen(path, RTLD_NOW | RTLD_LOCAL), "ncclProfiler_v5");
        first->init.v5(&(void *){NULL}, 0, &(int){0}, NULL, 1, 1, 0, NULL);
    }
    void *library = dlopen(second != NULL ? second : path, RTLD_NOW | RTLD_LOCAL);
    if (getenv("NCCL_NET_PLUGIN") != NULL)
        dlopen(getenv("NCCL_NET_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
    standin_version = version != NULL ? (int)strtol(version, NULL, 10) : 5;
    char symbol[32];
    snprintf(symbol, sizeof symbol, "ncclProfiler_v%d", standin_version);
    if (library != NULL)
        standin_profiler = dlsym(library, symbol);
}

void standin_exchange(struct comm *comm, uint64_t offer, uint64_t *offers)
{
    struct shared *shared = comm->shared;
    uint64_t turn = shared->turn[comm->rank] + 1;
    shared->offer[comm->rank][turn % 2] = offer;
    shared->turn[comm->rank] = turn;
    for (int rank = 0; rank < comm->size; rank++) {
        while (shared->turn[rank] < turn)
            usleep(200);
        offers[rank] = shared->offer[rank][turn % 2];
    }
}

static void join(struct job *job)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct comm *comm = job->comm;
    char name[64];
    snprintf(name, sizeof name, "/standin-nccl-%lx", comm->hash);
    int file = shm_open(name, O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, sizeof *comm->shared) != 0)
        abort();
    comm->shared = mmap(NULL, sizeof *comm->shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    uint64_t offers[MAX_RANKS];
    standin_exchange(comm, 0, offers);
    shm_unlink(name);
    standin_exchange(comm, 0, offers);

    /* NCCL too calls its own exports on its own threads. */
    void *memory = NULL;
    ncclMemAlloc(&memory, 1);
    free(memory);

    pthread_once(&once, load_plugin);
    if (standin_profiler != NULL && standin_version == 4)
        standin_profiler->init.v4(&comm->context, &standin_mask, comm->name, comm->hash, 1, comm->size, comm->rank,
                                  NULL);
    else if (standin_profiler != NULL)
        standin_profiler->init.v5(&comm->context, comm->hash, &standin_mask, comm->name, 1, comm->size, comm->rank,
                                  NULL);
    comm->state = ncclSuccess;
    if (job->made != NULL)
        __atomic_store_n(job->made, comm, __ATOMIC_RELEASE);
}

static struct comm *new_comm(uint64_t hash, int size, int rank, const struct comm *parent, const ncclConfig_t *config)
{
    struct comm *comm = malloc(sizeof *comm);
    *comm = (struct comm){.hash = hash,
                          .size = size,
                          .rank = rank,
                          .is_blocking = config != NULL ? config->blocking : parent == NULL || parent->is_blocking,
                          .name = config != NULL ? config->commName : NULL};
    cudaGetDevice(&comm->device);
    return comm;
}

static uint64_t hash_of(const ncclUniqueId *id)
{
    uint64_t hash = 0;
    memcpy(&hash, id, sizeof hash);
    return hash;
}

static ncclResult_t init(ncclComm_t *made, int size, uint64_t hash, int rank, const ncclConfig_t *config)
{
    if (rank < 0 || rank >= size || size > MAX_RANKS)
        return ncclInvalidArgument;
    *made = new_comm(hash, size, rank, NULL, config);
    return standin_add_job((struct job){.run = join, .comm = *made});
}

ncclResult_t ncclGetVersion(int *version)
{
    const char *release = getenv("STANDIN_RELEASE");
    *version = release != NULL ? (int)strtol(release, NULL, 10) : 22803;
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    return getrandom(id, sizeof *id, 0) != sizeof *id;
}

ncclResult_t ncclCommInitRank(ncclComm_t *made, int size, ncclUniqueId id, int rank)
{
    return init(made, size, hash_of(&id), rank, NULL);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *made, int size, ncclUniqueId id, int rank, ncclConfig_t *config)
{
    return init(made, size, hash_of(&id), rank, config);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *made, int size, int rank, int count, ncclUniqueId *ids,
                                      ncclConfig_t *config)
{
    return count > 0 ? init(made, size, hash_of(ids), rank, config) : ncclInvalidArgument;
}

ncclResult_t ncclCommInitAll(ncclComm_t *made, int count, const int *devices)
{
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    ncclGroupStart();
    for (int rank = 0; rank < count; rank++) {
        init(&made[rank], count, hash_of(&id), rank, NULL);
        made[rank]->device = devices != NULL ? devices[rank] : rank;
    }
    return ncclGroupEnd();
}

static uint64_t child_hash(const struct comm *parent, uint64_t count, uint64_t choice)
{
    return (parent->hash + count) * 1000003 + choice;
}

static void split(struct job *job)
{
    struct comm *parent = job->parent;
    uint64_t offers[MAX_RANKS];
    standin_exchange(parent, (uint64_t)(uint32_t)job->color << 32 | (uint32_t)job->key, offers);
    job->comm->hash = child_hash(parent, ++parent->child_count, (uint64_t)job->color);
    for (int rank = 0; rank < parent->size; rank++) {
        int key = (int)offers[rank];
        bool is_member = (int)(offers[rank] >> 32) == job->color;
        job->comm->size += is_member;
        job->comm->rank += is_member && (key < job->key || (key == job->key && rank < parent->rank));
    }
    if (job->color != NCCL_SPLIT_NOCOLOR)
        join(job);
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *made, ncclConfig_t *config)
{
    *made = NULL;
    return standin_add_job((struct job){split, new_comm(0, 0, 0, comm, config), comm, made, color, key});
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int *excluded, int count, ncclComm_t *made, ncclConfig_t *config,
                            int flags)
{
    struct comm *child = new_comm(child_hash(comm, 0, (uint64_t)flags), comm->size - count, comm->rank, comm, config);
    for (int i = 0; i < count; i++)
        child->rank -= excluded[i] < comm->rank;
    *made = NULL;
    return standin_add_job((struct job){.run = join, .comm = child, .parent = comm, .made = made});
}

ncclResult_t ncclCommGetUniqueId(ncclComm_t comm, ncclUniqueId *id)
{
    uint64_t hash = child_hash(comm, comm->child_count + 1, 0);
    *id = (ncclUniqueId){0};
    memcpy(id, &hash, sizeof hash);
    return ncclSuccess;
}

ncclResult_t ncclCommGrow(ncclComm_t comm, int size, const ncclUniqueId *id, int rank, ncclComm_t *made,
                          ncclConfig_t *config)
{
    if (comm == NULL)
        return init(made, size, hash_of(id), rank, config);
    return init(made, size, child_hash(comm, ++comm->child_count, 0), comm->rank, config);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    if (comm->context != NULL)
        standin_profiler->finalize(comm->context);
    munmap(comm->shared, sizeof *comm->shared);
    free(comm);
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    *state = comm->state;
    return ncclSuccess;
}

/* NCCL prints a warning and fails here, which a tracer must not cause. Before its group ends, all is zero. */
static ncclResult_t answer(const struct comm *comm, int value, int *out)
{
    if (comm->state != ncclSuccess)
        abort();
    *out = comm->shared != NULL ? value : 0;
    return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *size)
{
    return answer(comm, comm->size, size);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    return answer(comm, comm->rank, rank);
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    return answer(comm, comm->device, device);
}
