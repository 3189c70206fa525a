/* The least that a tracer which ties kernels to launches can do: kernel records, and a callback that reads each
 * launch's correlation id. It keeps nothing. CUDA_INJECTION64_PATH loads it. With BARE_CUPTI_COPIES set, it times
 * copies and memsets too. With BARE_CUPTI_IDLE set, it turns all that off again after a few launches: what CUPTI costs
 * from then on is the least that a tracer which takes samples can do. */
#include <cupti.h>
#include <stdlib.h>

#define BUFFER_BYTES (1 << 18)

#define LAUNCHES_BEFORE_IDLE 100

static volatile uint32_t last_correlation;
static CUpti_SubscriberHandle subscriber;
static int callbacks_left;

static void on_launch(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details)
{
    (void)data, (void)domain, (void)id;
    last_correlation = ((const CUpti_CallbackData *)details)->correlationId;
    if (callbacks_left > 0 && --callbacks_left == 0 &&
        (cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS ||
         cuptiEnableAllDomains(0, subscriber) != CUPTI_SUCCESS))
        abort();
}

static void lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

__attribute__((visibility("default"))) int InitializeInjection(void)
{
    callbacks_left = getenv("BARE_CUPTI_IDLE") != NULL ? 2 * LAUNCHES_BEFORE_IDLE : 0;
    if (cuptiSubscribe(&subscriber, on_launch, NULL) != CUPTI_SUCCESS ||
        cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) !=
            CUPTI_SUCCESS ||
        cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx) !=
            CUPTI_SUCCESS ||
        cuptiActivityRegisterCallbacks(lend, take_back) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS)
        abort(); /* or the benchmark would compare with nothing */
    if (getenv("BARE_CUPTI_COPIES") != NULL && (cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) != CUPTI_SUCCESS ||
                                                cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET) != CUPTI_SUCCESS))
        abort();
    return 1;
}
