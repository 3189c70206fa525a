#include "lib/record/session.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/base/signal_guard.h"
#include "lib/base/thread.h"
#include "lib/record/function.h"
#include "lib/record/record.h"
#include "lib/run/description.h"
#include "lib/run/folder.h"
#include "lib/run/owner.h"
#include "lib/run/part.h"

enum state {
    UNSTARTED,
    RECORDING,
    OFF
};

static struct session {
    pthread_mutex_t lock; /* of starting, and of the definitions */
    _Atomic int state;
    pid_t pid;
    struct ct_job job;
    struct ct_folder folder;
    struct ct_writer *writer;
    struct ct_stream stream;
    struct ct_encoder encoder;
    char stem[PATH_MAX];
    /* Written under the lock by whoever defines next, since the writer may complain while the lock is held. */
    _Atomic bool has_trouble;
    char trouble[sizeof((struct ct_error *)NULL)->message + 128];
} session = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct ct_slot definition_slots[CT_SLOT_COUNT];

static bool is_listed(int rank)
{
    bool listed = true;
    if (ct_options()->ranks[0] != '\0')
        ct_parse_ranks(ct_options()->ranks, rank > 0 ? rank : 0, &listed);
    return listed;
}

bool ct_session_speaks_for_host(void)
{
    const struct ct_job *job = &session.job;
    return job->local_rank <= 0 || (is_listed(job->rank) && !is_listed(job->rank - 1));
}

static void say_once_per_host(const char *message)
{
    if (ct_session_speaks_for_host())
        ct_log("%s", message);
}

static void complain(enum ct_writer_trouble trouble, const struct ct_error *error)
{
    char message[sizeof session.trouble];
    if (trouble == CT_TROUBLE_OUTPUT) {
        snprintf(message, sizeof message, "%s; the program goes on, and the trace ends here", error->message);
        say_once_per_host(message);
        return;
    }
    snprintf(session.trouble, sizeof session.trouble,
             "%s; a crash may cost the last second of the trace (COMMTRACE_SPOOL=512K needs less)", error->message);
    say_once_per_host(session.trouble);
    session.has_trouble = true;
}

struct ct_record ct_session_note(unsigned kind, const uint64_t *words, size_t count, const char *text, size_t length)
{
    return (struct ct_record){.kind = kind,
                              .time = ct_clock_now(),
                              .words = words,
                              .word_count = count < CT_NOTE_MAX_WORDS ? (uint32_t)count : CT_NOTE_MAX_WORDS,
                              .text = text,
                              .text_length = length < CT_NOTE_MAX_TEXT ? (uint32_t)length : CT_NOTE_MAX_TEXT};
}

static void write_definition(struct ct_record note)
{
    if (!ct_encoder_has_room(&session.encoder, ct_encoder_note_bytes(note.word_count, note.text_length)))
        ct_writer_renew(session.writer, &session.stream, &session.encoder);
    ct_encoder_note(&session.encoder, &note);
}

static void define_locked(unsigned kind, const uint64_t *words, size_t count, const char *text, size_t length)
{
    write_definition(ct_session_note(kind, words, count, text, length));
    if (atomic_exchange(&session.has_trouble, false))
        write_definition(ct_session_note(CT_DEFINE_WARNING, (uint64_t[]){0, !ct_session_speaks_for_host()}, 2,
                                         session.trouble, strlen(session.trouble)));
}

/* No other thread is left, and the writer closes next. */
static void define_exit_on_drain(void)
{
    if (ct_encoder_has_room(&session.encoder, ct_encoder_note_bytes(0, 0)))
        write_definition(ct_session_note(CT_DEFINE_EXIT, NULL, 0, NULL, 0));
}

