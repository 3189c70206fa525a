#include "lib/record/session.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/agent/enlist.h"
#include "lib/base/clock.h"
#include "lib/base/large_stack.h"
#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/base/process.h"
#include "lib/base/signal_guard.h"
#include "lib/base/thread.h"
#include "lib/record/function.h"
#include "lib/record/record.h"
#include "lib/record/thread.h"
#include "lib/run/converter.h"
#include "lib/run/description.h"
#include "lib/run/folder.h"
#include "lib/run/owner.h"
#include "lib/run/part.h"

/* Every start takes some milliseconds. One that takes this long has waited for the file system. */
#define SLOW_START_NS 500000000U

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
    struct ct_description description;
    char name[32];           /* of the journal: unique on the host */
    _Atomic bool is_located; /* the drain thread has set `folder` and `stem` */
    struct ct_folder folder;
    struct ct_writer *writer;
    struct ct_stream stream;
    struct ct_encoder encoder;
    char stem[PATH_MAX];
    /* Written under the lock by whoever defines next, since the writer may complain while the lock is held. */
    _Atomic bool has_trouble;
    char trouble[sizeof((struct ct_error *)NULL)->message + 128];
} session = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const bool unmarked = true;
const bool *ct_session_mark = &unmarked;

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

static void tell_of_block(enum ct_writer_trouble trouble)
{
    const char *folder = session.is_located ? session.folder.path : "the output folder";
    if (!ct_spool_was_blocked_first(session.name))
        return;
    if (trouble == CT_TROUBLE_BLOCKED)
        ct_log(
            "the file system of %s is blocked; the program goes on. Up to %d MiB of records for each process wait in "
            "memory, and further ones are dropped and counted",
            folder, CT_WRITER_RESERVE_MIB);
    else if (trouble == CT_TROUBLE_UNFINISHED)
        ct_converter_suggest(ct_lifetime_converter(), folder,
                             "the file system is still blocked at exit, so the last "
                             "records stay in " CT_SPOOL_FOLDER "; once it answers, run on this host");
    else
        ct_log("the file system of %s never answered, so the trace is lost (COMMTRACE_DIR names another folder)",
               folder);
}

static void complain(enum ct_writer_trouble trouble, const struct ct_error *error)
{
    char message[sizeof session.trouble];
    switch (trouble) {
    case CT_TROUBLE_NO_JOURNAL:
        snprintf(message, sizeof message, "%s; the program runs untraced (COMMTRACE_DIR names another folder)",
                 error->message);
        say_once_per_host(message);
        break;
    case CT_TROUBLE_OUTPUT:
        snprintf(message, sizeof message, "%s; the program goes on, and the trace ends here", error->message);
        say_once_per_host(message);
        break;
    case CT_TROUBLE_NO_SPOOL:
        snprintf(session.trouble, sizeof session.trouble,
                 "%s; a crash may cost the last second of the trace (COMMTRACE_SPOOL=512K needs less)", error->message);
        session.has_trouble = true;
        say_once_per_host(session.trouble);
        break;
    default:
        tell_of_block(trouble);
    }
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
    if (!ct_encoder_has_room(&session.encoder, ct_encoder_note_bytes(note.word_count, note.text_length)) &&
        ct_writer_renew(session.writer, &session.stream, &session.encoder))
        ct_thread_add_stall(note.time);
    ct_encoder_note(&session.encoder, &note);
}

static void define_locked(unsigned kind, const uint64_t *words, size_t count, const char *text, size_t length)
{
    write_definition(ct_session_note(kind, words, count, text, length));
    if (atomic_exchange(&session.has_trouble, false))
        write_definition(ct_session_note(CT_DEFINE_WARNING, (uint64_t[]){0, !ct_session_speaks_for_host()}, 2,
                                         session.trouble, strlen(session.trouble)));
}

static const char *locate(struct ct_error *error)
{
    const struct ct_description *description = &session.description;
    if (!ct_folder_claim(&session.job, description->program, ct_owner_base(), &session.folder, error) ||
        !ct_folder_name_journal(&session.folder, description->host, session.stem, error))
        return NULL;
    /* The spool is made before the folder, and has the journal's name already. */
    char *name = basename(session.stem);
    snprintf(name, sizeof session.stem - (size_t)(name - session.stem), "%s", session.name);
    session.is_located = true;
    return session.stem;
}

