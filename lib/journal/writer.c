#include "lib/journal/writer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "lib/base/futex.h"
#include "lib/base/large_stack.h"
#include "lib/journal/progress.h"
#include "lib/journal/pump.h"

/* Waking the drain costs more than writing a chunk does, so it is woken for a quarter of the spool at a time. */
#define WAKES_PER_SPOOL 4

#define RESERVE_CHUNKS (((size_t)CT_WRITER_RESERVE_MIB << 20) / sizeof(struct ct_chunk))
#define CHUNKS_PER_GROWTH 16

struct ct_writer {
    struct ct_writer_config config;
    uint32_t spool_chunks;
    _Atomic uint32_t most_streams;
    _Atomic uint32_t released; /* chunks, ever */
    struct ct_pool pool;
    struct ct_pump pump;
    struct ct_chunk sink; /* any number of threads may write to it, since nobody reads it */
};

/* The writer is never freed: threads may record until the process is gone. */
struct ct_writer *ct_writer_open(const struct ct_writer_config *config)
{
    struct ct_error error;
    struct ct_writer *writer = mmap(NULL, sizeof *writer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (writer == MAP_FAILED) {
        ct_error_set(&error, errno, "cannot start the journal");
        config->complain(CT_TROUBLE_NO_JOURNAL, &error);
        return NULL;
    }
    writer->config = *config;
    writer->spool_chunks = (uint32_t)(config->spool_bytes / sizeof(struct ct_chunk));
    bool has_spool = ct_pool_create(&writer->pool, config->name, config->file_mode, config->job_id, &error);
    ct_pump_start(&writer->pump, &writer->config, &writer->pool);
    if (ct_pump_has_ended(&writer->pump))
        return NULL;
    if (!has_spool)
        ct_troubles_tell(&writer->pump.troubles, CT_TROUBLE_NO_SPOOL, &error);
    return writer;
}

void ct_writer_stay(struct ct_writer *writer)
{
    ct_pump_stay(&writer->pump);
}

void ct_writer_stay_among_threads(struct ct_writer *writer)
{
    ct_pump_stay_among_threads(&writer->pump);
}

void ct_writer_name_gpu(struct ct_writer *writer, const char *pci_address)
{
    struct ct_spool_header *header = writer->pool.header;
    pthread_mutex_lock(&writer->pool.growth);
    if (header->gpu_count < CT_SPOOL_MAX_GPUS) {
        snprintf(header->gpus[header->gpu_count], CT_PCI_ADDRESS_SIZE, "%s", pci_address);
        header->gpu_count++;
    }
    pthread_mutex_unlock(&writer->pool.growth);
}

bool ct_writer_take_sample_request(struct ct_writer *writer)
{
    writer->pool.header->takes_samples = true;
    return atomic_exchange(&writer->pool.header->is_asked_for_sample, false);
}

static void grow_for_streams(void *argument)
{
    struct ct_writer *writer = argument;
    struct ct_error error;
    if (!ct_pool_grow(&writer->pool, writer->spool_chunks + writer->most_streams, &error))
        ct_troubles_tell(&writer->pump.troubles, CT_TROUBLE_NO_SPOOL, &error);
}

bool ct_writer_reserve(struct ct_writer *writer, uint32_t stream_count)
{
    if (stream_count > writer->most_streams) {
        writer->most_streams = stream_count;
        ct_large_stack_call(grow_for_streams, writer);
    }
    return writer->pool.count > stream_count;
}

static bool reserve_is_used_up(const struct ct_writer *writer)
{
    return writer->pool.count >= writer->spool_chunks + writer->most_streams + RESERVE_CHUNKS;
}

static void count_dropped(struct ct_writer *writer, const struct ct_chunk *chunk)
{
    /* It is too large for the program's stack. */
    struct ct_decoder *decoder =
        mmap(NULL, sizeof *decoder, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    writer->pool.header->dropped +=
        decoder != MAP_FAILED ? ct_drain_count_unwritten(decoder, chunk, chunk->header.used) : 1;
    if (decoder != MAP_FAILED)
        munmap(decoder, sizeof *decoder);
}

/* Gives up the records in the stream's chunk, which the caller then holds as claimed. That is possible only while the
 * drain has not seen the chunk, as holds for all that were begun since it got stuck. Definitions are never given up. */
static bool drop_chunk(struct ct_writer *writer, struct ct_stream *stream)
{
    struct ct_chunk *chunk = stream->chunk;
    if (chunk == NULL || chunk == &writer->sink || stream->id == CT_STREAM_DEFINITIONS ||
        !atomic_compare_exchange_strong(&chunk->header.state, &(uint32_t){CT_CHUNK_OPEN}, CT_CHUNK_CLAIMED))
        return false;
    count_dropped(writer, chunk);
    stream->chunk = NULL;
    return true;
}

static void hand_over(struct ct_writer *writer, struct ct_stream *stream)
{
    if (stream->chunk == NULL)
        return;
    atomic_store_explicit(&stream->chunk->header.state, CT_CHUNK_FULL, memory_order_release);
    stream->chunk = NULL;
    if (++writer->released % (writer->spool_chunks / WAKES_PER_SPOOL) == 0)
        ct_pump_wake(&writer->pump);
}

/* Threads may come and go without end while the drain is stuck, and each would leave a chunk behind. */
void ct_writer_release(struct ct_writer *writer, struct ct_stream *stream)
{
    struct ct_chunk *chunk = stream->chunk;
    if (reserve_is_used_up(writer) && ct_progress_blocked_ns() >= CT_PUMP_STUCK_NS && drop_chunk(writer, stream))
        atomic_store_explicit(&chunk->header.state, CT_CHUNK_FREE, memory_order_release);
    hand_over(writer, stream);
}

static struct ct_chunk *grow_and_claim(struct ct_writer *writer, uint32_t count)
{
    struct ct_chunk *chunk = NULL;
    while (chunk == NULL && ct_pool_grow_sparingly(&writer->pool, count))
        chunk = ct_pool_claim(&writer->pool);
    return chunk;
}

/* The stream takes its own chunk again, so the newest records are always in the spool. If it cannot, it gets one more.
 */
static struct ct_chunk *claim_by_dropping(struct ct_writer *writer, struct ct_stream *stream)
{
    struct ct_chunk *own = stream->chunk;
    if (drop_chunk(writer, stream))
        return own;
    struct ct_chunk *chunk = grow_and_claim(writer, 1);
    if (chunk != NULL)
        return chunk;
    writer->pool.header->dropped++; /* at least */
    return &writer->sink;
}

static struct ct_chunk *claim_slowly(struct ct_writer *writer, struct ct_stream *stream)
{
    struct ct_pump *pump = &writer->pump;
    for (uint32_t passes = pump->passes; !ct_pump_has_ended(pump); passes = pump->passes) {
        struct ct_chunk *chunk = ct_pool_claim(&writer->pool);
        uint64_t blocked_ns = chunk == NULL ? ct_pump_await(pump, passes) : 0;
        if (blocked_ns >= CT_PUMP_SLOW_NS) {
            ct_pump_note_blocked(pump, blocked_ns);
            chunk = reserve_is_used_up(writer) ? NULL : grow_and_claim(writer, CHUNKS_PER_GROWTH);
            if (chunk == NULL && blocked_ns >= CT_PUMP_STUCK_NS)
                chunk = claim_by_dropping(writer, stream);
            if (chunk == NULL)
                ct_futex_wait(&pump->passes, passes, CT_PUMP_GLANCE_NS);
        }
        if (chunk != NULL)
            return chunk;
    }
    return &writer->sink;
}

static void begin_chunk(struct ct_chunk *chunk, struct ct_stream *stream, struct ct_encoder *encoder)
{
    struct ct_chunk_header *header = &chunk->header;
    header->stream = stream->id;
    header->sequence = stream->sequence++;
    header->written = 0;
    header->used = 0;
    header->poll_count = 0;
    atomic_store_explicit(&header->state, CT_CHUNK_OPEN, memory_order_release);
    stream->chunk = chunk;
    ct_encoder_begin(encoder, chunk->bytes, &header->used);
}

bool ct_writer_renew(struct ct_writer *writer, struct ct_stream *stream, struct ct_encoder *encoder)
{
    struct ct_chunk *chunk = ct_pool_claim(&writer->pool);
    bool waited = chunk == NULL;
    if (waited) {
        writer->pump.waiting++;
        chunk = claim_slowly(writer, stream);
        writer->pump.waiting--;
    }
    hand_over(writer, stream);
    begin_chunk(chunk, stream, encoder);
    return waited;
}

void ct_writer_divert(struct ct_writer *writer, struct ct_stream *stream, struct ct_encoder *encoder)
{
    begin_chunk(&writer->sink, stream, encoder);
}

void ct_writer_sync(struct ct_writer *writer)
{
    ct_pump_sync(&writer->pump);
}

bool ct_writer_close(struct ct_writer *writer)
{
    return ct_pump_close(&writer->pump);
}
