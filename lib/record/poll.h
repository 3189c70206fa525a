/* Folds a thread's polls that find nothing into one run, whatever functions and arguments they have. A wrapper is:
 *
 *     if (!ct_call_begin(&function)) ...
 *     bool is_deferred = ct_poll_defer();
 *     if (!is_deferred) { ct_call_enter(...); ct_call_detail(...); }
 *     int result = real(...);
 *     if (nothing found) {
 *         if (ct_poll_count(&function, site, subject)) { ct_call_enter(...); ct_call_detail(...); }
 *         ct_call_leave_counted();
 *         return result;
 *     }
 *     if (is_deferred) { ct_call_enter(...); ct_call_detail(...); }     gets the time of ct_poll_defer
 *     ct_call_leave();
 *
 * A run counts its calls for each poll, which is a function at a call site. It also names each subject once: whatever
 * the call asks about, such as a request. Take a loop that tests requests a and b in turn, and then probes:
 *
 *     entry Test(a)   join 0, entry Test(b)   join 1, entry Iprobe   ...   tally 1: 500   return: 1000 of poll 0
 *
 * Nothing is written for the dots. Meanwhile the counts are kept in the spool, where they outlive the process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/compiler.h"

struct ct_function;

/* Mixes one more word into the hash that stands for a subject. */
CT_INLINE uint64_t ct_poll_mix(uint64_t subject, uint64_t word)
{
    subject = (subject ^ word) * 0x9e3779b97f4a7c15U;
    return subject ^ subject >> 29;
}

/* Whether a run is open, so that the entry of this poll is put off until its result is known. */
bool ct_poll_defer(void);

/* Counts a poll that has found nothing. If its subject is news to the run, returns true, and the caller enters it. */
bool ct_poll_count(const struct ct_function *function, uint64_t site, uint64_t subject);

/* For a deferred poll that has found something. If it is among those of the run, returns true, and the details that
 * the caller adds before its entry tell what the run was waiting for. */
bool ct_poll_rejoin(const struct ct_function *function, uint64_t site);

/* Whether the open run has a poll of some other function. */
bool ct_poll_has_others(const struct ct_function *function);

/* Some calls, such as MPI_Win_sync, have no result that tells whether they were in vain. Such a call is a poll if the
 * thread has made it before, with nothing since but polls and calls like it. Ask before the entry. If it is no poll,
 * record it as usual, and call ct_poll_pass after its leave. */
bool ct_poll_is_futile(const struct ct_function *function, uint64_t subject);
void ct_poll_pass(void);

/* The rest is for call.c. */

/* Writes the end of the open run, if there is one and the open call has not just been counted in it. */
void ct_poll_end_run(void);

/* Stores the counts of the open run in the thread's chunk. False if the open call was not counted. */
bool ct_poll_publish(void);

/* Frees what the calling thread keeps for its polls. */
void ct_poll_forget(void);