static bool open_journal(struct ct_error *error)
{
    struct ct_description description;
    ct_description_make(&session.job, &description);

    struct ct_writer_config config = {.stem = session.stem,
                                      .file_mode = ct_folder_file_mode(),
                                      .spool_bytes = ct_options()->spool,
                                      .keep_bytes = ct_options()->keep,
                                      .complain = complain,
                                      .before_last_thread_ends = define_exit_on_drain};
    if (!ct_folder_claim(&session.job, description.program, ct_owner_base(), &session.folder, error) ||
        !ct_folder_name_journal(&session.folder, description.host, session.stem, error) ||
        !ct_writer_open(&config, &session.writer, error))
        return false;
    if (!ct_writer_reserve(session.writer, 1))
        return ct_error_set(error, ENOMEM, "cannot start the journal");
    session.encoder.slots = definition_slots;
    define_locked(CT_DEFINE_PROCESS, description.words, CT_LENGTH(description.words), description.text,
                  description.text_length);
    if (ct_function_is_paused())
        define_locked(CT_DEFINE_PAUSE, &(uint64_t){1}, 1, NULL, 0);
    return true;
}

static bool start(enum ct_library library)
{
    ct_lifetime_begin();
    session.pid = getpid();
    session.job = ct_job_identify(library == CT_LIBRARY_MPI);
    ct_part_check_settings(&session.job);
    if (!is_listed(session.job.rank))
        return false;

    struct ct_error error;
    if (!open_journal(&error)) {
        char message[sizeof error.message + 128];
        snprintf(message, sizeof message, "%s; the program runs untraced (COMMTRACE_DIR names another folder)",
                 error.message);
        say_once_per_host(message);
        return false;
    }
    ct_part_begin(&session.folder, &session.job, session.stem, ct_lifetime_converter());
    return true;
}

static void start_undisturbed(enum ct_library library)
{
    struct ct_signal_guard guard = ct_signal_guard_enter();
    pthread_mutex_lock(&session.lock);
    if (session.state == UNSTARTED)
        session.state = start(library) ? RECORDING : OFF;
    pthread_mutex_unlock(&session.lock);
    ct_signal_guard_leave(&guard);
}

struct ct_writer *ct_session_writer(enum ct_library library)
{
    if (session.state == UNSTARTED)
        start_undisturbed(library);
    return session.state == RECORDING ? session.writer : NULL;
}

bool ct_session_is_off(void)
{
    return session.state == OFF;
}

const struct ct_job *ct_session_job(void)
{
    return &session.job;
}

bool ct_record_has_started(void)
{
    return session.state == RECORDING;
}

void ct_session_define(unsigned kind, const uint64_t *words, size_t count, const char *text, size_t length)
{
    if (ct_session_writer(CT_LIBRARY_TRACER) == NULL)
        return;
    int saved = errno;
    pthread_mutex_lock(&session.lock);
    define_locked(kind, words, count, text, length);
    pthread_mutex_unlock(&session.lock);
    errno = saved;
}

void ct_record_define(unsigned kind, const uint64_t *words, size_t count, const char *text)
{
    ct_session_define(kind, words, count, text, text != NULL ? strnlen(text, CT_NOTE_MAX_TEXT) : 0);
}

void ct_record_world(enum ct_library library, int rank, int size)
{
    uint64_t words[] = {library, (uint64_t)rank, (uint64_t)size};
    ct_record_define(CT_DEFINE_WORLD, words, CT_LENGTH(words), NULL);
}

/* Gives up on the lock after a while: exit() may come from a signal handler that has interrupted its holder. */
static void define_exit(void)
{
    if (!ct_thread_lock_within(&session.lock, 1))
        return;
    define_locked(CT_DEFINE_EXIT, NULL, 0, NULL, 0);
    pthread_mutex_unlock(&session.lock);
}

void ct_session_end(void)
{
    if (session.state != RECORDING || session.pid != getpid())
        return;
    ct_part_flush_program();
    /* The mark of an orderly end goes last, so that a journal which is cut anywhere lacks it. */
    ct_writer_sync(session.writer);
    define_exit();
    ct_writer_close(session.writer);
    ct_part_end(&session.folder, &session.job, ct_lifetime_converter());
}

void ct_session_forget(void)
{
    if (session.state == RECORDING)
        ct_writer_abandon(session.writer);
    session = (struct session){.lock = PTHREAD_MUTEX_INITIALIZER};
}
