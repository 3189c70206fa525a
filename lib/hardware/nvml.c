/* The build needs no nvml.h, so the few numbers and structs that are used stand here. */
#include "lib/hardware/nvml.h"

#include <dlfcn.h>
#include <stdio.h>

#include "lib/base/compiler.h"

enum {
    SUCCESS = 0,
    INSUFFICIENT_SIZE = 7,
    GPU_IS_LOST = 15,
};

enum {
    CLOCK_SM = 1,
    CLOCK_MEMORY = 2,
    SENSOR_CHIP = 0,
    POLICY_POWER = 0,
    POLICY_THERMAL = 1,
    ECC_CORRECTED = 0,
    ECC_UNCORRECTED = 1,
    ECC_SINCE_DRIVER_LOAD = 0,
    NVLINK_REPLAYS = 0,
    NVLINK_RECOVERIES = 1,
    MAX_NVLINKS = 36,
    EVENT_XID = 8,
};

/* NVML holds the driver's lock while it answers, which launches also need. So what is slow to ask and changes seldom
 * is asked only at every tenth reading. */
#define SELDOM 10

struct violation {
    unsigned long long reference_us, ns;
};

struct event {
    void *device;
    unsigned long long type, data;
    unsigned instances[2];
};

typedef int plain_fn(void *device, unsigned *value);
typedef int chosen_fn(void *device, unsigned choice, unsigned *value);
typedef int text_fn(void *device, char *text, unsigned capacity);

static struct {
    int (*Init_v2)(void);
    const char *(*ErrorString)(int status);
    int (*DeviceGetCount_v2)(unsigned *count);
    int (*DeviceGetHandleByIndex_v2)(unsigned index, void **device);
    int (*DeviceGetHandleByPciBusId_v2)(const char *address, void **device);
    text_fn *DeviceGetName, *DeviceGetUUID;
    plain_fn *DeviceGetIndex, *DeviceGetPowerUsage, *DeviceGetPcieReplayCounter;
    plain_fn *DeviceGetCurrPcieLinkGeneration, *DeviceGetCurrPcieLinkWidth, *DeviceGetMaxPcieLinkWidth;
    chosen_fn *DeviceGetClockInfo, *DeviceGetMaxClockInfo, *DeviceGetTemperature, *DeviceGetNvLinkState;
    int (*DeviceGetCurrentClocksThrottleReasons)(void *device, unsigned long long *reasons);
    int (*DeviceGetViolationStatus)(void *device, unsigned policy, struct violation *violation);
    int (*DeviceGetTotalEccErrors)(void *device, unsigned kind, unsigned since, unsigned long long *count);
    int (*DeviceGetNvLinkErrorCounter)(void *device, unsigned link, unsigned counter, unsigned long long *count);
    int (*DeviceGetComputeRunningProcesses_v2)(void *device, unsigned *count, void *processes);
    int (*EventSetCreate)(void **set);
    int (*DeviceRegisterEvents)(void *device, unsigned long long types, void *set);
    int (*EventSetWait_v2)(void *set, struct event *event, unsigned milliseconds);
} nvml;
static void *events;

#define FIND(library, function) (nvml.function = dlsym(library, "nvml" #function))

/* Whether this NVML has the function, and it succeeds. */
#define ASK(function, ...) (nvml.function != NULL && nvml.function(__VA_ARGS__) == SUCCESS)

static void find_functions(void *library)
{
    FIND(library, Init_v2);
    FIND(library, ErrorString);
    FIND(library, DeviceGetCount_v2);
    FIND(library, DeviceGetHandleByIndex_v2);
    FIND(library, DeviceGetHandleByPciBusId_v2);
    FIND(library, DeviceGetName);
    FIND(library, DeviceGetUUID);
    FIND(library, DeviceGetIndex);
    FIND(library, DeviceGetPowerUsage);
    FIND(library, DeviceGetPcieReplayCounter);
    FIND(library, DeviceGetCurrPcieLinkGeneration);
    FIND(library, DeviceGetCurrPcieLinkWidth);
    FIND(library, DeviceGetMaxPcieLinkWidth);
    FIND(library, DeviceGetClockInfo);
    FIND(library, DeviceGetMaxClockInfo);
    FIND(library, DeviceGetTemperature);
    FIND(library, DeviceGetNvLinkState);
    FIND(library, DeviceGetCurrentClocksThrottleReasons);
    FIND(library, DeviceGetViolationStatus);
    FIND(library, DeviceGetTotalEccErrors);
    FIND(library, DeviceGetNvLinkErrorCounter);
    FIND(library, DeviceGetComputeRunningProcesses_v2);
    FIND(library, EventSetCreate);
    FIND(library, DeviceRegisterEvents);
    FIND(library, EventSetWait_v2);
}

