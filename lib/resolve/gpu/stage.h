/* The part of a resolver that turns launches, GPU records and queued operations into CT_EVENT_GPU.
 *
 * A resolver has a stage if its process used any library but MPI, or has a definition of a kind from 64 up. It gives
 * the stage all those definitions first, then calls and notes of all threads in order of time, and after each of them
 * it takes events until there are none. */
#pragma once

#include "lib/format/format.h"
#include "lib/model/transfer.h"
#include "lib/resolve/reading.h"

struct ct_gpu_stage;

struct ct_gpu_stage *ct_gpu_stage_open(struct ct_reading *reading);
void ct_gpu_stage_close(struct ct_gpu_stage *stage);

/* For when its reading has got another address. */
void ct_gpu_stage_move(struct ct_gpu_stage *stage, struct ct_reading *reading);

void ct_gpu_stage_listen(struct ct_gpu_stage *stage, ct_transfer_fn *listener, void *context);

void ct_gpu_stage_define(struct ct_gpu_stage *stage, const struct ct_record *definition);

/* A note of a kind from 64 up. `origin` has its thread, its time (as `launched`), the innermost range and, if a call is
 * open there, that call's id, function and site. So the notes inside a call come before the call. */
void ct_gpu_stage_note(struct ct_gpu_stage *stage, const struct ct_record *note, const struct ct_cause *origin);

/* A call that has ended or was cut short, before the resolver's user sees it. `operations` is `call->operations`, made
 * writable. Those with CT_FLAG_ON_STREAM are CT_PHASE_ENQUEUE and have no `sequence` yet: the stage gives each run of
 * them one with ct_reading_number, in the order in which they were launched, and the matcher pairs by that alone. */
void ct_gpu_stage_call(struct ct_gpu_stage *stage, const struct ct_event *call, struct ct_operation *operations);

/* Records of this thread are missing here. */
void ct_gpu_stage_gap(struct ct_gpu_stage *stage, const struct ct_location *thread);

/* Holds in the ledger whatever later records may still need. */
void ct_gpu_stage_hold_open(struct ct_gpu_stage *stage);

/* There is no more input. */
void ct_gpu_stage_finish(struct ct_gpu_stage *stage);

/* An event that is ready, or NULL. It holds until the next call to the stage. */
const struct ct_event *ct_gpu_stage_next(struct ct_gpu_stage *stage);

/* No event that is still to come begins before this time, unless its record is overdue. INT64_MAX if none is in sight.
 */
int64_t ct_gpu_stage_earliest(const struct ct_gpu_stage *stage);

/* For the totals of dropped work: the region of a kind of note with this kernel number or direction, and the operations
 * that a graph node carries, which end with NULL. */
const struct ct_region *ct_gpu_stage_region(struct ct_gpu_stage *stage, uint64_t note_kind, uint64_t detail);
const struct ct_operation *ct_gpu_stage_captured(const struct ct_gpu_stage *stage, uint64_t id, size_t index);
