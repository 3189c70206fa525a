/* What to ask each library. None of this initialises MPI or makes a CUDA context. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "lib/doctor/probe.h"
#include "lib/locate/mpi.h"

static void *find(const void *library, const char *name)
{
    return dlsym((void *)library, name);
}

static void *require(void *library, const char *name, struct ct_answer *answer)
{
    void *function = dlsym(library, name);
    if (function == NULL)
        snprintf(answer->failure, sizeof answer->failure, "it lacks %s", name);
    return function;
}

static void set_version(int major, int minor, int patch, struct ct_answer *answer)
{
    answer->number = major * 10000 + minor * 100 + patch;
    snprintf(answer->version, sizeof answer->version, "%d.%d.%d", major, minor, patch);
}

/* Such as "Open MPI v4.1.4, package: ..." or "MPICH Version:\t4.0.2". */
void ct_ask_mpi(void *library, struct ct_answer *answer)
{
    answer->number = (int)ct_locate_mpi_family(find, library);
    size_t length = 0;
    for (const char *text = ct_locate_mpi_version(find, library);
         *text != '\0' && *text != ',' && length + 1 < sizeof answer->version; text++) {
        bool is_blank = *text == ' ' || *text == '\t';
        if (!is_blank || (length > 0 && answer->version[length - 1] != ' '))
            answer->version[length++] = (char)(is_blank ? ' ' : *text);
    }
}

void ct_ask_nccl(void *library, struct ct_answer *answer)
{
    int (*get_version)(int *code) = require(library, "ncclGetVersion", answer);
    int code = 0;
    if (get_version == NULL || get_version(&code) != 0)
        return;
    int major_unit = code < 10000 ? 1000 : 10000; /* it grew at 2.9 */
    set_version(code / major_unit, code % major_unit / 100, code % 100, answer);
}

void ct_ask_cublas(void *library, struct ct_answer *answer)
{
    int (*get_property)(int which, int *value) = require(library, "cublasGetProperty", answer);
    int parts[3] = {0};
    for (int i = 0; get_property != NULL && i < 3; i++)
        get_property(i, &parts[i]);
    set_version(parts[0], parts[1], parts[2], answer);
}

void ct_ask_nvshmem(void *library, struct ct_answer *answer)
{
    void (*get_version)(int *, int *, int *) = require(library, "nvshmemx_vendor_get_version_info", answer);
    int parts[3] = {0};
    if (get_version != NULL)
        get_version(&parts[0], &parts[1], &parts[2]);
    set_version(parts[0], parts[1], parts[2], answer);
}

static void explain(int (*get_text)(int status, const char **text), struct ct_answer *answer)
{
    const char *text = NULL;
    if (get_text != NULL && get_text(answer->status, &text) == 0 && text != NULL)
        snprintf(answer->remark, sizeof answer->remark, "%s", text);
    else
        snprintf(answer->remark, sizeof answer->remark, "error %d", answer->status);
}

void ct_ask_driver(void *library, struct ct_answer *answer)
{
    int (*get_version)(int *version) = require(library, "cuDriverGetVersion", answer);
    int (*init)(unsigned flags) = require(library, "cuInit", answer);
    int (*count_devices)(int *count) = require(library, "cuDeviceGetCount", answer);
    if (get_version == NULL || init == NULL || count_devices == NULL)
        return;
    get_version(&answer->number);
    snprintf(answer->version, sizeof answer->version, "%d.%d", answer->number / 1000, answer->number % 1000 / 10);
    answer->status = init(0);
    if (answer->status == 0)
        answer->status = count_devices(&answer->device_count);
    explain(dlsym(library, "cuGetErrorString"), answer);
}

void ct_ask_cupti(void *library, struct ct_answer *answer)
{
    int (*get_version)(uint32_t * version) = require(library, "cuptiGetVersion", answer);
    uint32_t version = 0;
    if (get_version != NULL)
        get_version(&version);
    answer->number = (int)version;
    snprintf(answer->version, sizeof answer->version, "API version %u", version);
}

static void ignore_callback(void *data, int domain, uint32_t id, const void *details)
{
    (void)data;
    (void)domain;
    (void)id;
    (void)details;
}

void ct_ask_cupti_to_serve(void *library, struct ct_answer *answer)
{
    ct_ask_cupti(library, answer);
    int (*subscribe)(void **, __typeof__(&ignore_callback), void *) = require(library, "cuptiSubscribe", answer);
    void *driver = dlopen(CT_DRIVER_SONAME, RTLD_LAZY | RTLD_LOCAL);
    int (*init)(unsigned flags) = driver != NULL ? dlsym(driver, "cuInit") : NULL;
    if (subscribe == NULL || init == NULL)
        return;
    init(0);
    answer->status = subscribe(&(void *){NULL}, ignore_callback, NULL);
    explain(dlsym(library, "cuptiGetResultString"), answer);
}
