/* The device and stream handling that the NCCL and NVSHMEM back ends share. */
#pragma once

#include <cuda_runtime_api.h>

#include "bench/backends/backend.h"

/* The stream that all work goes on. */
extern cudaStream_t ct_cuda_stream;

bool ct_cuda_check(cudaError_t status, const char *call, struct ct_error *error);

bool ct_cuda_count_devices(int *count, struct ct_error *error);
bool ct_cuda_use_device(int number, struct ct_backend_device *device, struct ct_error *error);
bool ct_cuda_open(const struct ct_backend_setup *setup, struct ct_error *error);
bool ct_cuda_close(struct ct_error *error);
bool ct_cuda_copy(const void *from, size_t bytes, void *to, struct ct_error *error);
bool ct_cuda_wait(struct ct_error *error);
