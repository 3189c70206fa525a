/* Shares the processes of a trace among threads. */
#include <sched.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/model/state.h"

struct job {
    struct ct_trace *trace;
    const char *phase;
    ct_process_fn *read;
    void *context;
    uint64_t total;

    pthread_mutex_t lock; /* of what follows */
    size_t next;
    uint64_t done;
    bool failed;
    struct ct_error *error;
};

struct worker {
    struct job *job;
    unsigned number;
    pthread_t thread;
};

static void *work(void *argument)
{
    const struct worker *worker = argument;
    struct job *job = worker->job;
    pthread_mutex_lock(&job->lock);
    while (!job->failed && job->next < job->trace->info.process_count) {
        const struct ct_process *process = &job->trace->info.processes[job->next++];
        pthread_mutex_unlock(&job->lock);
        struct ct_error error = {0};
        bool ok = job->read(job->context, worker->number, process, &error);
        pthread_mutex_lock(&job->lock);
        if (!ok && !job->failed) {
            job->failed = true;
            *job->error = error;
        }
        job->done += process->journal_bytes;
        if (job->trace->options.progress != NULL)
            job->trace->options.progress(job->phase, job->done, job->total);
    }
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

unsigned ct_trace_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

bool ct_trace_each_process(struct ct_trace *trace, const char *phase, unsigned thread_count, ct_process_fn *read,
                           void *context, struct ct_error *error)
{
    struct job job = {trace,         phase, read, context, trace->journal_bytes, .lock = PTHREAD_MUTEX_INITIALIZER,
                      .error = error};
    size_t count = thread_count > 0 ? thread_count : ct_trace_core_count();
    count = count < trace->info.process_count ? count : trace->info.process_count;
    struct worker *workers = ct_memory_allocate(count, sizeof(*workers));
    for (unsigned i = 0; i < count; i++)
        workers[i] = (struct worker){.job = &job, .number = i};

    /* This thread is the first worker, so the work is done even if no other can start. */
    size_t started = 1;
    while (started < count && pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
        started++;
    work(&workers[0]);
    while (--started > 0)
        pthread_join(workers[started].thread, NULL);
    free(workers);
    return !job.failed;
}
