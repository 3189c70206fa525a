/* Finds who waited for whom in MPI's one-sided calls, which have no partner call to be paired with.
 *
 * Rank 0 is 60 ms in MPI_Win_lock, and returns just after rank 1 has begun to unlock the same target. So it waited for
 * rank
 * 1. To see that, each process gives *signs*: that it did something which may set another free, or that it has just
 * come out of a long call. Signs travel as edges, and so reach the leading task in order of time. There each long call
 * is compared with the latest signs that could have ended it. */
#pragma once

#include "lib/match/watches.h"

/* In a sign, `reason` is a set of these. `last` is the process whose window is meant, or CT_SIGN_FOR_ALL. */
enum ct_sign {
    CT_SIGN_UNLOCKS_EXCLUSIVE = 1 << 0,
    CT_SIGN_UNLOCKS_SHARED = 1 << 1,
    CT_SIGN_POSTS = 1 << 2,
    CT_SIGN_COMPLETES = 1 << 3,
    CT_SIGN_WRITES = 1 << 4,
    CT_SIGN_RETURNS = 1 << 5, /* to MPI, after a long absence */
    CT_SIGN_AWAITED = 1 << 7, /* the sign is a long call, which any of the others in the set may have ended */
};

#define CT_SIGN_FOR_ALL UINT32_MAX

/* What a process has open on its windows. */
struct ct_signer {
    struct ct_epoch *epochs; /* an stb_ds array */
    struct ct_edge spin;     /* a run of polls on a window that is still going on, if it has a `reason` */
    const struct ct_comm *last_window;
    uint32_t last_target; /* of a transfer on that window */
};

/* Must be shown every MPI call from the first one that makes or uses a window. */
void ct_signer_read(struct ct_signer *signer, const struct ct_watches *watches, const struct ct_event *call,
                    bool is_selected, struct ct_edge **edges);
void ct_signer_free(struct ct_signer *signer);

CT_INLINE bool ct_signer_is_needed(const struct ct_event *call)
{
    const struct ct_operation *first = call->operation_count > 0 ? call->operations : NULL;
    return first != NULL && first->op != CT_OP_SEND && first->op != CT_OP_RECV &&
           ((first->comm != NULL && first->comm->kind == CT_OBJECT_WINDOW) ||
            (first->created != NULL && first->created->kind == CT_OBJECT_WINDOW));
}

/* The latest signs. It starts zeroed. */
struct ct_signs {
    struct ct_map latest;
};

/* Takes the signs in order. Returns true, and fills `wait`, for a long call that some process held up. */
bool ct_signs_read(struct ct_signs *signs, const struct ct_edge *sign, struct ct_edge *wait);
void ct_signs_free(struct ct_signs *signs);
