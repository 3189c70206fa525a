#include "lib/analysis/checks/floods.h"

#include <inttypes.h>

#include "lib/model/operation.h"

#define MOST_BURSTS 32

/* With more peers than bursts, the shortest burst gives way. */
static struct ct_burst *find_burst(struct ct_burst **bursts, const struct ct_member *peer)
{
    struct ct_burst *shortest = *bursts;
    for (size_t i = 0; i < arrlenu(*bursts); i++) {
        if ((*bursts)[i].peer == peer)
            return &(*bursts)[i];
        shortest = (*bursts)[i].length < shortest->length ? &(*bursts)[i] : shortest;
    }
    struct ct_burst *burst = arrlenu(*bursts) < MOST_BURSTS ? arraddnptr(*bursts, 1) : shortest;
    *burst = (struct ct_burst){.peer = peer};
    return burst;
}

void ct_floods_add(struct ct_notes *notes, struct ct_burst **bursts, const struct ct_event *call,
                   const struct ct_operation *send)
{
    const struct ct_member *peer = ct_operation_peer(send);
    if (!peer)
        return;

    struct ct_burst *burst = find_burst(bursts, peer);
    burst->ns += call->operation_count > 1 ? call->inside / call->operation_count : call->inside;
    if (++burst->length < CT_FLOOD_LENGTH)
        return;

    struct ct_occurrence seen =
        ct_occurrence_at_operation(CT_SUSPICION_TINY_MESSAGES, call->location->process, send, burst->ns);
    seen.count = burst->length == CT_FLOOD_LENGTH ? CT_FLOOD_LENGTH : 1;
    burst->ns = 0;
    ct_notes_add(notes, seen, "rank %d sends rank %d %s of %" PRIu64 " bytes", seen.process->rank, peer->rank,
                 send->op == CT_OP_PUT ? "put after put" : "message after message", send->bytes);
}
