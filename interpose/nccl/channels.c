#include "interpose/nccl/channels.h"

#include <pthread.h>

#include "lib/format/gpu_records.h"
#include "lib/record/record.h"

/* More than can run at once: a task that is pushed out only loses its times. */
#define RUNNING_COUNT 4096

static struct running {
    uint64_t task, context;
    uint64_t start, stop;
    uint32_t open_count, stopped_count;
} running[RUNNING_COUNT];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void ct_nccl_channel_start(uint64_t task, uint64_t context, uint64_t time)
{
    struct running *entry = &running[task % RUNNING_COUNT];
    pthread_mutex_lock(&lock);
    bool is_first = entry->task != task;
    if (is_first)
        *entry = (struct running){.task = task, .context = context, .start = time};
    entry->start = time < entry->start ? time : entry->start;
    entry->open_count++;
    pthread_mutex_unlock(&lock);

    const uint64_t words[] = {task, context, time};
    if (is_first)
        ct_record_note(CT_NOTE_NCCL_STARTED, words, CT_LENGTH(words), NULL);
}

/* Writes whenever no channel is left open, which is mostly once. The reader adds up the rest. */
void ct_nccl_channel_stop(uint64_t task, uint64_t time)
{
    struct running *entry = &running[task % RUNNING_COUNT];
    struct running done = {0};
    pthread_mutex_lock(&lock);
    if (entry->task == task && entry->open_count > 0) {
        entry->stop = time > entry->stop ? time : entry->stop;
        entry->stopped_count++;
        if (--entry->open_count == 0) {
            done = *entry;
            entry->stopped_count = 0;
        }
    }
    pthread_mutex_unlock(&lock);

    const uint64_t words[] = {task, done.context, done.start, done.stop > done.start ? done.stop - done.start : 0,
                              done.stopped_count};
    if (done.task != 0)
        ct_record_note(CT_NOTE_NCCL_FINISHED, words, CT_LENGTH(words), NULL);
}
