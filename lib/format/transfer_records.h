/* What NCCL's proxy threads tell of traffic over a network, under the rules of records.h.
 *
 * A link is one direction between two members of a communicator, and a transfer is what one task moves over one link.
 * NCCL spreads a transfer over channels, and moves it in chunks. Each end of the link describes it for itself. */
#pragma once

#include <stdint.h>

enum ct_transfer_note {
    /* struct ct_transfer_words, up to `open_channels`. It is written when no channel is left open, which is mostly once
     * for a transfer. The reader adds up the rest. */
    CT_NOTE_TRANSFER = 88,
    /* struct ct_transfer_words, for one that has been open for half a second, and again whenever it has moved since. */
    CT_NOTE_OPEN_TRANSFER = 89,
};

enum ct_transfer_flag {
    CT_TRANSFER_SENT = 1 << 0,
    CT_TRANSFER_RELAYED = 1 << 1, /* this process lent its adapter to another rank of its host, which NCCL calls PXN */
};

/* What a transfer waits for. While its channels differ, the latest of these that any of them waits for counts.
 *
 *                 sender                                    receiver
 *     GPU         the kernel has no chunk ready             the kernel has freed no buffer
 *     PEER        the receiver has no buffer for it         the first chunk has not come
 *     NETWORK     the network has not finished with it      a later chunk has not come
 *
 * Sockets take a chunk whether or not the receiver is ready, so there a late receiver counts as the network. */
enum ct_transfer_wait {
    CT_TRANSFER_GPU,
    CT_TRANSFER_PEER,
    CT_TRANSFER_NETWORK,
    CT_TRANSFER_WAIT_COUNT,
};

/* Times are ticks. An age is the time from some moment until the note. */
struct ct_transfer_words {
    uint64_t task; /* as in CT_NOTE_NCCL_TASK; 0 if it is unknown */
    uint64_t context;
    uint64_t rank, peer; /* in the communicator */
    uint64_t flags;      /* enum ct_transfer_flag */
    uint64_t bytes;      /* of the chunks that the network has finished with */
    uint64_t waited[CT_TRANSFER_WAIT_COUNT];
    /* Of a sender: the faster three quarters of a sample of its chunks. A receiver that is late holds up only a few. */
    uint64_t fast_bytes, fast_ticks;
    uint64_t ready_age;   /* the network got the first chunk, or the first buffer */
    uint64_t first_age;   /* it had finished with the first chunk */
    uint64_t first_bytes; /* of that chunk */
    uint64_t last_age;    /* and with the last one so far; before the first, the age of the transfer */
    uint64_t given_age;   /* it got the last chunk or buffer so far */
    uint64_t channel_count;
    uint64_t link_chunks; /* all that this end has ever given to the link, or got from it */
    /* A bit for each channel: it has chunks under way; the network has one to send, or a buffer to fill. */
    uint64_t open_channels, network_channels;
};