const char *ct_nvml_start(void *library)
{
    find_functions(library);
    if (nvml.Init_v2 == NULL || nvml.ErrorString == NULL || nvml.DeviceGetClockInfo == NULL)
        return "it lacks functions that every NVML has";
    int status = nvml.Init_v2();
    if (status != SUCCESS)
        return nvml.ErrorString(status);
    if (!ASK(EventSetCreate, &events))
        events = NULL;
    return NULL;
}

unsigned ct_nvml_count(void)
{
    unsigned count = 0;
    return ASK(DeviceGetCount_v2, &count) ? count : 0;
}

bool ct_nvml_open(const char *address, struct ct_nvml_gpu *gpu)
{
    struct ct_instrument *instrument = &gpu->instrument;
    unsigned index = 0;
    *gpu = (struct ct_nvml_gpu){.instrument.kind = CT_INSTRUMENT_GPU};
    if (!(address != NULL ? ASK(DeviceGetHandleByPciBusId_v2, address, &gpu->handle)
                          : ASK(DeviceGetHandleByIndex_v2, 0, &gpu->handle)) ||
        !ASK(DeviceGetIndex, gpu->handle, &index))
        return false;
    snprintf(instrument->name, sizeof instrument->name, "GPU %u", index);
    snprintf(instrument->address, sizeof instrument->address, "%s", address != NULL ? address : "");
    if (!ASK(DeviceGetName, gpu->handle, instrument->model, sizeof instrument->model))
        instrument->model[0] = '\0';
    if (!ASK(DeviceGetUUID, gpu->handle, instrument->uuid, sizeof instrument->uuid))
        instrument->uuid[0] = '\0';
    gpu->tells_xids = events != NULL && ASK(DeviceRegisterEvents, gpu->handle, EVENT_XID, events);
    return true;
}

static void read_plain(void *device, plain_fn *function, enum ct_gauge gauge, struct ct_values *values)
{
    unsigned value = 0;
    if (function != NULL && function(device, &value) == SUCCESS)
        ct_values_add(values, gauge, value);
}

static void read_chosen(void *device, chosen_fn *function, unsigned choice, enum ct_gauge gauge,
                        struct ct_values *values)
{
    unsigned value = 0;
    if (function != NULL && function(device, choice, &value) == SUCCESS)
        ct_values_add(values, gauge, value);
}

static void read_throttling(void *device, bool is_thorough, struct ct_values *values)
{
    unsigned long long reasons = 0;
    struct violation violation;
    if (ASK(DeviceGetCurrentClocksThrottleReasons, device, &reasons))
        ct_values_add(values, CT_GAUGE_THROTTLE_REASONS, reasons);
    if (is_thorough && ASK(DeviceGetViolationStatus, device, POLICY_POWER, &violation))
        ct_values_add(values, CT_GAUGE_POWER_THROTTLED, violation.ns / 1000000);
    if (is_thorough && ASK(DeviceGetViolationStatus, device, POLICY_THERMAL, &violation))
        ct_values_add(values, CT_GAUGE_HEAT_THROTTLED, violation.ns / 1000000);
}

static void read_memory_errors(void *device, struct ct_values *values)
{
    unsigned long long count = 0;
    if (ASK(DeviceGetTotalEccErrors, device, ECC_CORRECTED, ECC_SINCE_DRIVER_LOAD, &count))
        ct_values_add(values, CT_GAUGE_CORRECTED_ERRORS, count);
    if (ASK(DeviceGetTotalEccErrors, device, ECC_UNCORRECTED, ECC_SINCE_DRIVER_LOAD, &count))
        ct_values_add(values, CT_GAUGE_UNCORRECTED_ERRORS, count);
}

