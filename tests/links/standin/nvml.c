/* An NVML with eight GPUs, which all run into their power limit a little. STANDIN_NVML lists what ails them, such as
 * "hot1,ecc2". It lacks the functions for PCIe, as an old one might. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NOT_SUPPORTED = 3,
    INSUFFICIENT_SIZE = 7,
    TIMEOUT = 10,
    GPU_COUNT = 8,
};

struct gpu {
    unsigned readings;
    bool is_registered, has_told_xid;
};
static struct gpu gpus[GPU_COUNT];

static bool has(const struct gpu *gpu, const char *ailment)
{
    char word[32];
    const char *ailments = getenv("STANDIN_NVML");
    snprintf(word, sizeof word, "%s%td", ailment, gpu - gpus);
    return ailments != NULL && strstr(ailments, word) != NULL;
}

int nvmlInit_v2(void)
{
    return has(gpus, "broken") ? 9 : 0;
}

const char *nvmlErrorString(int status)
{
    return status == 9 ? "Driver Not Loaded" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = GPU_COUNT;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu)
{
    *gpu = &gpus[index % GPU_COUNT];
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, struct gpu **gpu)
{
    return nvmlDeviceGetHandleByIndex_v2((unsigned)(address[6] - '0'), gpu);
}

int nvmlDeviceGetIndex(struct gpu *gpu, unsigned *index)
{
    *index = (unsigned)(gpu - gpus);
    return 0;
}

int nvmlDeviceGetName(struct gpu *gpu, char *name, unsigned capacity)
{
    (void)gpu;
    snprintf(name, capacity, "Stand-in");
    return 0;
}

int nvmlDeviceGetUUID(struct gpu *gpu, char *uuid, unsigned capacity)
{
    snprintf(uuid, capacity, "GPU-uuid-%td", gpu - gpus);
    return 0;
}

int nvmlDeviceGetClockInfo(struct gpu *gpu, unsigned kind, unsigned *clock)
{
    gpu->readings += kind == 1;
    *clock = kind != 1 ? 2600 : has(gpu, "hot") ? 900 : has(gpu, "capped") ? 1300 : 1700;
    return 0;
}

int nvmlDeviceGetMaxClockInfo(struct gpu *gpu, unsigned kind, unsigned *clock)
{
    (void)gpu, (void)kind;
    *clock = 1980;
    return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(struct gpu *gpu, unsigned long long *reasons)
{
    *reasons = has(gpu, "hot") ? 0x48 : 0x4;
    return 0;
}

int nvmlDeviceGetTemperature(struct gpu *gpu, unsigned sensor, unsigned *degrees)
{
    (void)sensor;
    *degrees = has(gpu, "hot") ? 93 : 60;
    return 0;
}

int nvmlDeviceGetPowerUsage(struct gpu *gpu, unsigned *milliwatts)
{
    *milliwatts = 600000 + 1000 * gpu->readings;
    return 0;
}

/* Every GPU has had errors before the job. */
int nvmlDeviceGetTotalEccErrors(struct gpu *gpu, unsigned kind, unsigned since, unsigned long long *count)
{
    (void)since;
    *count = 500 + (kind == 1 && has(gpu, "ecc") && gpu->readings > 1 ? 2 : 0);
    return 0;
}

int nvmlDeviceGetNvLinkState(struct gpu *gpu, unsigned link, unsigned *is_up)
{
    *is_up = link > 0 || !has(gpu, "unlinked");
    return link < 4 ? 0 : NOT_SUPPORTED;
}

int nvmlDeviceGetComputeRunningProcesses_v2(struct gpu *gpu, unsigned *count, void *processes)
{
    (void)processes;
    *count = has(gpu, "shared") ? 3 : 1;
    return INSUFFICIENT_SIZE;
}

int nvmlEventSetCreate(void **set)
{
    *set = gpus;
    return 0;
}

int nvmlDeviceRegisterEvents(struct gpu *gpu, unsigned long long types, void *set)
{
    (void)set;
    gpu->is_registered = types == 8;
    return 0;
}

int nvmlEventSetWait_v2(void *set, uint64_t event[4], unsigned milliseconds)
{
    (void)set, (void)milliseconds;
    for (struct gpu *gpu = gpus; gpu != gpus + GPU_COUNT; gpu++) {
        if (gpu->is_registered && gpu->readings > 0 && !gpu->has_told_xid &&
            (has(gpu, "lost") || has(gpu, "misused"))) {
            gpu->has_told_xid = true;
            memcpy(event, (uint64_t[4]){(uintptr_t)gpu, 8, has(gpu, "lost") ? 79 : 31}, 4 * sizeof *event);
            return 0;
        }
    }
    return TIMEOUT;
}
