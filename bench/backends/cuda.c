/* Devices, the stream and copies, through the CUDA runtime. */
#include "bench/backends/cuda.h"

#include <stdio.h>
#include <string.h>

cudaStream_t ct_cuda_stream;

bool ct_cuda_check(cudaError_t status, const char *call, struct ct_error *error)
{
    if (status == cudaErrorNoKernelImageForDevice)
        return ct_error_set(error, 0, "this build has no code for this GPU; build with --cuda_archs set to its own");
    return status == cudaSuccess || ct_error_set(error, 0, "%s failed: %s", call, cudaGetErrorString(status));
}

bool ct_cuda_count_devices(int *count, struct ct_error *error)
{
    int driver_version = 0;
    if (cudaDriverGetVersion(&driver_version) != cudaSuccess || driver_version == 0)
        return ct_error_set(error, 0, "there is no NVIDIA driver");
    return ct_cuda_check(cudaGetDeviceCount(count), "cudaGetDeviceCount", error);
}

bool ct_cuda_use_device(int number, struct ct_backend_device *device, struct ct_error *error)
{
    struct cudaDeviceProp properties;
    if (!ct_cuda_check(cudaSetDevice(number), "cudaSetDevice", error) ||
        !ct_cuda_check(cudaGetDeviceProperties(&properties, number), "cudaGetDeviceProperties", error))
        return false;
    snprintf(device->name, sizeof device->name, "%.*s", (int)sizeof device->name - 1, properties.name);
    memcpy(device->uuid, properties.uuid.bytes, sizeof device->uuid);
    return true;
}

bool ct_cuda_open(const struct ct_backend_setup *setup, struct ct_error *error)
{
    return setup->default_stream || ct_cuda_check(cudaStreamCreateWithFlags(&ct_cuda_stream, cudaStreamNonBlocking),
                                                  "cudaStreamCreateWithFlags", error);
}

bool ct_cuda_close(struct ct_error *error)
{
    return !ct_cuda_stream || ct_cuda_check(cudaStreamDestroy(ct_cuda_stream), "cudaStreamDestroy", error);
}

bool ct_cuda_copy(const void *from, size_t bytes, void *to, struct ct_error *error)
{
    cudaError_t status = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, ct_cuda_stream);
    return ct_cuda_check(status, "cudaMemcpyAsync", error) && ct_cuda_wait(error);
}

bool ct_cuda_wait(struct ct_error *error)
{
    return ct_cuda_check(cudaStreamSynchronize(ct_cuda_stream), "cudaStreamSynchronize", error);
}
