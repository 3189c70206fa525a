/* Everything that is recorded besides calls. Any thread may use it, at any time; the first record starts the
 * process's journal. It keeps errno, and never fails: what cannot be written is counted and reported. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"
#include "lib/format/records.h"
#include "lib/format/vocabulary.h"

/* Writes an enum ct_note or ct_gpu_note among the calling thread's records, with no lock. `text` may be NULL, and is
 * cut at CT_NOTE_MAX_TEXT. Notes are written even while recording is paused: ask ct_record_wants first. */
void ct_record_note(unsigned kind, const uint64_t *words, size_t count, const char *text);

/* Writes an enum ct_definition or ct_gpu_definition, with at most CT_NOTE_MAX_WORDS words. Takes a lock. */
void ct_record_define(unsigned kind, const uint64_t *words, size_t count, const char *text);

/* Tells the user of something that the trace lacks, on standard error and in the trace, once per process for each
 * `format`. Only the first rank on a host prints what ct_record_limitation is given, since all would say the same. */
void ct_record_warning(const char *format, ...) CT_PRINTF(1);
void ct_record_limitation(const char *format, ...) CT_PRINTF(1);

/* Counts `count` lost records of a kind such as "GPU". Each call adds to the trace's total; the first one prints. */
void ct_record_loss(uint64_t count, const char *what, const char *cause);

/* Whether the settings ask for this library's records in this process, and recording is not paused. */
bool ct_record_wants(enum ct_library library);

/* Whether this process has a journal yet. */
bool ct_record_has_started(void);

/* Waits until the records so far are in the journal, where other hosts can read them. It is for a call that has the job
 * killed, since that may take the agent too. */
void ct_record_sync(void);

/* Stops or resumes recording for the whole process. Definitions go on. It starts no journal. */
void ct_record_pause(bool paused);

/* Tells the process's place in the job, as a library knows it. */
void ct_record_world(enum ct_library library, int rank, int size);

/* Whether somebody has asked for a sample of all kernels since the last call. */
bool ct_record_take_sample_request(void);

#define CT_RECORD_TICK_NS UINT64_C(500000000)

/* A source of records that arrive late, such as CUPTI. The first hook is called on a thread of the tracer at each
 * multiple of CT_RECORD_TICK_NS on the wall clock, and so on all ranks at once, and the second when the process exits,
 * before its journal closes. Either may record, or be NULL. */
struct ct_record_source {
    void (*tick)(void);
    void (*finish)(void);
    struct ct_record_source *next;
};
void ct_record_add_source(struct ct_record_source *source);

/* For constructors: sets a variable for this process and its children unless it has a value, and tells whether it did.
 * Does nothing in a shell, which keeps an environment of its own. */
bool ct_record_export(const char *name, const char *value);

/* The absolute path of libcommtrace.so. */
const char *ct_record_library_path(void);
