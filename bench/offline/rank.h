/* Writes the MPI calls of one made-up rank. Times are true ones; each host's clock is off by an amount of its own. */
#pragma once

#include "bench/offline/workload.h"
#include "lib/journal/builder.h"

#define CT_MADE_UP_CALL_NS 900 /* what a call takes that waits for nobody */

struct ct_made_up_rank {
    struct ct_builder *builder;
    uint64_t skew;
    uint32_t irecv, isend, waitall, send, recv, allreduce, request_free;
};

/* Messages are counted in doubles. */
struct ct_made_up_message {
    int32_t peer, tag;
    uint64_t count;
};

struct ct_made_up_rank ct_made_up_rank_open(struct ct_made_up_job job, const char *folder, int rank);
void ct_made_up_rank_close(const struct ct_made_up_rank *rank, uint64_t time);

void ct_made_up_send(const struct ct_made_up_rank *rank, uint64_t time, struct ct_made_up_message message);
void ct_made_up_receive(const struct ct_made_up_rank *rank, uint64_t begin, uint64_t end, bool from_any,
                        struct ct_made_up_message message);
void ct_made_up_all_reduce(const struct ct_made_up_rank *rank, uint64_t begin, uint64_t end);
void ct_made_up_enter_all_reduce(const struct ct_made_up_rank *rank, uint64_t begin); /* and never leaves it */

/* `key` is the rank's `irecv` or `isend`. */
void ct_made_up_post(const struct ct_made_up_rank *rank, uint64_t time, uint32_t key, struct ct_made_up_message message,
                     uint64_t request);
void ct_made_up_free(const struct ct_made_up_rank *rank, uint64_t time, uint64_t request);

/* Waits for a receive, which got this message, and for the send whose request is the next number. */
void ct_made_up_wait(const struct ct_made_up_rank *rank, uint64_t begin, uint64_t end,
                     struct ct_made_up_message received, uint64_t request);
