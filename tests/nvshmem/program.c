/* Uses the stand-in NVSHMEM in the way that its argument names, and checks what comes back. */
#include <assert.h>
#include <commtrace/nvshmem_count_abi.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tests/nvshmem/stand_in.h"

static const char *scenario;
static int next_pe;

static bool is(const char *name)
{
    return strcmp(scenario, name) == 0;
}

static void transfer(char *heap)
{
    float source[100] = {[99] = 3};
    nvshmem_float_put((float *)heap, source, 100, next_pe);
    assert(((float *)heap)[99] == 3);
    nvshmem_fence();
    nvshmem_double_p((double *)heap, 2.5, next_pe);
    assert(nvshmem_double_g((double *)heap, next_pe) == 2.5);
    nvshmem_get128_nbi(source, heap, 3, next_pe);
    nvshmem_quiet();

    int total = 1;
    long lock = 5;
    nvshmem_int_atomic_add(&total, 2, next_pe);
    assert(total == 3 && nvshmem_long_atomic_compare_swap(&lock, 5, 7, next_pe) == 5 && lock == 7);

    uint64_t flag = 1;
    nvshmemx_putmem_signal_on_stream(heap, source, 64, &flag, 2, SIGNAL_ADD, next_pe, NULL);
    nvshmemx_signal_wait_until_on_stream(&flag, 0, 3, NULL);
    nvshmemx_barrier_all_on_stream(NULL);
}

/* Needs four PEs. */
static void use_teams(void)
{
    int in[2] = {1, 2}, out[8], odd, row, column;
    assert(nvshmem_broadcastmem(TEAM_WORLD, out, in, sizeof in, 3) == 0);
    assert(nvshmem_int_fcollect(TEAM_NODE, out, in, 2) == 0);
    assert(nvshmem_barrier(TEAM_INVALID) == 1);

    nvshmem_team_split_strided(TEAM_WORLD, 1, 2, 2, NULL, 0, &odd);
    if (odd != TEAM_INVALID) {
        nvshmem_broadcastmem(odd, out, in, 4, 1);
        nvshmem_team_destroy(odd);
    }

    /* The row gets the handle that `odd` had, and one column its members. */
    nvshmem_team_split_2d(TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column);
    assert(nvshmem_int_sum_reduce(row, out, in, 2) == 0 && out[1] == 4);
    nvshmem_barrier(column);
}

/* Does on the CPU what commtrace/nvshmem_count.h does on the GPU. */
static struct commtrace_nvshmem_counters bound;

static const char *create(struct commtrace_nvshmem_counters *counters)
{
    assert(nvshmemid_init_status() > 1);
    counters->device = counters->host = calloc(counters->pes, sizeof *counters->device);
    return NULL;
}

static const char *bind(struct commtrace_nvshmem_counters *counters)
{
    bound = *counters;
    return NULL;
}

static const char *read_counters(struct commtrace_nvshmem_counters *counters)
{
    assert(counters->device == bound.device);
    return is("unreadable") ? "an illegal memory access was encountered" : NULL;
}

static const char *destroy(struct commtrace_nvshmem_counters *counters)
{
    assert(bound.device == NULL);
    free(counters->device);
    return NULL;
}

static void tell_tracer(const char *name)
{
    static struct commtrace_nvshmem_unit unit = {create, bind, read_counters, destroy, NULL, 0};
    void (*function)(struct commtrace_nvshmem_unit *) = dlsym(RTLD_DEFAULT, name);
    function(&unit);
}

static void count(enum commtrace_nvshmem_direction direction, unsigned transfers, unsigned long long bytes)
{
    bound.device[next_pe].shares[0][direction].transfers += transfers;
    bound.device[next_pe].shares[COMMTRACE_NVSHMEM_SHARES - 1][direction].bytes += bytes;
}

static void run_kernels(void)
{
    count(COMMTRACE_NVSHMEM_PUT, 3, 5000000000);
    nvshmem_barrier_all();
    nvshmem_quiet();
    count(COMMTRACE_NVSHMEM_PUT, 1, 100);
    count(COMMTRACE_NVSHMEM_GET, 2, 16);
}

/* Ranks take turns to join each of `worlds` separate NVSHMEMs. */
static void start(int worlds)
{
    static MPI_Comm comm;
    int rank, provided;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int world = rank % worlds;
    MPI_Comm_split(MPI_COMM_WORLD, world, 0, &comm);

    char id[128] = {[100] = (char)world, [101] = (char)worlds};
    struct attributes attributes = {.mpi_comm = &comm, .unique.id = id};
    unsigned flags = is("worlds-by-id") || is("restart") ? INIT_WITH_UNIQUE_ID : INIT_WITH_MPI_COMM;
    assert(nvshmemid_hostlib_init_attr(2, &provided, flags, &attributes, (struct version){3, 4, 5}, &provided) == 0);
    next_pe = (nvshmem_team_my_pe(TEAM_WORLD) + 1) % nvshmem_team_n_pes(TEAM_WORLD);
}

static void run_in_smaller_world(void)
{
    start(2);
    char *heap = nvshmem_malloc(4096);
    nvshmem_double_p((double *)heap, 2.5, next_pe);
    count(COMMTRACE_NVSHMEM_PUT, 1, 7);
    nvshmem_barrier(TEAM_NODE);
    nvshmem_free(heap);
    nvshmemid_hostlib_finalize(NULL, NULL);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    scenario = argv[1];
    bool counts = is("kernels") || is("unfinished") || is("unreadable") || is("restart") || is("not-counted");
    if (counts)
        tell_tracer("commtrace_nvshmem_attach_v1");
    start(strstr(scenario, "worlds") ? 2 : 1);

    char *heap = nvshmem_malloc(4096);
    if (is("not-counted"))
        assert(bound.device == NULL);
    else if (counts)
        run_kernels();
    else if (is("teams"))
        use_teams();
    else
        transfer(heap);
    nvshmem_free(heap);

    if (!is("unfinished"))
        nvshmemid_hostlib_finalize(NULL, NULL);
    if (is("restart"))
        run_in_smaller_world();
    if (counts)
        tell_tracer("commtrace_nvshmem_detach_v1");
    MPI_Finalize();
    return 0;
}
