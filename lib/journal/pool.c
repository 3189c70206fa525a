#include "lib/journal/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/signal_guard.h"

/* Claims every page now, so that a full tmpfs is an error here and not a SIGBUS in the program later. */
static void *map_shared(int fd, off_t position, size_t size)
{
    int code = posix_fallocate(fd, position, (off_t)size);
    errno = code;
    void *base =
        code == 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, position) : MAP_FAILED;
    /* A forked child must neither write to the spool nor keep its lock alive. */
    if (base != MAP_FAILED)
        madvise(base, size, MADV_DONTFORK);
    return base;
}

bool ct_pool_create(struct ct_pool *pool, const char *name, mode_t mode, uint64_t job_id, struct ct_error *error)
{
    pool->header = &pool->private_header;
    pool->header->first_sample = ct_clock_sample();
    pthread_mutex_init(&pool->growth, NULL);
    /* The name is random, and O_EXCL refuses whatever someone else has put there, links included. */
    int fd = ct_spool_path(name, pool->path) ? open(pool->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;
    if (fd < 0) {
        pool->path[0] = '\0';
        return ct_error_set(error, errno, "cannot create a file in " CT_SPOOL_FOLDER);
    }
    /* The mapping keeps the lock, so the program can close any descriptor it likes. */
    struct ct_spool_header *header = flock(fd, LOCK_EX | LOCK_NB) == 0 ? map_shared(fd, 0, sizeof *header) : MAP_FAILED;
    int code = errno;
    close(fd);
    if (header == MAP_FAILED) {
        ct_pool_unlink(pool);
        return ct_error_set(error, code, "cannot reserve memory in " CT_SPOOL_FOLDER);
    }
    header->job_id = job_id;
    header->first_sample = pool->header->first_sample;
    header->version = CT_JOURNAL_VERSION;
    header->file_mode = mode;
    __atomic_store_n(&header->magic, CT_BLOCK_MAGIC, __ATOMIC_RELEASE);
    pool->header = header;
    return true;
}

void ct_pool_set_stem(struct ct_pool *pool, const char *stem)
{
    snprintf(pool->header->stem, sizeof pool->header->stem, "%s", stem);
    pool->has_stem = true;
}

void ct_pool_pulse(struct ct_pool *pool)
{
    struct ct_spool_header *header = pool->header;
    header->pulses[(header->pulse_count + 1) % 2] = ct_clock_sample();
    header->pulse_count++;
}

static struct ct_chunk *extend_spool(const struct ct_pool *pool, uint32_t first, size_t size)
{
    int fd = open(pool->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return MAP_FAILED;
    struct ct_chunk *chunks = map_shared(fd, (off_t)((1 + first) * sizeof *chunks), size);
    int code = errno;
    close(fd);
    errno = code;
    return chunks;
}

static void publish(struct ct_pool *pool, struct ct_chunk *chunks, uint32_t count)
{
    uint32_t first = pool->count;
    for (uint32_t i = 0; i < count; i++)
        pool->chunks[first + i] = &chunks[i];
    atomic_store_explicit(&pool->count, first + count, memory_order_release);
}

static bool add_shared_chunks(struct ct_pool *pool, uint32_t count)
{
    struct ct_chunk *chunks = extend_spool(pool, pool->count, count * sizeof *chunks);
    if (chunks != MAP_FAILED)
        publish(pool, chunks, count);
    return chunks != MAP_FAILED;
}

static bool add_private_chunks(struct ct_pool *pool, uint32_t count)
{
    struct ct_chunk *chunks =
        mmap(NULL, count * sizeof *chunks, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (chunks == MAP_FAILED)
        return false;
    pool->has_private_chunks = true;
    publish(pool, chunks, count);
    return true;
}

static bool add_chunks(struct ct_pool *pool, uint32_t count, struct ct_error *error)
{
    size_t kibibytes = count * sizeof(struct ct_chunk) >> 10;
    bool has_spool = pool->path[0] != '\0';
    if (has_spool && add_shared_chunks(pool, count))
        return true;
    ct_error_set(error, errno, "cannot reserve %zu KiB in " CT_SPOOL_FOLDER, kibibytes);
    if (!add_private_chunks(pool, count))
        return ct_error_set(error, errno, "cannot reserve %zu KiB of memory", kibibytes);
    return !has_spool;
}

bool ct_pool_grow(struct ct_pool *pool, uint32_t count, struct ct_error *error)
{
    if (count > CT_SPOOL_MAX_CHUNKS)
        count = CT_SPOOL_MAX_CHUNKS;
    struct ct_signal_guard guard = ct_signal_guard_enter();
    pthread_mutex_lock(&pool->growth);
    bool as_promised = count <= pool->count || add_chunks(pool, count - pool->count, error);
    pthread_mutex_unlock(&pool->growth);
    ct_signal_guard_leave(&guard);
    return as_promised;
}

bool ct_pool_grow_sparingly(struct ct_pool *pool, uint32_t count)
{
    struct ct_signal_guard guard = ct_signal_guard_enter();
    pthread_mutex_lock(&pool->growth);
    bool has_grown =
        pool->count + count <= CT_SPOOL_MAX_CHUNKS &&
        ((ct_spool_folder_is_half_free() && add_shared_chunks(pool, count)) || add_private_chunks(pool, count));
    pthread_mutex_unlock(&pool->growth);
    ct_signal_guard_leave(&guard);
    return has_grown;
}

/* Prefers the first chunks, which are likeliest to be in the cache. */
struct ct_chunk *ct_pool_claim(struct ct_pool *pool)
{
    uint32_t count = atomic_load_explicit(&pool->count, memory_order_acquire);
    for (uint32_t i = 0; i < count; i++) {
        _Atomic uint32_t *state = &pool->chunks[i]->header.state;
        uint32_t expected = CT_CHUNK_FREE;
        if (*state == expected && atomic_compare_exchange_strong(state, &expected, CT_CHUNK_CLAIMED))
            return pool->chunks[i];
    }
    return NULL;
}

void ct_pool_unlink(struct ct_pool *pool)
{
    pthread_mutex_lock(&pool->growth);
    if (pool->path[0] != '\0')
        unlink(pool->path);
    pool->path[0] = '\0';
    pthread_mutex_unlock(&pool->growth);
}
