#include "lib/journal/writer.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "lib/journal/drain.h"

/* Twice a second, so that a record is in the file within a second even if a pass is slow. */
#define PASS_PERIOD_NS 500000000U

/* Fine enough to tell the rank that died from those that its launcher killed a moment later. */
#define PULSE_PERIOD_NS 100000000U

/* Waking the drain costs more than writing a chunk does, so it is woken for a quarter of the spool at a time. */
#define WAKES_PER_SPOOL 4

enum phase {
    STARTING,
    RUNNING,
    CLOSING,
    CLOSED
};

/* Threads wait on futexes and hold no lock, so exit() from a signal handler cannot deadlock here. */
struct ct_writer {
    struct ct_writer_config config;
    uint32_t spool_chunks;
    struct ct_error *start_error;
    _Atomic uint32_t phase;
    _Atomic uint32_t released; /* chunks, ever */
    _Atomic uint32_t requests; /* the drain waits on it */
    _Atomic uint32_t passes;   /* everyone else waits on it */
    _Atomic uint32_t syncs_asked, syncs_done;
    _Atomic uint32_t troubles; /* a bit per kind that has been reported */
    struct ct_pool pool;
    struct ct_drain drain;
};

static void wait_while(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns)
{
    struct timespec timeout = {(time_t)(timeout_ns / 1000000000U), (long)(timeout_ns % 1000000000U)};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &timeout);
}

