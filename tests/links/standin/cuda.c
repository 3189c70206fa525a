/* A driver whose process has the GPU that STANDIN_GPU numbers. */
#include <stdio.h>
#include <stdlib.h>

int cuStreamIsCapturing(void *stream, int *status)
{
    (void)stream;
    *status = 0;
    return 0;
}

int cuCtxGetDevice(int *device)
{
    *device = 0;
    return 0;
}

int cuDeviceGetPCIBusId(char *address, int capacity, int device)
{
    const char *number = getenv("STANDIN_GPU");
    snprintf(address, (size_t)capacity, "0000:1%ld:00.0", device + (number != NULL ? strtol(number, NULL, 10) : 0));
    return 0;
}
