/* The shift kernel a second time, with the counting header and under another name. */
#include <commtrace/nvshmem_count.h>

#define ct_gpu_shift ct_gpu_shift_counted
#include "kernels/shift.cu"
