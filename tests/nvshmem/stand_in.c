/* A stand-in for libnvshmem_host on CPUs. Like the real one, it calls MPI and its own exports. */
#include "tests/nvshmem/stand_in.h"

#include <assert.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_FREE_TEAM = 6,
    MAX_TEAMS = 16,
    BOOTSTRAPPED = 1,
    INITIALIZED
};

static MPI_Comm teams[MAX_TEAMS];
static int status, status_after_finalize;

int nvshmemid_hostlib_init_attr(int wanted, int *provided, unsigned flags, struct attributes *attributes,
                                struct version version, void *callback)
{
    assert(flags != 0 && version.major == 3 && version.patch == 5 && callback == provided);
    for (int team = 0; team < MAX_TEAMS; team++)
        teams[team] = team < FIRST_FREE_TEAM ? *(MPI_Comm *)attributes->mpi_comm : MPI_COMM_NULL;
    *provided = wanted;
    status_after_finalize = flags == INIT_WITH_UNIQUE_ID ? 0 : BOOTSTRAPPED;

    /* As when no GPU has been chosen yet. */
    status = BOOTSTRAPPED;
    return 0;
}

void nvshmemid_hostlib_finalize(void *device_state, void *transport_state)
{
    assert(device_state == NULL && transport_state == NULL);
    nvshmem_barrier_all();
    status = status_after_finalize;
}

int nvshmemid_init_status(void)
{
    return status;
}

int nvshmem_team_my_pe(int team)
{
    int pe = -1;
    MPI_Comm_rank(teams[team], &pe);
    return pe;
}

int nvshmem_team_n_pes(int team)
{
    int size = -1;
    MPI_Comm_size(teams[team], &size);
    return size;
}

int nvshmem_team_translate_pe(int from, int pe, int to)
{
    MPI_Group source, target;
    int translated = -1;
    MPI_Comm_group(teams[from], &source);
    MPI_Comm_group(teams[to], &target);
    MPI_Group_translate_ranks(source, 1, &pe, target, &translated);
    return translated;
}

static int split(int parent, int colour)
{
    int team = FIRST_FREE_TEAM;
    while (teams[team] != MPI_COMM_NULL)
        team++;
    MPI_Comm_split(teams[parent], colour, 0, &teams[team]);
    return teams[team] == MPI_COMM_NULL ? TEAM_INVALID : team;
}

int nvshmem_team_split_strided(int parent, int start, int stride, int size, const void *config, long mask, int *team)
{
    assert(config == NULL && mask == 0);
    int offset = nvshmem_team_my_pe(parent) - start;
    *team = split(parent, offset >= 0 && offset % stride == 0 && offset / stride < size ? 0 : MPI_UNDEFINED);
    return 0;
}

int nvshmem_team_split_2d(int parent, int width, const void *x_config, long x_mask, int *x_team, const void *y_config,
                          long y_mask, int *y_team)
{
    assert(x_config == NULL && x_mask == 0 && y_config == NULL && y_mask == 0);
    *x_team = split(parent, nvshmem_team_my_pe(parent) / width);
    *y_team = split(parent, nvshmem_team_my_pe(parent) % width);
    return 0;
}

void nvshmem_team_destroy(int team)
{
    MPI_Comm_free(&teams[team]);
}

void *nvshmem_malloc(size_t size)
{
    status = INITIALIZED;
    nvshmem_barrier_all();
    return calloc(1, size);
}

void nvshmem_free(void *buffer)
{
    nvshmem_barrier_all();
    free(buffer);
}

static void copy(void *to, const void *from, size_t bytes, int pe)
{
    assert(pe >= 0 && pe < nvshmem_team_n_pes(TEAM_WORLD));
    memcpy(to, from, bytes);
}

void nvshmem_float_put(float *to, const float *from, size_t count, int pe)
{
    copy(to, from, count * sizeof *to, pe);
}

void nvshmem_double_p(double *to, double value, int pe)
{
    copy(to, &value, sizeof value, pe);
}

double nvshmem_double_g(const double *from, int pe)
{
    double value;
    copy(&value, from, sizeof value, pe);
    return value;
}

void nvshmem_get128_nbi(void *to, const void *from, size_t count, int pe)
{
    copy(to, from, count * 16, pe);
}

void nvshmem_int_atomic_add(int *target, int value, int pe)
{
    copy(target, &(int){*target + value}, sizeof value, pe);
}

long nvshmem_long_atomic_compare_swap(long *target, long expected, long value, int pe)
{
    long found = *target;
    if (found == expected)
        copy(target, &value, sizeof value, pe);
    return found;
}

void nvshmemx_putmem_signal_on_stream(void *to, const void *from, size_t bytes, uint64_t *flag, uint64_t value, int how,
                                      int pe, void *stream)
{
    assert(stream == NULL);
    copy(to, from, bytes, pe);
    *flag = how == SIGNAL_ADD ? *flag + value : value;
}

void nvshmemx_signal_wait_until_on_stream(uint64_t *flag, int test, uint64_t value, void *stream)
{
    assert(test == 0 && *flag == value && stream == NULL);
}

void nvshmem_fence(void)
{
}

void nvshmem_quiet(void)
{
}

int nvshmem_barrier(int team)
{
    if (team == TEAM_INVALID)
        return 1;
    nvshmem_quiet();
    return MPI_Barrier(teams[team]);
}

void nvshmem_barrier_all(void)
{
    nvshmem_barrier(TEAM_WORLD);
}

void nvshmemx_barrier_all_on_stream(void *stream)
{
    assert(stream == NULL);
    nvshmem_barrier_all();
}

int nvshmem_broadcastmem(int team, void *to, const void *from, size_t bytes, int root)
{
    memcpy(to, from, bytes);
    return MPI_Bcast(to, (int)bytes, MPI_BYTE, root, teams[team]);
}

int nvshmem_int_sum_reduce(int team, int *to, const int *from, size_t count)
{
    return MPI_Allreduce(from, to, (int)count, MPI_INT, MPI_SUM, teams[team]);
}

int nvshmem_int_fcollect(int team, int *to, const int *from, size_t count)
{
    return MPI_Allgather(from, (int)count, MPI_INT, to, (int)count, MPI_INT, teams[team]);
}
