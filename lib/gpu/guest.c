#include "lib/gpu/guest.h"

#include <stdatomic.h>

#include "lib/base/compiler.h"
#include "lib/gpu/cupti.h"

#define DOMAIN_LIMIT 16
#define KIND_LIMIT 256

typedef _Atomic uint64_t callback_set[DOMAIN_LIMIT][CT_CUPTI_ID_LIMIT / 64];

static callback_set ours, theirs;
static atomic_bool have_parted;

static struct {
    ct_cupti_callback_fn *_Atomic callback;
    void *_Atomic data;
    ct_cupti_request_fn *_Atomic request;
    ct_cupti_complete_fn *_Atomic complete;
    ct_cupti_timestamp_fn *_Atomic clock;
    _Atomic uint8_t has_thread_buffers, has_zeroed_buffers;
    _Atomic uint64_t kinds[KIND_LIMIT / 64];
    atomic_bool has_collected;
    atomic_int lent_buffers;
} guest;

static void set_bit(_Atomic uint64_t *words, uint32_t bit, bool value)
{
    if (value)
        words[bit / 64] |= UINT64_C(1) << bit % 64;
    else
        words[bit / 64] &= ~(UINT64_C(1) << bit % 64);
}

static bool is_in_range(uint32_t domain, uint32_t id)
{
    return domain < DOMAIN_LIMIT && id < CT_CUPTI_ID_LIMIT;
}

static bool holds(callback_set set, uint32_t domain, uint32_t id)
{
    return is_in_range(domain, id) && (set[domain][id / 64] >> id % 64 & 1);
}

/* A callback that the other needs is never disabled, not even for a moment: a call would lose its end. */
static int change(callback_set own, callback_set other, bool enable, uint32_t domain, uint32_t id)
{
    if (is_in_range(domain, id))
        set_bit(own[domain], id, enable);
    return holds(other, domain, id) ? CT_CUPTI_SUCCESS
                                    : ct_cupti.EnableCallback(enable, ct_cupti.subscriber, domain, id);
}

static void drop_domain(callback_set own, callback_set other, uint32_t domain)
{
    for (uint32_t id = 0; id < CT_CUPTI_ID_LIMIT; id++) {
        if (holds(own, domain, id))
            change(own, other, false, domain, id);
    }
}

static void add_domain(uint32_t domain)
{
    for (size_t i = 0; domain < DOMAIN_LIMIT && i < CT_LENGTH(theirs[0]); i++)
        theirs[domain][i] = UINT64_MAX;
}

int ct_guest_share_callback(bool is_needed, uint32_t domain, uint32_t id)
{
    return change(ours, theirs, is_needed, domain, id);
}

int ct_guest_enable_callback(bool enable, uint32_t domain, uint32_t id)
{
    return change(theirs, ours, enable, domain, id);
}

int ct_guest_enable_domain(bool enable, uint32_t domain)
{
    if (!enable) {
        drop_domain(theirs, ours, domain);
        return CT_CUPTI_SUCCESS;
    }
    add_domain(domain);
    return ct_cupti.EnableDomain(1, ct_cupti.subscriber, domain);
}

int ct_guest_enable_all_domains(bool enable)
{
    for (uint32_t domain = 0; domain < DOMAIN_LIMIT; domain++) {
        if (enable)
            add_domain(domain);
        else
            drop_domain(theirs, ours, domain);
    }
    return enable ? ct_cupti.EnableAllDomains(1, ct_cupti.subscriber) : CT_CUPTI_SUCCESS;
}

int ct_guest_subscribe(void **subscriber, ct_cupti_callback_fn *callback, void *data)
{
    if (subscriber == NULL || callback == NULL)
        return CT_CUPTI_ERROR_INVALID_PARAMETER;
    if (!atomic_compare_exchange_strong(&guest.callback, &(ct_cupti_callback_fn *){NULL}, callback))
        return CT_CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    guest.data = data;
    *subscriber = ct_cupti.subscriber;
    return CT_CUPTI_SUCCESS;
}

bool ct_guest_is_subscriber(const void *subscriber)
{
    return guest.callback != NULL && subscriber == ct_cupti.subscriber;
}

int ct_guest_unsubscribe(void)
{
    ct_guest_enable_all_domains(false);
    guest.callback = NULL;
    return have_parted ? ct_cupti.Unsubscribe(ct_cupti.subscriber) : CT_CUPTI_SUCCESS;
}

void ct_guest_part(void)
{
    have_parted = true;
    for (uint32_t domain = 0; domain < DOMAIN_LIMIT; domain++)
        drop_domain(ours, theirs, domain);
    if (guest.callback == NULL)
        ct_cupti.Unsubscribe(ct_cupti.subscriber);
}

/* That ends every subscription, and the next one may get the same handle. */
void ct_guest_note_finalize(void)
{
    guest.callback = NULL;
}

void ct_guest_relay(uint32_t domain, uint32_t id, const void *details)
{
    ct_cupti_callback_fn *callback = atomic_load_explicit(&guest.callback, memory_order_acquire);
    if (CT_UNLIKELY(callback != NULL) && (holds(theirs, domain, id) || !is_in_range(domain, id)))
        callback(guest.data, domain, id, details);
}

static void request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    guest.request(buffer, size, max_records);
    guest.lent_buffers += *buffer != NULL;
}

static void complete(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    guest.complete(context, stream, buffer, size, used);
    guest.lent_buffers -= buffer != NULL;
}

int ct_guest_register_buffers(ct_cupti_request_fn *its_request, ct_cupti_complete_fn *its_complete)
{
    if (its_request == NULL || its_complete == NULL)
        return CT_CUPTI_ERROR_INVALID_PARAMETER;
    guest.request = its_request;
    guest.complete = its_complete;
    return ct_cupti.ActivityRegisterCallbacks(request, complete);
}

void ct_guest_note_clock(ct_cupti_timestamp_fn *clock)
{
    guest.clock = clock;
}

void ct_guest_note_attribute(uint32_t attribute, const void *value)
{
    if (attribute == CT_CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER)
        guest.has_thread_buffers = *(const uint8_t *)value;
    else if (attribute == CT_CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER)
        guest.has_zeroed_buffers = *(const uint8_t *)value;
}

void ct_guest_note_kind(uint32_t kind, bool is_enabled)
{
    set_bit(guest.kinds, kind % KIND_LIMIT, is_enabled);
    if (is_enabled)
        guest.has_collected = true;
}

bool ct_guest_has_finished(void)
{
    for (size_t i = 0; i < CT_LENGTH(guest.kinds); i++) {
        if (guest.kinds[i] != 0)
            return false;
    }
    return guest.has_collected && guest.request != NULL && guest.lent_buffers == 0;
}

void ct_guest_restore(void)
{
    if (guest.has_thread_buffers)
        ct_cupti_set_switch(CT_CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 1);
    if (guest.has_zeroed_buffers)
        ct_cupti_set_switch(CT_CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 1);
    if (guest.clock != NULL)
        ct_cupti.ActivityRegisterTimestampCallback(guest.clock);
    if (guest.request != NULL)
        ct_cupti.ActivityRegisterCallbacks(request, complete);
}
