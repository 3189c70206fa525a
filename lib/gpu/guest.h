/* The guest is another client of CUPTI inside the program, such as torch.profiler.
 *
 * CUPTI has one subscriber, one set of buffers and one clock. We stay the subscriber, and pass the guest the callbacks
 * that it has asked for. The buffers and the clock go back and forth, so this also remembers the guest's, and follows
 * its calls to know when it has finished. Functions that return an int stand in for CUPTI's of a like name. */
#pragma once

#include <stdbool.h>

#include "lib/gpu/cupti_abi.h"

int ct_guest_subscribe(void **subscriber, ct_cupti_callback_fn *callback, void *data);
int ct_guest_unsubscribe(void);
int ct_guest_enable_callback(bool enable, uint32_t domain, uint32_t id);
int ct_guest_enable_domain(bool enable, uint32_t domain);
int ct_guest_enable_all_domains(bool enable);
int ct_guest_register_buffers(ct_cupti_request_fn *request, ct_cupti_complete_fn *complete);

/* Whether this handle came from ct_guest_subscribe. */
bool ct_guest_is_subscriber(const void *subscriber);

/* The guest has made these calls itself. */
void ct_guest_note_clock(ct_cupti_timestamp_fn *clock);
void ct_guest_note_attribute(uint32_t attribute, const void *value);
void ct_guest_note_kind(uint32_t kind, bool is_enabled);
void ct_guest_note_finalize(void);

/* Passes a callback on, if the guest has asked for it. */
void ct_guest_relay(uint32_t domain, uint32_t id, const void *details);

/* Says whether we need a callback. It stays enabled while either of us does. Returns CUPTI's result. */
int ct_guest_share_callback(bool is_needed, uint32_t domain, uint32_t id);

/* We need no callback any more. The subscription ends now, or with the guest's. */
void ct_guest_part(void);

/* Whether the guest has collected records, has stopped, and has got all its buffers back. */
bool ct_guest_has_finished(void);

/* Gives CUPTI the buffers, clock and settings that the guest last chose. */
void ct_guest_restore(void);
