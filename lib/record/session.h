/* The journal of this process, from its first record to its exit. Internal to the recorder. */
#pragma once

#include "lib/format/vocabulary.h"
#include "lib/journal/writer.h"
#include "lib/run/job.h"

/* Starts the journal if need be. NULL if this process is not recorded. `library` is that of the call at hand, or
 * CT_LIBRARY_TRACER for any other record. */
struct ct_writer *ct_session_writer(enum ct_library library);

/* Whether it has been settled that this process is not recorded. */
bool ct_session_is_off(void);

/* Whether this process is a child of _Fork or clone. It has a copy of its parent's recorder, but not its spool. */
extern const bool *ct_session_mark __attribute__((visibility("hidden")));
CT_INLINE bool ct_session_is_inherited(void)
{
    return !*ct_session_mark;
}

const struct ct_job *ct_session_job(void);

/* Whether this process prints what all ranks would say: it is its host's first, or the first of some recorded ranks. */
bool ct_session_speaks_for_host(void);

/* ct_record_define for a text that may hold NUL. */
void ct_session_define(unsigned kind, const uint64_t *words, size_t count, const char *text, size_t length);

/* Fits a note within the limits of the format. */
struct ct_record ct_session_note(unsigned kind, const uint64_t *words, size_t count, const char *text, size_t length);

/* Closes the journal, and converts the run if that falls to this rank. Returns false if the output's file system is
 * blocked, and so must not be touched. */
bool ct_session_end(void);

/* Each part of the recorder drops what a forked child has inherited. */
void ct_session_forget(void);
void ct_functions_forget(void);
void ct_threads_forget(void);
void ct_stacks_forget(void);
void ct_warnings_forget(void);
void ct_sources_forget(void);

/* From lifetime.c. Whichever comes first calls it: the constructor, or a record from an earlier constructor. */
void ct_lifetime_begin(void);
const char *ct_lifetime_converter(void);
