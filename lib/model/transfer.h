/* What one operation of NCCL moved from one rank to another over a network, as one end saw it.
 * lib/format/transfer_records.h tells what the waits mean. */
#pragma once

#include "lib/format/transfer_records.h"
#include "lib/model/event.h"

/* Mostly one stands for all of an operation's traffic on a link. If its channels ran apart, several add up to that. */
struct ct_transfer {
    const struct ct_process *process; /* that tells of it: one of the two ends, or a rank that relayed it */
    /* With a `sequence` of 0, the operation is not known, and this is a recent one of the same communicator. */
    struct ct_operation operation;
    int32_t from, to; /* positions in operation.comm */
    bool is_sent;     /* the sender's end tells of it */
    bool is_open;     /* it had not ended. A later one that tells of the same transfer replaces this one */

    uint64_t bytes;
    int64_t waited[CT_TRANSFER_WAIT_COUNT];
    uint64_t fast_bytes; /* of a sender: chunks that nothing held up, and their time in the network */
    int64_t fast_ns;
    uint64_t first_bytes;
    uint32_t channel_count;

    int64_t first_given, last_given;       /* the network got a chunk, or a buffer */
    int64_t first_finished, last_finished; /* it had finished with one */
    int64_t time;                          /* of the record */

    uint64_t link_chunks;
    uint64_t open_channels, network_channels;
};

typedef void ct_transfer_fn(void *context, const struct ct_transfer *transfer);

/* From now on, ct_resolver_next calls `listener` for each transfer that it passes. Ask before the first event. */
void ct_resolver_listen(struct ct_resolver *resolver, ct_transfer_fn *listener, void *context);

/* The global ranks of the two ends, or -1. */
static inline int32_t ct_transfer_sender(const struct ct_transfer *transfer)
{
    return transfer->operation.comm->members[transfer->from].rank;
}

static inline int32_t ct_transfer_receiver(const struct ct_transfer *transfer)
{
    return transfer->operation.comm->members[transfer->to].rank;
}
