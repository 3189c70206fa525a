/* Writes a journal with chosen times, for tests and benchmarks of whatever reads journals. Ends the process on error.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/format/args.h"
#include "lib/format/records.h"

struct ct_builder;

/* Starts `folder`/journal/`host`/... and defines the process. Ticks are nanoseconds, and the host's wall clock reads
 * ct_builder_epoch_ns at tick 0. That is CT_BUILDER_EPOCH_NS, unless a job is to seem alive. */
#define CT_BUILDER_EPOCH_NS 1700000000000000000ULL
extern uint64_t ct_builder_epoch_ns;
struct ct_builder *ct_builder_open(const char *folder, const char *host, int rank, int size);

/* Writes what the threads have recorded so far, and a clock sample, as a running process does. */
void ct_builder_flush(struct ct_builder *builder, uint64_t time);

/* Adds a last clock sample, defines CT_DEFINE_EXIT if `exited`, and frees the builder. */
void ct_builder_close(struct ct_builder *builder, uint64_t time, bool exited);

/* Records go to thread 0 until another is chosen. */
void ct_builder_thread(struct ct_builder *builder, unsigned thread);

/* From now on notes go to the sampler's stream, until a thread is chosen again. */
void ct_builder_samples(struct ct_builder *builder);

/* Defines a function and returns its key. */
uint32_t ct_builder_function(struct ct_builder *builder, const char *name, enum ct_library library, enum ct_op op,
                             uint32_t flags);

/* Defines a communicator of all the job's ranks, whose key is its handle. */
void ct_builder_world(struct ct_builder *builder, enum ct_library library, uint64_t handle, const char *name);

void ct_builder_enter(struct ct_builder *builder, uint64_t time, uint32_t key, struct ct_words words);
void ct_builder_detail(struct ct_builder *builder, unsigned kind, struct ct_words words);
void ct_builder_leave(struct ct_builder *builder, uint64_t time);

/* `text` may be NULL. */
void ct_builder_note(struct ct_builder *builder, uint64_t time, unsigned kind, const uint64_t *words, size_t count,
                     const char *text);
void ct_builder_define(struct ct_builder *builder, uint64_t time, unsigned kind, const uint64_t *words, size_t count,
                       const char *text);
