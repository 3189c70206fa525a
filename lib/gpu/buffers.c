#include "lib/gpu/buffers.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/clock.h"
#include "lib/gpu/cupti.h"
#include "lib/gpu/work.h"
#include "lib/record/record.h"

/* A buffer holds some 1,200 kernels. Two are in use as a rule; the limit is for large graphs and stuck kernels. */
enum {
    BUFFER_BYTES = 256 * 1024,
    BUFFER_LIMIT = 512,
    RECORD_ALIGNMENT = 8
};

struct buffer {
    uint8_t bytes[BUFFER_BYTES];
    /* A bit for each place where a record may begin: that record is in the journal already. */
    uint8_t written[BUFFER_BYTES / RECORD_ALIGNMENT / 8];
    bool is_overdue;
    unsigned position; /* in the pool */
};

static struct {
    atomic_bool is_lent;
    struct buffer *_Atomic buffer;
} pool[BUFFER_LIMIT];

/* Held while a buffer is read. Lending, which happens inside the program's launches, does not wait for it. */
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t untimed_count;
static atomic_bool has_written;

static struct buffer *map_buffer(unsigned position)
{
    int saved_errno = errno;
    struct buffer *buffer =
        mmap(NULL, sizeof *buffer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    errno = saved_errno;
    if (buffer == MAP_FAILED)
        return NULL;
    buffer->position = position;
    return buffer;
}

static struct buffer *take_free_buffer(void)
{
    for (unsigned i = 0; i < BUFFER_LIMIT; i++) {
        if (atomic_exchange(&pool[i].is_lent, true))
            continue;
        if (pool[i].buffer == NULL)
            pool[i].buffer = map_buffer(i);
        if (pool[i].buffer == NULL)
            pool[i].is_lent = false;
        return pool[i].buffer;
    }
    return NULL;
}

/* Without a buffer, CUPTI drops records and counts them. */
void ct_buffers_lend(uint8_t **bytes, size_t *size, size_t *max_records)
{
    struct buffer *buffer = take_free_buffer();
    *bytes = buffer != NULL ? buffer->bytes : NULL;
    *size = buffer != NULL ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void write_once(struct buffer *buffer, const struct ct_cupti_record *record)
{
    size_t place = (size_t)((const uint8_t *)record - buffer->bytes) / RECORD_ALIGNMENT;
    uint8_t bit = (uint8_t)(1U << place % 8);
    if (buffer->written[place / 8] & bit)
        return;
    buffer->written[place / 8] |= bit;
    ct_work_write(record);
    atomic_store_explicit(&has_written, true, memory_order_relaxed);
}

void ct_buffers_take_back(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    struct buffer *buffer = (struct buffer *)bytes;
    if (buffer == NULL)
        return;
    pthread_mutex_lock(&reading);
    struct ct_cupti_record *record = NULL;
    while (used > 0 && ct_cupti.ActivityGetNextRecord(bytes, used, &record) == CT_CUPTI_SUCCESS) {
        if (ct_work_record_bytes(record->kind) == 0)
            continue;
        if (record->end == 0)
            untimed_count++;
        write_once(buffer, record);
    }
    memset(buffer, 0, offsetof(struct buffer, position));
    pool[buffer->position].is_lent = false;
    pthread_mutex_unlock(&reading);
}

bool ct_buffers_are_lent(void)
{
    for (unsigned i = 0; i < BUFFER_LIMIT; i++) {
        if (pool[i].is_lent)
            return true;
    }
    return false;
}

struct survey {
    uint64_t earliest, latest; /* bounds of any true time */
    struct ct_cupti_place first_pending;
    unsigned pending_streams; /* 0, 1, or 2 for more */
};

static void note_pending(struct survey *survey, uint32_t kind, const struct ct_cupti_record *record)
{
    const struct ct_cupti_place *place = kind == CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
                                             ? &((const struct ct_cupti_kernel *)record)->place
                                             : &((const struct ct_cupti_copy *)record)->place;
    if (survey->pending_streams == 0) {
        survey->first_pending = *place;
        survey->pending_streams = 1;
    } else if (memcmp(place, &survey->first_pending, sizeof *place) != 0) {
        survey->pending_streams = 2;
    }
}

/* Returns how many bytes to pass over. Nothing but a finished record has one of our kinds before two rising times of
 * this run. */
static size_t read_at(struct buffer *buffer, size_t offset, struct survey *survey)
{
    const struct ct_cupti_record *record = (const struct ct_cupti_record *)(buffer->bytes + offset);
    uint32_t marked_kind = record->kind;
    uint32_t kind = marked_kind & ~CT_CUPTI_KIND_PENDING;
    size_t size = ct_work_record_bytes(kind);
    if (size == 0 || offset + size > BUFFER_BYTES)
        return RECORD_ALIGNMENT;
    if (kind != marked_kind)
        note_pending(survey, kind, record);
    else if (survey->earliest <= record->start && record->start < record->end && record->end <= survey->latest)
        write_once(buffer, record);
    else
        return RECORD_ALIGNMENT;
    return size;
}

/* CUPTI's own iterator stops at the first pending record, and only CUPTI knows the sizes. So every place is tried. */
struct ct_backlog ct_buffers_read_overdue(uint64_t timed_since)
{
    struct survey survey = {.earliest = timed_since, .latest = ct_clock_now()};
    unsigned lent_count = 0;
    for (unsigned i = 0; i < BUFFER_LIMIT && pool[i].buffer != NULL; i++) {
        struct buffer *buffer = pool[i].buffer;
        pthread_mutex_lock(&reading);
        for (size_t offset = 0; buffer->is_overdue && offset + sizeof(struct ct_cupti_record) <= BUFFER_BYTES;)
            offset += read_at(buffer, offset, &survey);
        buffer->is_overdue = pool[i].is_lent;
        lent_count += buffer->is_overdue;
        pthread_mutex_unlock(&reading);
    }
    return (struct ct_backlog){.has_moved = atomic_exchange(&has_written, false),
                               .is_on_one_stream = survey.pending_streams == 1,
                               .is_nearly_full = lent_count > BUFFER_LIMIT / 2};
}

uint64_t ct_buffers_take_untimed_count(void)
{
    return atomic_exchange(&untimed_count, 0);
}
