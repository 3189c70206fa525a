/* A sample of what the ends of messages, transfers and collectives tell of their times. Its size does not depend on the
 * length of the run, and its members not on the order in which they come.
 *
 * Ends that belong together have one group, and the group has a priority: a hash, divided by its bytes. The sample is
 * the ends with the lowest priorities. So a group is in it whole or not at all, although its ends come from different
 * threads and tasks, and a flood of small messages does not crowd out the large ones. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/match/endpoint.h"
#include "lib/model/transfer.h"

enum ct_link_method {
    CT_BY_TRANSFERS,   /* a group is the two ends of a transfer */
    CT_BY_MESSAGES,    /* a group is all that one call or kernel waited for */
    CT_BY_COLLECTIVES, /* a group is one collective */
    CT_LINK_METHOD_COUNT,
};

/* A message costs about as much time as so many bytes more would. */
#define CT_LINK_FIXED_BYTES 4096

struct ct_end {
    uint64_t group;
    float priority, chance; /* `chance` is what the hash was multiplied with */
    const struct ct_region *function;
    uint64_t site;
    uint32_t from, to; /* processes; for a collective, its communicator and the member that came last */
    uint64_t bytes;
    int64_t begin, end; /* it could first proceed; it was over */
    bool is_sender;
    uint8_t library, op;
    union {
        struct {
            int64_t last_given, first_finished, network_ns;
            float fast_bytes, fast_ns;
            float round_bytes; /* a chunk on every channel */
            bool is_tree;
        } transfer;
        struct {
            int64_t partner_end;
            uint8_t count;   /* of the operations that it ended */
            bool is_unclear; /* when the message could proceed */
            bool has_head_start, is_on_stream;
        } message;
    };
};

/* Any thread may add to it, through a feed of its own. */
struct ct_ends {
    pthread_mutex_t lock;
    _Atomic float threshold; /* that priorities have to be below */
    size_t capacity;
    struct ct_end *ends; /* an stb_ds array */
};

void ct_ends_open(struct ct_ends *ends, size_t process_count);
void ct_ends_close(struct ct_ends *ends);

/* Gathers ends, so that threads seldom meet at the lock. Set `sample`, and zero the rest. */
struct ct_end_feed {
    struct ct_ends *sample;
    struct ct_end *waiting; /* an stb_ds array */
};

void ct_ends_add_transfer(struct ct_end_feed *feed, const struct ct_transfer *transfer);
void ct_ends_add_message(struct ct_end_feed *feed, const struct ct_endpoint *send, const struct ct_endpoint *receive);
void ct_ends_add_collective(struct ct_end_feed *feed, const struct ct_comm *comm,
                            const struct ct_endpoint *const *members);

/* Adds what is still in the feed, and frees it. */
void ct_end_feed_close(struct ct_end_feed *feed);

/* Writes the sample, or adds one that was written. */
void ct_ends_exchange(struct ct_ends *ends, struct ct_wire *wire);

/* Cuts the sample to its size, and sorts it by group. */
void ct_ends_settle(struct ct_ends *ends);

/* For how many groups one stands. */
double ct_ends_weight(const struct ct_ends *ends, const struct ct_end *end);
