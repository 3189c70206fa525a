/* Small MPI journals for tests, and their events as text. */
#include "lib/trace/fixture.h"

#include <err.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static char folder[PATH_MAX];
static struct ct_builder *current;
static struct ct_trace *opened;
static char *text;
static size_t text_length;

int ct_fixture_begin(void **state)
{
    (void)state;
    const char *parent = getenv("TEST_TMPDIR");
    snprintf(folder, sizeof(folder), "%s/trace-XXXXXX", parent != NULL ? parent : "/tmp");
    return mkdtemp(folder) == NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int ct_fixture_end(void **state)
{
    (void)state;
    ct_trace_close(opened);
    opened = NULL;
    free(text);
    text = NULL;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *ct_fixture_folder(void)
{
    return folder;
}

struct ct_builder *ct_fixture_rank(const char *host, int rank, int size)
{
    static const struct {
        const char *name;
        enum ct_op op;
        uint32_t flags;
    } functions[] = {
        {"Send", CT_OP_SEND, 0},
        {"Recv", CT_OP_RECV, 0},
        {"Isend", CT_OP_SEND, CT_FLAG_NONBLOCKING},
        {"Irecv", CT_OP_RECV, CT_FLAG_NONBLOCKING},
        {"Wait", CT_OP_WAIT, 0},
        {"Test", CT_OP_TEST, 0},
        {"Start", CT_OP_START, 0},
        {"Free", CT_OP_REQUEST_FREE, 0},
        {"Send_init", CT_OP_SEND, CT_FLAG_PERSISTENT},
        {"Recv_init", CT_OP_RECV, CT_FLAG_PERSISTENT},
        {"Psend_init", CT_OP_SEND, CT_FLAG_PERSISTENT | CT_FLAG_PARTITIONED},
        {"Precv_init", CT_OP_RECV, CT_FLAG_PERSISTENT | CT_FLAG_PARTITIONED},
        {"Mprobe", CT_OP_MATCH, 0},
        {"Mrecv", CT_OP_RECV_MATCHED, 0},
        {"Imrecv", CT_OP_RECV_MATCHED, CT_FLAG_NONBLOCKING},
        {"Barrier", CT_OP_BARRIER, 0},
        {"Bcast", CT_OP_BROADCAST, 0},
        {"Gather", CT_OP_GATHER, 0},
        {"Allreduce", CT_OP_ALL_REDUCE, 0},
        {"Iallreduce", CT_OP_ALL_REDUCE, CT_FLAG_NONBLOCKING},
        {"Allreduce_init", CT_OP_ALL_REDUCE, CT_FLAG_PERSISTENT},
        {"Dup", CT_OP_CREATE, CT_FLAG_COLLECTIVE},
    };
    _Static_assert(CT_LENGTH(functions) == DUP - SEND + 1, "a row per key");
    current = ct_builder_open(folder, host, rank, size);
    for (size_t i = 0; i < CT_LENGTH(functions); i++)
        ct_builder_function(current, functions[i].name, CT_LIBRARY_MPI, functions[i].op, functions[i].flags);
    ct_builder_world(current, CT_LIBRARY_MPI, CT_FIXTURE_WORLD, "world");
    return current;
}

void ct_fixture_use(struct ct_builder *builder)
{
    current = builder;
}

struct ct_words ct_fixture_args(int32_t peer, int32_t tag, uint64_t bytes)
{
    return ct_args_pack((struct ct_args){CT_FIXTURE_WORLD, bytes, peer, tag, .element_size = 1, .extra = bytes});
}

void ct_fixture_call(uint64_t begin, uint64_t end, uint32_t key, struct ct_words words)
{
    ct_builder_enter(current, begin, key, words);
    ct_builder_leave(current, end);
}

void ct_fixture_call_with(uint64_t begin, uint64_t end, uint32_t key, struct ct_words words, unsigned detail,
                          struct ct_words detail_words)
{
    ct_builder_enter(current, begin, key, words);
    ct_builder_detail(current, detail, detail_words);
    ct_builder_leave(current, end);
}

void ct_fixture_post(uint64_t time, uint32_t key, struct ct_words words, uint64_t request)
{
    ct_fixture_call_with(time, time + 1, key, words, CT_DETAIL_REQUEST, (struct ct_words){{request}});
}

void ct_fixture_send(uint64_t time, int32_t peer, int32_t tag, uint64_t bytes)
{
    ct_fixture_call(time, time + 1, SEND, ct_fixture_args(peer, tag, bytes));
}

static struct ct_words status_of(int32_t source, int32_t tag, uint64_t bytes)
{
    return (struct ct_words){{bytes, ct_word_pair((uint32_t)source, (uint32_t)tag)}};
}

void ct_fixture_receive(uint64_t begin, uint64_t end, int32_t peer, int32_t tag, uint64_t bytes)
{
    ct_fixture_call_with(begin, end, RECV, ct_fixture_args(peer, tag, 1000), CT_DETAIL_STATUS,
                         status_of(peer, tag, bytes));
}

void ct_fixture_wait(uint64_t begin, uint64_t end, uint64_t request, int32_t source, int32_t tag, uint64_t bytes)
{
    ct_fixture_call_with(begin, end, WAIT, (struct ct_words){{request}}, CT_DETAIL_COMPLETE,
                         status_of(source, tag, bytes));
}

struct ct_trace *ct_fixture_open(void)
{
    struct ct_error error;
    ct_trace_close(opened);
    if (!ct_trace_open(&(const char *){folder}, 1, NULL, &opened, &error))
        errx(1, "%s", error.message);
    return opened;
}

static FILE *begin_text(void)
{
    free(text);
    FILE *out = open_memstream(&text, &text_length);
    if (out == NULL)
        err(1, "cannot hold text");
    return out;
}

static const char *end_text(FILE *out)
{
    fclose(out);
    return text;
}

static void spell_operation(FILE *out, const struct ct_operation *operation)
{
    static const char *const phases[] = {"", "post ", "complete ", "cancel ", "release ", "await ", "enqueue "};
    fprintf(out, " [%s%s", phases[operation->phase], ct_op_label(operation->op));
    if (operation->flags & CT_FLAG_COLLECTIVE)
        fprintf(out, " #%" PRIu64, operation->sequence);
    else
        fprintf(out, " %d/%d", operation->peer, operation->tag);
    fprintf(out, " %" PRIu64 "B]", operation->bytes);
}

const char *ct_fixture_events(struct ct_trace *trace, size_t process)
{
    static const char *const kinds[] = {"", "+", "-", "!", "gpu ", "tracer "};
    FILE *out = begin_text();
    struct ct_resolver *resolver = ct_resolver_open(trace, &ct_trace_info(trace)->processes[process]);
    for (const struct ct_event *event; (event = ct_resolver_next(resolver)) != NULL;) {
        fprintf(out, "%u: %" PRId64 "-%" PRId64 " %s%s", event->location->index, event->begin, event->end,
                kinds[event->kind], event->region->name);
        for (uint32_t i = 0; i < event->operation_count; i++)
            spell_operation(out, &event->operations[i]);
        if (event->range != NULL)
            fprintf(out, " in %s", event->range->name);
        fprintf(out, "%s%s%s\n", event->flags & CT_EVENT_CUT_SHORT ? " cut" : "",
                event->flags & CT_EVENT_FAILED ? " failed" : "",
                event->flags & CT_EVENT_STILL_POLLING ? " polling" : "");
    }
    ct_resolver_close(resolver);
    return end_text(out);
}

/* rank@begin-end */
static void spell_endpoint(FILE *out, const struct ct_endpoint *endpoint)
{
    if (endpoint == NULL || endpoint->location == NULL) {
        fputs("none", out);
        return;
    }
    fprintf(out, "%d@%" PRId64, endpoint->location->process->rank, endpoint->begin);
    if (endpoint->ended)
        fprintf(out, "-%" PRId64, endpoint->end);
    fputs(endpoint->operation.is_doubtful ? "?" : "", out);
}

static void spell_message(void *out, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    spell_endpoint(out, send);
    fputs(" > ", out);
    spell_endpoint(out, receive);
    fputs("\n", out);
}

static void spell_collective(void *out, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    fprintf(out, "%s:", comm->name);
    for (uint32_t i = 0; i < comm->size; i++) {
        fputs(" ", out);
        spell_endpoint(out, members[i]);
    }
    fputs("\n", out);
}

const char *ct_fixture_matches(struct ct_trace *trace)
{
    FILE *out = begin_text();
    ct_trace_match(trace, &(struct ct_match_options){0},
                   &(struct ct_match_handlers){out, .message = spell_message, .collective = spell_collective});
    return end_text(out);
}

const char *ct_fixture_warnings(struct ct_trace *trace)
{
    FILE *out = begin_text();
    size_t count;
    const struct ct_warning *warnings = ct_trace_warnings(trace, &count);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < warnings[i].rank_count; j++)
            fprintf(out, "%d ", warnings[i].ranks[j]);
        fprintf(out, "%s\n", warnings[i].message);
    }
    return end_text(out);
}

uint64_t ct_fixture_random(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 24) % limit;
}