static void advance(_Atomic uint32_t *word)
{
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void complain(struct ct_writer *writer, enum ct_writer_trouble trouble, const struct ct_error *error)
{
    if ((atomic_fetch_or(&writer->troubles, 1U << trouble) & 1U << trouble) == 0)
        writer->config.complain(trouble, error);
}

static void check_output(struct ct_writer *writer)
{
    if (writer->drain.loss.code == 0)
        return;
    struct ct_error error;
    ct_error_set(&error, (int)writer->drain.loss.code, "cannot write %s", writer->drain.output.path);
    complain(writer, CT_TROUBLE_OUTPUT, &error);
}

static void pass(struct ct_writer *writer, bool everything)
{
    uint32_t syncs = writer->syncs_asked;
    ct_drain_pass(&writer->drain, everything || syncs != writer->syncs_done);
    check_output(writer);
    writer->syncs_done = syncs;
    advance(&writer->passes);
}

static void drain_until_closing(struct ct_writer *writer)
{
    uint64_t due = ct_clock_monotonic_ns() + PASS_PERIOD_NS;
    for (uint32_t requests = writer->requests; writer->phase == RUNNING; requests = writer->requests) {
        uint64_t now = ct_clock_monotonic_ns();
        bool is_due = now >= due;
        ct_pool_pulse(&writer->pool);
        pass(writer, is_due);
        if (is_due)
            due = now + PASS_PERIOD_NS;
        /* A program may end by ending all its threads, and this one must not keep it alive. */
        if (is_due && ct_thread_is_last()) {
            if (writer->config.before_last_thread_ends != NULL)
                writer->config.before_last_thread_ends();
            return;
        }
        wait_while(&writer->requests, requests, due - now < PULSE_PERIOD_NS ? due - now : PULSE_PERIOD_NS);
    }
}

/* All file output happens here, where a signal for a file size limit cannot reach the program. */
static void *drain_main(void *argument)
{
    struct ct_writer *writer = argument;
    const struct ct_writer_config *config = &writer->config;
    if (ct_drain_open(&writer->drain, &writer->pool, config, writer->start_error)) {
        struct ct_error error;
        if (!ct_pool_create(&writer->pool, config->stem, config->file_mode, &error))
            complain(writer, CT_TROUBLE_NO_SPOOL, &error);
        ct_writer_reserve(writer, 0);
        pass(writer, true); /* a second clock sample, so that even a run killed at once has a rate */
        writer->phase = RUNNING;
        advance(&writer->passes);

        ct_spool_sweep();
        drain_until_closing(writer);
        pass(writer, true);
        ct_drain_close(&writer->drain);
        check_output(writer);
        ct_pool_unlink(&writer->pool);
    }
    writer->phase = CLOSED;
    advance(&writer->passes);
    return NULL;
}

static void wait_for_next_phase(struct ct_writer *writer, enum phase phase)
{
    for (uint32_t passes = writer->passes; writer->phase == phase; passes = writer->passes)
        wait_while(&writer->passes, passes, PASS_PERIOD_NS);
}

/* The writer is never freed: threads may record until the process is gone. */
bool ct_writer_open(const struct ct_writer_config *config, struct ct_writer **writer, struct ct_error *error)
{
    struct ct_writer *opened = mmap(NULL, sizeof *opened, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (opened == MAP_FAILED)
        return ct_error_set(error, errno, "cannot start the journal");
    opened->config = *config;
    opened->spool_chunks = (uint32_t)(config->spool_bytes / sizeof(struct ct_chunk));
    opened->start_error = error;
    if (!ct_thread_start("commtrace-drain", drain_main, opened, error))
        return false;
    wait_for_next_phase(opened, STARTING);
    *writer = opened;
    return opened->phase == RUNNING;
}

bool ct_writer_reserve(struct ct_writer *writer, uint32_t stream_count)
{
    struct ct_error error;
    if (!ct_pool_grow(&writer->pool, writer->spool_chunks + stream_count, &error))
        complain(writer, CT_TROUBLE_NO_SPOOL, &error);
    return writer->pool.count > stream_count;
}

void ct_writer_release(struct ct_writer *writer, struct ct_stream *stream)
{
    if (stream->chunk == NULL)
        return;
    atomic_store_explicit(&stream->chunk->header.state, CT_CHUNK_FULL, memory_order_release);
    stream->chunk = NULL;
    if (++writer->released % (writer->spool_chunks / WAKES_PER_SPOOL) == 0)
        advance(&writer->requests);
}

static void discard_full_chunks(struct ct_writer *writer)
{
    for (uint32_t i = 0; i < writer->pool.count; i++) {
        uint32_t full = CT_CHUNK_FULL;
        atomic_compare_exchange_strong(&writer->pool.chunks[i]->header.state, &full, CT_CHUNK_FREE);
    }
}

static struct ct_chunk *wait_for_chunk(struct ct_writer *writer)
{
    for (;;) {
        uint32_t passes = writer->passes;
        if (writer->phase == CLOSED)
            discard_full_chunks(writer);
        struct ct_chunk *chunk = ct_pool_claim(&writer->pool);
        if (chunk != NULL)
            return chunk;
        advance(&writer->requests);
        wait_while(&writer->passes, passes, PASS_PERIOD_NS);
    }
}

bool ct_writer_renew(struct ct_writer *writer, struct ct_stream *stream, struct ct_encoder *encoder)
{
    ct_writer_release(writer, stream);
    struct ct_chunk *chunk = ct_pool_claim(&writer->pool);
    bool waited = chunk == NULL;
    if (waited)
        chunk = wait_for_chunk(writer);

    struct ct_chunk_header *header = &chunk->header;
    header->stream = stream->id;
    header->sequence = stream->sequence++;
    header->written = 0;
    header->used = 0;
    header->poll_count = 0;
    atomic_store_explicit(&header->state, CT_CHUNK_OPEN, memory_order_release);
    stream->chunk = chunk;
    ct_encoder_begin(encoder, chunk->bytes, &header->used);
    return waited;
}

void ct_writer_sync(struct ct_writer *writer)
{
    uint32_t ticket = ++writer->syncs_asked;
    advance(&writer->requests);
    for (uint32_t passes = writer->passes; writer->syncs_done < ticket && writer->phase != CLOSED;
         passes = writer->passes)
        wait_while(&writer->passes, passes, PASS_PERIOD_NS);
}

void ct_writer_close(struct ct_writer *writer)
{
    uint32_t running = RUNNING;
    atomic_compare_exchange_strong(&writer->phase, &running, CLOSING);
    advance(&writer->requests);
    wait_for_next_phase(writer, CLOSING);
}

void ct_writer_abandon(struct ct_writer *writer)
{
    ct_drain_abandon(&writer->drain);
}
