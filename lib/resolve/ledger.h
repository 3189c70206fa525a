/* What a resolver notes for a checkpoint: which of the records that it has read the later ones still depend on.
 *
 * A unit is a call with all its details and notes, or a note outside any call. A checkpoint carries the units that are
 * held or pinned where the records end, and all that links lead to from them.
 *
 * Say a thread has made Isend A, Startall of B and C, Wait A and Wait B. A is over, so nothing holds its calls.
 * C is active, so the Startall is held. Read alone, that would leave B active too, and so a link leads from it to Wait
 * B.
 *
 * The functions that link, hold and pin take a ledger of NULL, and a unit of 0, and then do nothing. */
#pragma once

#include "lib/model/state.h"

struct ct_unit {
    uint32_t thread;
    uint32_t first, end; /* numbers of records in its thread */
    int32_t holds;
    uint32_t link; /* its newest, from 1 */
    bool is_carried;
};

/* An operation that has taken a place in its series (see ct_series_of), or with a weight of -1 has given one back. */
struct ct_series_entry {
    struct ct_key series;
    int64_t posted;
    uint64_t sequence; /* or 0 */
    uint32_t unit;
    int weight;
};

/* Starts as all zeros. Arrays are of stb_ds. */
struct ct_ledger {
    struct ct_unit *units; /* unit n is at n - 1 */
    struct ct_link {
        uint32_t to, next;
    } * links;
    struct ct_map pins;
    struct ct_series_entry *entries;
    struct ct_warning_count *warnings; /* of the reading, once it is closed */
    uint32_t current;                  /* the unit of the record that is being read */
    bool is_settled;
};

/* A pin holds one unit at a time. It is named by one of these and a number. */
enum ct_pin {
    CT_PIN_LIST,
    CT_PIN_LAST_CALL,
    CT_PIN_LIFETIME,
    CT_PIN_EPOCH,
    CT_PIN_FAILURE,
    CT_PIN_QUEUE,
    CT_PIN_CLOCK,
    CT_PIN_TRANSFER,
    CT_PIN_TASK,
};

CT_INLINE uint32_t ct_ledger_current(const struct ct_ledger *ledger)
{
    return CT_LIKELY(ledger == NULL) ? 0 : ledger->current;
}

/* Ends the thread's unit `last`, and returns its next one. */
uint32_t ct_ledger_begin(struct ct_ledger *ledger, uint32_t thread, uint32_t last, uint32_t record);

/* If `from` is carried, so is `to`. */
void ct_ledger_link(struct ct_ledger *ledger, uint32_t from, uint32_t to);

/* If either is carried, so is the other. */
void ct_ledger_tie(struct ct_ledger *ledger, uint32_t a, uint32_t b);

/* The current unit changes something that `unit` began. */
CT_INLINE void ct_ledger_touch(struct ct_ledger *ledger, uint32_t unit)
{
    if (CT_UNLIKELY(ledger != NULL))
        ct_ledger_link(ledger, unit, ledger->current);
}

/* Returns `unit`. */
CT_INLINE uint32_t ct_ledger_hold(struct ct_ledger *ledger, uint32_t unit)
{
    if (CT_UNLIKELY(ledger != NULL) && unit != 0)
        ledger->units[unit - 1].holds++;
    return unit;
}

/* The current unit ends what `unit` was held for. */
CT_INLINE void ct_ledger_release(struct ct_ledger *ledger, uint32_t unit)
{
    if (CT_UNLIKELY(ledger != NULL) && unit != 0) {
        ledger->units[unit - 1].holds--;
        ct_ledger_touch(ledger, unit);
    }
}

void ct_ledger_pin(struct ct_ledger *ledger, enum ct_pin pin, uint64_t number, uint32_t unit);
uint32_t ct_ledger_pinned(const struct ct_ledger *ledger, enum ct_pin pin, uint64_t number);

void ct_ledger_enter(struct ct_ledger *ledger, const struct ct_operation *operation, int weight);

/* The records end here: sets `is_carried`. What the resolver then does to wind up has no unit, and changes nothing. */
void ct_ledger_settle(struct ct_ledger *ledger);

void ct_ledger_free(struct ct_ledger *ledger);

/* As ct_resolver_open, for a resolver that keeps this ledger. */
struct ct_resolver *ct_resolver_open_with(struct ct_trace *trace, const struct ct_process *process,
                                          struct ct_ledger *ledger);
