/* Calls the sources of late records. They get a thread apart from the drain, because they may wait for it. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "lib/base/thread.h"
#include "lib/record/record.h"
#include "lib/record/session.h"

#define FINISH_PATIENCE_SECONDS 5

static struct sources {
    pthread_mutex_t lock; /* held while a hook runs */
    struct ct_record_source *_Atomic list;
    _Atomic bool finished;
} sources = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void await_tick(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    nanosleep(&(struct timespec){.tv_nsec = (long)(CT_RECORD_TICK_NS - (uint64_t)now.tv_nsec % CT_RECORD_TICK_NS)},
              NULL);
}

static void *tick_main(void *unused)
{
    (void)unused;
    while (!sources.finished && !ct_thread_is_last()) {
        await_tick();
        pthread_mutex_lock(&sources.lock);
        for (struct ct_record_source *source = sources.list; source != NULL; source = source->next) {
            if (source->tick != NULL && !sources.finished)
                source->tick();
        }
        pthread_mutex_unlock(&sources.lock);
    }
    return NULL;
}

/* A tick that is stuck in a driver must not keep the program from exiting. */
static void finish(void)
{
    if (atomic_exchange(&sources.finished, true))
        return;
    if (!ct_thread_lock_within(&sources.lock, FINISH_PATIENCE_SECONDS)) {
        ct_record_warning("the last GPU records are missing, because the driver did not answer at exit");
        return;
    }
    for (struct ct_record_source *source = sources.list; source != NULL; source = source->next) {
        if (source->finish != NULL)
            source->finish();
    }
    pthread_mutex_unlock(&sources.lock);
}

void ct_record_add_source(struct ct_record_source *source)
{
    struct ct_record_source *head = sources.list;
    do
        source->next = head;
    while (!atomic_compare_exchange_weak(&sources.list, &head, source));

    /* Exit handlers run newest first, so this one runs before the source's library takes itself down. */
    if (source->finish != NULL)
        atexit(finish);
    struct ct_error error;
    if (head == NULL && !ct_thread_start("commtrace-tick", tick_main, NULL, &error))
        ct_record_warning("%s; GPU records are written late, and a crash loses them", error.message);
}

void ct_sources_forget(void)
{
    sources = (struct sources){.lock = PTHREAD_MUTEX_INITIALIZER};
}

bool ct_record_take_sample_request(void)
{
    struct ct_writer *writer = ct_session_writer(CT_LIBRARY_TRACER);
    return writer != NULL && ct_writer_take_sample_request(writer);
}
