/* The part of NVSHMEM that the stand-in has, with NVSHMEM's own names and layouts. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    TEAM_INVALID = -1,
    TEAM_WORLD = 0,
    TEAM_NODE = 2,
    INIT_WITH_MPI_COMM = 1 << 1,
    INIT_WITH_UNIQUE_ID = 1 << 3,
    SIGNAL_SET = 9,
    SIGNAL_ADD = 10,
};

/* The stand-in always takes its PEs from `mpi_comm`. */
struct attributes {
    int version;
    void *mpi_comm;
    int arguments_version;
    struct {
        int version;
        void *id;
    } unique;
};

struct version {
    int major, minor, patch;
};

int nvshmemid_hostlib_init_attr(int wanted, int *provided, unsigned flags, struct attributes *attributes,
                                struct version version, void *callback);
void nvshmemid_hostlib_finalize(void *device_state, void *transport_state);
int nvshmemid_init_status(void);

int nvshmem_team_my_pe(int team);
int nvshmem_team_n_pes(int team);
int nvshmem_team_translate_pe(int from, int pe, int to);
int nvshmem_team_split_strided(int parent, int start, int stride, int size, const void *config, long mask, int *team);
int nvshmem_team_split_2d(int parent, int width, const void *x_config, long x_mask, int *x_team, const void *y_config,
                          long y_mask, int *y_team);
void nvshmem_team_destroy(int team);

void *nvshmem_malloc(size_t size);
void nvshmem_free(void *buffer);

/* Transfers stay within the calling PE, which is enough to show that their arguments arrive. */
void nvshmem_float_put(float *to, const float *from, size_t count, int pe);
void nvshmem_double_p(double *to, double value, int pe);
double nvshmem_double_g(const double *from, int pe);
void nvshmem_get128_nbi(void *to, const void *from, size_t count, int pe);
void nvshmem_int_atomic_add(int *target, int value, int pe);
long nvshmem_long_atomic_compare_swap(long *target, long expected, long value, int pe);
void nvshmemx_putmem_signal_on_stream(void *to, const void *from, size_t bytes, uint64_t *flag, uint64_t value, int how,
                                      int pe, void *stream);
void nvshmemx_signal_wait_until_on_stream(uint64_t *flag, int test, uint64_t value, void *stream);
void nvshmem_fence(void);
void nvshmem_quiet(void);

int nvshmem_barrier(int team);
void nvshmem_barrier_all(void);
void nvshmemx_barrier_all_on_stream(void *stream);
int nvshmem_broadcastmem(int team, void *to, const void *from, size_t bytes, int root);
int nvshmem_int_sum_reduce(int team, int *to, const int *from, size_t count);
int nvshmem_int_fcollect(int team, int *to, const int *from, size_t count);