static void begin_part(void)
{
    ct_part_begin(&session.folder, &session.job, session.stem, ct_lifetime_converter());
    if (ct_options()->agent)
        ct_agent_enlist(ct_lifetime_converter(), session.folder.path, session.name);
}

/* The kernel clears the page in every child, also where no handler of pthread_atfork runs. */
static void mark_as_ours(void)
{
    bool *mark = mmap(NULL, sizeof *mark, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mark == MAP_FAILED)
        return;
    madvise(mark, sizeof *mark, MADV_WIPEONFORK);
    *mark = true;
    ct_session_mark = mark;
}

static bool open_journal(enum ct_library library)
{
    struct ct_description *description = &session.description;
    ct_description_make(&session.job, description);
    snprintf(session.name, sizeof session.name, "%d-%016" PRIx64, session.pid, ct_process_random());
    mark_as_ours();
    session.writer =
        ct_writer_open(&(struct ct_writer_config){.name = session.name,
                                                  .file_mode = ct_folder_file_mode(),
                                                  .spool_bytes = ct_options()->spool,
                                                  .keep_bytes = ct_options()->keep,
                                                  .expects_agent = ct_options()->agent,
                                                  .job_id = session.job.id,
                                                  .job_size = session.job.size > 0 ? (uint32_t)session.job.size : 0,
                                                  .stays = library != CT_LIBRARY_TRACER,
                                                  .locate = locate,
                                                  .opened = begin_part,
                                                  .complain = complain});
    if (session.writer == NULL || !ct_writer_reserve(session.writer, 1))
        return false;
    session.encoder.slots = definition_slots;
    define_locked(CT_DEFINE_PROCESS, description->words, CT_LENGTH(description->words), description->text,
                  description->text_length);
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
    return is_listed(session.job.rank) && open_journal(library);
}

static void start_undisturbed(void *library)
{
    struct ct_signal_guard guard = ct_signal_guard_enter();
    ct_clock_init();
    uint64_t began = ct_clock_now();
    uint64_t began_ns = ct_clock_monotonic_ns();
    pthread_mutex_lock(&session.lock);
    if (session.state == UNSTARTED)
        session.state = start(*(enum ct_library *)library) ? RECORDING : OFF;
    pthread_mutex_unlock(&session.lock);
    if (session.state == RECORDING && ct_clock_monotonic_ns() - began_ns >= SLOW_START_NS)
        ct_thread_add_stall(began);
    ct_signal_guard_leave(&guard);
}

/* Such a child may not even allocate memory, since a thread of its parent may have held any lock. */
static void leave_child_untraced(void *unused)
{
    (void)unused;
    if (atomic_exchange(&session.state, OFF) == RECORDING)
        ct_log("process %d was made by _Fork or clone, and its calls are not traced", getpid());
}

struct ct_writer *ct_session_writer(enum ct_library library)
{
    if (session.state == UNSTARTED)
        ct_large_stack_call(start_undisturbed, &library);
    if (session.state == RECORDING && ct_session_is_inherited())
        ct_large_stack_call(leave_child_untraced, NULL);
    if (session.state != RECORDING)
        return NULL;
    if (library != CT_LIBRARY_TRACER)
        ct_writer_stay(session.writer);
    return session.writer;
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
    if (kind == CT_DEFINE_OBJECT)
        ct_part_note_communication();
    ct_writer_stay_among_threads(session.writer);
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

void ct_record_sync(void)
{
    int saved = errno;
    if (session.state == RECORDING && !ct_session_is_inherited())
        ct_writer_sync(session.writer);
    errno = saved;
}

/* Gives up on the lock after a while: exit() may come from a signal handler that has interrupted its holder. */
static void define_exit(void)
{
    if (!ct_thread_lock_within(&session.lock, 1))
        return;
    define_locked(CT_DEFINE_EXIT, NULL, 0, NULL, 0);
    pthread_mutex_unlock(&session.lock);
}

bool ct_session_end(void)
{
    if (session.state != RECORDING || session.pid != getpid())
        return true;
    ct_part_flush_program();
    /* The mark of an orderly end goes last, so that a journal which is cut anywhere lacks it. */
    ct_writer_sync(session.writer);
    define_exit();
    if (!ct_writer_close(session.writer))
        return false;
    ct_part_end(&session.folder, &session.job, ct_lifetime_converter());
    return true;
}

void ct_session_forget(void)
{
    memset(&session, 0, sizeof session);
    pthread_mutex_init(&session.lock, NULL);
    ct_session_mark = &unmarked;
}
