#include "lib/record/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/record/record.h"
#include "lib/record/repeat.h"
#include "lib/record/session.h"
#include "lib/stack/path.h"

/* Beyond this many, a new thread continues the stream of one that has ended, so that a program which starts a thread
 * per task does not get a row of the timeline for each. */
#define FRESH_STREAMS 256
#define MAX_LIVE_THREADS 16000

CT_THREAD_LOCAL struct ct_caller ct_caller;
CT_THREAD_LOCAL struct ct_thread ct_thread;

struct spare {
    struct ct_stream stream;
    struct spare *next;
};

static struct threads {
    pthread_mutex_t lock;
    uint32_t stream_count, live_count;
    struct spare *spares;
} threads = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_key_t exit_key;

static bool is_sampler(void)
{
    return ct_thread.stream.id == CT_STREAM_SAMPLES;
}

/* A later destructor of the thread may record again. It then attaches again, and this runs again. */
static void detach(void *unused)
{
    (void)unused;
    if (ct_thread.writer == NULL || ct_session_is_inherited())
        return;
    ct_call_end_thread();
    ct_path_end_thread();
    ct_writer_release(ct_thread.writer, &ct_thread.stream);
    munmap(ct_repeats_own(), sizeof(struct ct_repeats));

    struct spare *spare = is_sampler() ? NULL : malloc(sizeof *spare);
    pthread_mutex_lock(&threads.lock);
    threads.live_count--;
    if (spare != NULL) {
        *spare = (struct spare){ct_thread.stream, threads.spares};
        threads.spares = spare;
    }
    pthread_mutex_unlock(&threads.lock);
    ct_caller = (struct ct_caller){0};
    ct_thread = (struct ct_thread){0};
}

static void create_exit_key(void)
{
    pthread_key_create(&exit_key, detach);
}

/* `fresh` tells that the stream is a new thread's, and has yet to be defined. */
static bool take_stream(struct ct_writer *writer, bool *fresh)
{
    pthread_mutex_lock(&threads.lock);
    bool taken = threads.live_count < MAX_LIVE_THREADS && ct_writer_reserve(writer, threads.live_count + 2);
    struct spare *spare = threads.stream_count >= FRESH_STREAMS ? threads.spares : NULL;
    *fresh = spare == NULL && !is_sampler();
    threads.live_count += taken;
    if (taken && *fresh) {
        ct_thread.stream = (struct ct_stream){.id = ++threads.stream_count};
    } else if (taken && !is_sampler()) {
        ct_thread.stream = spare->stream;
        threads.spares = spare->next;
        free(spare);
    }
    pthread_mutex_unlock(&threads.lock);
    return taken;
}

static void define_thread(void)
{
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    uint64_t words[] = {ct_thread.stream.id, (uint64_t)gettid()};
    ct_record_define(CT_DEFINE_THREAD, words, CT_LENGTH(words), name);
}

static bool attach(struct ct_writer *writer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    bool fresh = false;
    struct ct_repeats *repeats =
        mmap(NULL, sizeof *repeats, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (repeats == MAP_FAILED || !take_stream(writer, &fresh)) {
        if (repeats != MAP_FAILED)
            munmap(repeats, sizeof *repeats);
        ct_record_warning("some threads are not traced: memory ran out, or more than %d ran at once", MAX_LIVE_THREADS);
        return false;
    }
    /* A child of _Fork or clone then finds no slot that matches, and so leaves the hot path before it writes. */
    madvise(repeats, sizeof *repeats, MADV_WIPEONFORK);
    ct_caller.encoder.slots = repeats->slots;
    ct_caller.encoder.marks = repeats->marks;
    ct_thread.writer = writer;
    pthread_setspecific(exit_key, &ct_thread);
    if (fresh)
        define_thread();
    return true;
}

bool ct_thread_attach(void)
{
    if (CT_LIKELY(ct_thread.writer != NULL && !ct_session_is_inherited()))
        return true;
    int saved = errno;
    struct ct_writer *writer = ct_session_writer(CT_LIBRARY_TRACER);
    bool attached = writer != NULL && attach(writer);
    errno = saved;
    return attached;
}

void ct_thread_renew(void)
{
    int saved = errno;
    uint64_t before = ct_clock_now();
    ct_caller.encoder.limit = NULL; /* it points into the old chunk */
    if (ct_session_is_inherited()) {
        ct_writer_divert(ct_thread.writer, &ct_thread.stream, &ct_caller.encoder);
        ct_session_writer(CT_LIBRARY_TRACER); /* which tells the user */
    } else if (ct_writer_renew(ct_thread.writer, &ct_thread.stream, &ct_caller.encoder)) {
        ct_thread_add_stall(before);
    }
    errno = saved;
}

/* The child may return through a wrapper that its parent entered. With no stream, that writes nothing. */
void ct_threads_forget(void)
{
    threads = (struct threads){.lock = PTHREAD_MUTEX_INITIALIZER};
    ct_caller = (struct ct_caller){0};
    ct_thread = (struct ct_thread){.muted = true};
}