static void read_nvlinks(struct ct_nvml_gpu *gpu, struct ct_values *values)
{
    for (unsigned link = 0; link < MAX_NVLINKS; link++) {
        unsigned is_up = 0;
        unsigned long long count = 0;
        bool is_asked = gpu->read_count == 0 || (gpu->nvlinks & 1ULL << link);
        if (!is_asked || !ASK(DeviceGetNvLinkState, gpu->handle, link, &is_up))
            continue;
        ct_values_add(values, CT_GAUGE_NVLINKS, is_up != 0);
        gpu->nvlinks |= (uint64_t)(is_up != 0) << link;
        for (unsigned counter = NVLINK_REPLAYS; is_up && counter <= NVLINK_RECOVERIES; counter++) {
            if (ASK(DeviceGetNvLinkErrorCounter, gpu->handle, link, counter, &count))
                ct_values_add(values, CT_GAUGE_NVLINK_ERRORS, count);
        }
    }
}

static void read_seldom(struct ct_nvml_gpu *gpu, struct ct_values *values)
{
    void *device = gpu->handle;
    read_chosen(device, nvml.DeviceGetMaxClockInfo, CLOCK_SM, CT_GAUGE_MOST_SM_CLOCK, values);
    read_plain(device, nvml.DeviceGetMaxPcieLinkWidth, CT_GAUGE_MOST_PCIE_WIDTH, values);
    read_plain(device, nvml.DeviceGetPcieReplayCounter, CT_GAUGE_PCIE_REPLAYS, values);
    read_nvlinks(gpu, values);
}

/* Given no room, NVML tells how much it needs. */
static void count_processes(void *device, struct ct_values *values)
{
    unsigned count = 0;
    int status = nvml.DeviceGetComputeRunningProcesses_v2 != NULL
                     ? nvml.DeviceGetComputeRunningProcesses_v2(device, &count, NULL)
                     : -1;
    if (status == SUCCESS || status == INSUFFICIENT_SIZE)
        ct_values_add(values, CT_GAUGE_OTHER_PROCESSES, count);
}

void ct_nvml_read(struct ct_nvml_gpu *gpu, struct ct_values *values)
{
    void *device = gpu->handle;
    unsigned clock = 0;
    int status = nvml.DeviceGetClockInfo(device, CLOCK_SM, &clock);
    *values = (struct ct_values){0};
    gpu->is_lost = status == GPU_IS_LOST;
    if (gpu->is_lost)
        return;
    if (status == SUCCESS)
        ct_values_add(values, CT_GAUGE_SM_CLOCK, clock);
    read_chosen(device, nvml.DeviceGetClockInfo, CLOCK_MEMORY, CT_GAUGE_MEMORY_CLOCK, values);
    read_chosen(device, nvml.DeviceGetTemperature, SENSOR_CHIP, CT_GAUGE_TEMPERATURE, values);
    read_plain(device, nvml.DeviceGetPowerUsage, CT_GAUGE_POWER, values);
    values->at[CT_GAUGE_POWER] /= 1000;
    read_plain(device, nvml.DeviceGetCurrPcieLinkGeneration, CT_GAUGE_PCIE_GENERATION, values);
    read_plain(device, nvml.DeviceGetCurrPcieLinkWidth, CT_GAUGE_PCIE_WIDTH, values);
    read_memory_errors(device, values);
    count_processes(device, values);
    read_throttling(device, gpu->read_count % SELDOM == 0, values);
    if (gpu->read_count % SELDOM == 0)
        read_seldom(gpu, values);
    gpu->read_count++;
}

bool ct_nvml_take_xid(void **handle, uint64_t *code)
{
    struct event event = {0};
    if (events == NULL || !ASK(EventSetWait_v2, events, &event, 0))
        return false;
    *handle = event.device;
    *code = event.data;
    return true;
}
