#include "lib/gpu/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CUDA_SUCCESS = 0,
    CAPTURE_STATUS_NONE = 0,
    EAGER_SEARCHES = 64
};

static int (*_Atomic get_current_context)(void **context);
static int (*_Atomic get_current_device)(int *device);
static int (*_Atomic get_pci_address)(char *address, int capacity, int device);
static int (*_Atomic get_capture_status)(void *stream, int *status);

/* A search that fails takes system calls, so a process with no driver makes fewer and fewer of them. */
static bool is_time_to_search(void)
{
    static _Atomic uint64_t occasions;
    uint64_t count = ++occasions;
    return count < EAGER_SEARCHES || (count & (count - 1)) == 0;
}

static bool is_loaded(void)
{
    if (get_capture_status == NULL && is_time_to_search()) {
        int saved_errno = errno;
        void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
        if (library != NULL) {
            get_current_context = dlsym(library, "cuCtxGetCurrent");
            get_current_device = dlsym(library, "cuCtxGetDevice");
            get_pci_address = dlsym(library, "cuDeviceGetPCIBusId");
            get_capture_status = dlsym(library, "cuStreamIsCapturing");
        }
        dlerror();
        errno = saved_errno;
    }
    return get_capture_status != NULL;
}

bool ct_driver_is_initialized(void)
{
    void *context = NULL;
    return is_loaded() && get_current_context != NULL && get_current_context(&context) == CUDA_SUCCESS;
}

bool ct_gpu_is_capturing(void *stream)
{
    /* The legacy stream cannot be captured, and is not to be used while another one is. */
    int status = CAPTURE_STATUS_NONE;
    return stream != NULL && is_loaded() && get_capture_status(stream, &status) == CUDA_SUCCESS &&
           status != CAPTURE_STATUS_NONE;
}

int ct_driver_current_device(void)
{
    int device = -1;
    return is_loaded() && get_current_device != NULL && get_current_device(&device) == CUDA_SUCCESS ? device : -1;
}

bool ct_driver_locate_device(int device, size_t capacity, char *address)
{
    return is_loaded() && get_pci_address != NULL && get_pci_address(address, (int)capacity, device) == CUDA_SUCCESS;
}
