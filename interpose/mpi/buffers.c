/* A library may give one handle to several requests, and a test does not tell beforehand what it will finish. So a
 * buffer is followed only until the first call that names its holder begins. Up to then the operation is open beyond
 * doubt. */
#include "interpose/mpi/buffers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#include "interpose/core/objects.h"

#define CALLS_FOLLOWED 8192
#define MOST_HELD 32
#define BYTES_READ 128          /* from the start of a buffer */
#define DEEPEST_STACK (8 << 20) /* of the main thread */

struct buffer {
    uintptr_t begin, end;
    uint64_t holder, site, digest;
    uint32_t function; /* its key; 0 if there is no buffer */
    bool is_written, is_on_heap, has_digest;
};

atomic_bool ct_mpi_follows_buffers = true;

static CT_THREAD_LOCAL struct buffer named;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer held[MOST_HELD];
static size_t held_count, calls;
static uintptr_t heap_begin;

static __attribute__((constructor)) void find_heap(void)
{
    heap_begin = (uintptr_t)sbrk(0);
}

static bool lies_in(const struct buffer *buffer, uintptr_t begin, uintptr_t end)
{
    return buffer->begin >= begin && buffer->end <= end;
}

/* A buffer may be on a GPU, or be unmapped before its wait, and reading it must never fault. So only these are read:
 * the program's own variables and the main thread's stack, which stay mapped, and the heap, whose end can be asked. */
static bool is_on_heap(const struct buffer *buffer)
{
    return heap_begin != 0 && lies_in(buffer, heap_begin, (uintptr_t)sbrk(0));
}

static bool stays_mapped(const struct buffer *buffer)
{
    static struct ct_object program;
    int saved_errno = errno;
    if (program.end == 0)
        ct_objects_at(getauxval(AT_PHDR), &program);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    uintptr_t top = getauxval(AT_RANDOM);
    errno = saved_errno;
    return lies_in(buffer, program.begin, program.end) || (top - frame < DEEPEST_STACK && lies_in(buffer, frame, top));
}

static uint64_t digest_of(const struct buffer *buffer)
{
    const volatile uint8_t *bytes = (const uint8_t *)buffer->begin; /* NOLINT(performance-no-int-to-ptr) */
    uint64_t digest = 0;
    for (size_t i = 0; i < MIN(buffer->end - buffer->begin, BYTES_READ); i++)
        digest = (digest + bytes[i] + 1) * CT_MPI_GOLDEN;
    return digest;
}

static bool has_changed(const struct buffer *buffer)
{
    return buffer->has_digest && (!buffer->is_on_heap || is_on_heap(buffer)) && digest_of(buffer) != buffer->digest;
}

/* Benchmarks receive into one buffer again and again from one line, since they do not care for the data. */
static bool clash(const struct buffer *a, const struct buffer *b)
{
    return (a->is_written || b->is_written) && a->begin < b->end && b->begin < a->end &&
           !(a->site == b->site && a->begin == b->begin);
}

static void tell(enum ct_misuse_kind kind, uint32_t function)
{
    if (function != 0)
        ct_call_detail(CT_DETAIL_MISUSE, (struct ct_words){{kind, function}});
}

static void count_call(void)
{
    if (++calls >= CALLS_FOLLOWED)
        atomic_store_explicit(&ct_mpi_follows_buffers, false, memory_order_relaxed);
}

/* A derived type may have holes, so its buffer is not followed. */
void ct_mpi_buffer_name(const struct ct_function *function, uint64_t site, const void *buffer, int64_t count,
                        ct_mpi_handle type, bool is_written)
{
    struct ct_args elements = ct_mpi_elements(count, type);
    uintptr_t begin = (uintptr_t)buffer;
    uintptr_t end = begin + ct_mpi_bytes(elements);
    named = (struct buffer){.begin = begin, .end = end, .site = site, .is_written = is_written};
    if (elements.type > CT_TYPE_DERIVED && end > begin && begin != ct_mpi.layout.in_place)
        named.function = atomic_load_explicit(&function->key, memory_order_relaxed);
}

void ct_mpi_buffer_hold(uint64_t holder)
{
    struct buffer buffer = named;
    named.function = 0;
    buffer.holder = holder;
    uint32_t other = 0;
    pthread_mutex_lock(&lock);
    if (buffer.function != 0 && holder != 0 && calls < CALLS_FOLLOWED) {
        for (size_t i = 0; i < held_count; i++)
            other = clash(&buffer, &held[i]) ? held[i].function : other;
        buffer.is_on_heap = is_on_heap(&buffer);
        buffer.has_digest = !buffer.is_written && (buffer.is_on_heap || stays_mapped(&buffer));
        buffer.digest = buffer.has_digest ? digest_of(&buffer) : 0;
        if (held_count < MOST_HELD)
            held[held_count++] = buffer;
    }
    count_call();
    pthread_mutex_unlock(&lock);
    tell(CT_MISUSE_SHARED_BUFFER, other);
}

void ct_mpi_buffers_release(const uint64_t *holders, size_t count, bool may_tell)
{
    uint32_t changed = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count && held_count > 0; i++) {
        for (size_t j = held_count; j-- > 0;) {
            if (held[j].holder != holders[i])
                continue;
            changed = may_tell && calls < CALLS_FOLLOWED && has_changed(&held[j]) ? held[j].function : changed;
            held[j] = held[--held_count];
        }
    }
    calls += count / MOST_HELD;
    count_call();
    pthread_mutex_unlock(&lock);
    tell(CT_MISUSE_CHANGED_BUFFER, changed);
}
