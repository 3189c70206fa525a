/* One pass over one process: what the parts of a resolver share, and their way to the rest of the trace. */
#pragma once

#include "lib/base/compiler.h"
#include "lib/model/operation.h"
#include "lib/resolve/ledger.h"

struct ct_reading;

const struct ct_process *ct_reading_process(const struct ct_reading *reading);
struct ct_ledger *ct_reading_ledger(const struct ct_reading *reading);

/* Ticks as a time of the trace (never falls as ticks rise; within +-2^61), and a number of ticks as nanoseconds. */
int64_t ct_reading_time(const struct ct_reading *reading, uint64_t ticks);
int64_t ct_reading_duration(const struct ct_reading *reading, uint64_t ticks);

/* The one region of this kind and name. `name` may be any bytes. Takes a lock, so keep the result. */
const struct ct_region *ct_reading_region(struct ct_reading *reading, enum ct_region_kind kind, enum ct_library library,
                                          const char *name, size_t length);

/* The process's one location with the kind, name, device, context and stream of `wanted`. Takes a lock, so keep the
 * result. NULL once the process has CT_MAX_LOCATIONS, which is noted as a warning. */
const struct ct_location *ct_reading_location(struct ct_reading *reading, const struct ct_location *wanted);

/* The CUDA device of this process's member at position `self`, or -1. */
int32_t ct_reading_device(struct ct_reading *reading, const struct ct_comm *comm, int32_t self);

/* A new id for an operation or call. */
uint64_t ct_reading_next_id(struct ct_reading *reading);

/* Sets the `sequence` of a collective, or of a send or receive on a stream, to the next one; leaves others alone.
 * One with CT_FLAG_CAPTURED is taken for a replay. */
void ct_reading_number(struct ct_reading *reading, struct ct_operation *operation);

/* Adds a warning of this process. `count` things, `lost` of which are lost records, add up over the pass under one
 * sentence: put "{}" in `message` where their number over all ranks belongs. `message` must be a literal. Cheap. */
void ct_reading_warning(struct ct_reading *reading, const char *message, uint64_t count, uint64_t lost);
