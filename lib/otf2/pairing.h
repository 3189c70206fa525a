/* Keeps the archive of an irregular run valid. Viewers pair sends with receives by counting, so one that lacks its
 * partner would shift every later arrow. This pass finds such operations before any event is written. */
#pragma once

#include "lib/model/event.h"

#define CT_OTF2_AS_RECORDED 0
#define CT_OTF2_UNPAIRED (-1)

struct ct_otf2_pairing;

/* Whether, from what has been read so far, the trace needs the pass. */
bool ct_otf2_pairing_is_needed(struct ct_trace *trace);

struct ct_otf2_pairing *ct_otf2_pairing_find(struct ct_trace *trace);
void ct_otf2_pairing_free(struct ct_otf2_pairing *pairing);

/* One of the two constants; or, for a receive that has no GPU time and was queued early, the time of its send. */
int64_t ct_otf2_pairing_verdict(const struct ct_otf2_pairing *pairing, const struct ct_event *event,
                                const struct ct_operation *operation);
