/* The calls with which a profiler inside the program uses CUPTI. It serves one client at a time, and some clients take
 * it without asking, so we step aside before any of these gets through. lib/gpu/guest.h says how we come back. */
#include "interpose/core/wrapper.h"
#include "lib/gpu/gpu.h"
#include "lib/gpu/guest.h"
#include "lib/gpu/migrations.h"

/* `outcome` is an expression, which may use `real`. */
#define CT_CUPTI_CALL(symbol, parameters, outcome)                                                                     \
    CT_SYMBOL(symbol, CT_LIBRARY_CUDA, CT_OP_OTHER, 0);                                                                \
    CT_EXPORT int symbol parameters                                                                                    \
    {                                                                                                                  \
        __typeof__(&(symbol)) real = CT_REAL(symbol);                                                                  \
        return real != NULL ? (outcome) : CT_CUPTI_ERROR_NOT_INITIALIZED;                                              \
    }

/* After these we cannot know when the other client has finished, or cannot safely start again. */
#define CT_CUPTI_CLAIM(symbol, parameters, arguments)                                                                  \
    CT_CUPTI_CALL(symbol, parameters, (ct_gpu_hand_over(), real arguments))

typedef int kind_fn(uint32_t kind);
typedef int function_fn(uint32_t id, uint8_t enable);

static bool lend(const void *real)
{
    return ct_gpu_lend(ct_symbol_beside(real, "cuptiGetVersion"));
}

static int switch_kind(kind_fn *real, uint32_t kind, bool enable)
{
    lend(real);
    int result = real(kind);
    ct_guest_note_kind(kind, enable && result == CT_CUPTI_SUCCESS);
    return result;
}

/* Records of a single function count as their whole kind. */
static int switch_function(function_fn *real, uint32_t kind, uint32_t id, uint8_t enable)
{
    if (enable && lend(real))
        ct_guest_note_kind(kind, true);
    return real(id, enable);
}

static int set_clock(int (*real)(ct_cupti_timestamp_fn *), ct_cupti_timestamp_fn *clock)
{
    if (lend(real))
        ct_guest_note_clock(clock);
    return real(clock);
}

static int set_attribute(int (*real)(uint32_t, size_t *, void *), uint32_t attribute, size_t *size, void *value)
{
    lend(real);
    int result = real(attribute, size, value);
    if (result == CT_CUPTI_SUCCESS)
        ct_guest_note_attribute(attribute, value);
    return result;
}

static int finalize(int (*real)(void))
{
    ct_gpu_hand_over();
    ct_guest_note_finalize();
    return real();
}

/* clang-format off */
CT_CUPTI_CALL(cuptiSubscribe, (void **subscriber, ct_cupti_callback_fn *callback, void *data),
    lend(real) ? ct_guest_subscribe(subscriber, callback, data) : real(subscriber, callback, data))
CT_CUPTI_CALL(cuptiUnsubscribe, (void *subscriber),
    ct_guest_is_subscriber(subscriber) ? ct_guest_unsubscribe() : real(subscriber))
CT_CUPTI_CALL(cuptiEnableCallback, (uint32_t enable, void *subscriber, uint32_t domain, uint32_t id),
    ct_guest_is_subscriber(subscriber) ? ct_guest_enable_callback(enable, domain, id) : real(enable, subscriber, domain, id))
CT_CUPTI_CALL(cuptiEnableDomain, (uint32_t enable, void *subscriber, uint32_t domain),
    ct_guest_is_subscriber(subscriber) ? ct_guest_enable_domain(enable, domain) : real(enable, subscriber, domain))
CT_CUPTI_CALL(cuptiEnableAllDomains, (uint32_t enable, void *subscriber),
    ct_guest_is_subscriber(subscriber) ? ct_guest_enable_all_domains(enable) : real(enable, subscriber))

CT_CUPTI_CALL(cuptiActivityRegisterCallbacks, (ct_cupti_request_fn *request, ct_cupti_complete_fn *complete),
    lend(real) ? ct_guest_register_buffers(request, complete) : real(request, complete))
CT_CUPTI_CALL(cuptiActivityRegisterTimestampCallback, (ct_cupti_timestamp_fn *clock), set_clock(real, clock))
CT_CUPTI_CALL(cuptiActivitySetAttribute, (uint32_t attribute, size_t *size, void *value),
    set_attribute(real, attribute, size, value))
CT_CUPTI_CALL(cuptiActivityEnable, (uint32_t kind), switch_kind(real, kind, true))
CT_CUPTI_CALL(cuptiActivityDisable, (uint32_t kind), switch_kind(real, kind, false))
CT_CUPTI_CALL(cuptiActivityEnableDriverApi, (uint32_t id, uint8_t enable),
    switch_function(real, CT_CUPTI_ACTIVITY_KIND_DRIVER, id, enable))
CT_CUPTI_CALL(cuptiActivityEnableRuntimeApi, (uint32_t id, uint8_t enable),
    switch_function(real, CT_CUPTI_ACTIVITY_KIND_RUNTIME, id, enable))
CT_CUPTI_CALL(cuptiActivityConfigureUnifiedMemoryCounter, (void *counters, uint32_t count),
    (lend(real), ct_migrations_give_up(), real(counters, count)))
CT_CUPTI_CALL(cuptiFinalize, (void), finalize(real))

CT_CUPTI_CLAIM(cuptiSubscribe_v2, (void *subscriber, void *callback, void *data, void *options),
    (subscriber, callback, data, options))
CT_CUPTI_CLAIM(cuptiActivityEnableContext, (void *context, uint32_t kind), (context, kind))
CT_CUPTI_CLAIM(cuptiActivityEnableAndDump, (uint32_t kind), (kind))
/* clang-format on */
