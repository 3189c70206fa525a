/* The threads that run the drain.
 *
 * The *drain thread* makes every system call on the output's file system, so it alone can be blocked there, and other
 * threads wait for it only while it makes progress. The *watch thread* never touches that file system. It gives the
 * signs of life and notices a blocked drain.
 *
 * The kernel refuses unshare and setns to a process with two threads. So until ct_pump_stay, there is no watch thread,
 * and a drain thread only *visits*: it is started when the spool is full, and the program goes on once it has gone. */
#pragma once

#include "lib/journal/drain.h"
#include "lib/journal/troubles.h"

/* Once a step of the drain has lasted this long, records go to further memory. */
#define CT_PUMP_SLOW_NS 1000000000U

/* Once it has lasted this long, nobody waits for it any more. */
#define CT_PUMP_STUCK_NS 1900000000U

/* How often a waiting thread looks whether the drain still makes progress. */
#define CT_PUMP_GLANCE_NS 50000000U

struct ct_pump {
    const struct ct_writer_config *config;
    struct ct_pool *pool;
    _Atomic uint32_t phase, presence;
    _Atomic uint32_t requests; /* the drain waits on it */
    _Atomic uint32_t passes;   /* everyone else waits on it */
    _Atomic uint32_t syncs_asked, syncs_done;
    _Atomic uint32_t waiting; /* threads that need a chunk */
    _Atomic bool has_failed;  /* `failure` is set, and says why the drain writes no more */
    _Atomic bool has_opened;
    struct ct_error failure;
    struct ct_troubles troubles;
    struct ct_drain drain;
};

/* Has the journal opened, and waits a second at most for that. `pump` must be all zeros. */
void ct_pump_start(struct ct_pump *pump, const struct ct_writer_config *config, struct ct_pool *pool);

/* From now on both threads run until the end. */
void ct_pump_stay(struct ct_pump *pump);
void ct_pump_stay_among_threads(struct ct_pump *pump);

/* Asks a drain that stays for a pass, and does not wait. */
void ct_pump_wake(struct ct_pump *pump);

/* Asks for a pass, and waits for a moment or until `passes` has changed. Returns ct_progress_blocked_ns. */
uint64_t ct_pump_await(struct ct_pump *pump, uint32_t passes);

/* Tells the user and the trace that a blocked file system has changed what the program or the trace does. */
void ct_pump_note_blocked(struct ct_pump *pump, uint64_t blocked_ns);

/* Whether the drain has ended, by a close or because the journal could not be opened. */
bool ct_pump_has_ended(const struct ct_pump *pump);

/* As ct_writer_sync and ct_writer_close. */
void ct_pump_sync(struct ct_pump *pump);
bool ct_pump_close(struct ct_pump *pump);
