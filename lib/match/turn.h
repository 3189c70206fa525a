/* A turn reads some events of one process, and posts their endpoints to the matcher. */
#pragma once

#include "lib/match/post.h"
#include "lib/match/signs.h"

/* How far a process has been read. */
struct ct_progress {
    const struct ct_process *process;
    /* From its first turn to its last it has one of these. */
    struct ct_resolver *resolver;
    struct ct_parked_resolver *parked;
    struct ct_watches watches;
    struct ct_signer *signer; /* NULL until it has a window */
    int64_t reached;          /* the latest end of its events so far */
    int64_t stride;           /* by how much that rose in its last turn */
    int64_t earliest;         /* no endpoint that is still to come begins before this */
    int64_t gap_end;
    uint64_t selected;
    bool is_done;
};

/* How long a turn may be. It ends at the first of the two limits, or soon after. */
struct ct_quota {
    uint32_t events;
    uint32_t collectives; /* these stay in the matcher until every member has had its turn */
};

/* What one thread needs to take turns. Set the first five fields, and zero the rest. */
struct ct_turns {
    const struct ct_match_handlers *handlers;
    const struct ct_match_options *options;
    const struct ct_post *post;
    struct ct_match_thread *thread;
    bool parks;

    struct ct_endpoint **boxes; /* set for each round */
    int64_t earliest_posted;    /* the earliest begin of what it has posted; reset for each round */
    bool lost_rounds;           /* it met prepared operations whose earlier starts were dropped */

    struct ct_event_room room;

    /* An stb_ds array of the endpoints that were posted open in this turn, by how far their ids are above the first. */
    struct ct_posted *posted;
    uint64_t first_posted; /* that id, or 0 */
    uint64_t number;       /* of this turn, from 1 */
    size_t open_count;
    uint32_t collectives;
    uint8_t ended_count; /* of the event in hand, for its endpoints */
    float ended_bytes;
};

/* Returns how many events it read. */
size_t ct_turn_take(struct ct_turns *turns, struct ct_progress *progress, struct ct_quota quota);
void ct_turns_free(struct ct_turns *turns);
