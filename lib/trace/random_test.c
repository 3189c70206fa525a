/* Seeded random programs on a model of MPI, and seeded random nonsense. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "lib/trace/fixture.h"

#define RANKS 3
#define STEPS 3000
#define SHARED_HANDLE 1000
#define WORDS(...) ((struct ct_words){{__VA_ARGS__}})

/* A send or receive. Its number is recorded as its stream, so that the matcher's pairs can be checked. */
struct request {
    int rank, peer, tag;
    bool sends, is_open, is_cancelled;
    uint64_t handle;
    struct request *partner;
};

struct model {
    uint64_t seed, time;
    struct ct_builder *builders[RANKS];
    struct request requests[STEPS];
    size_t count, pairs, pairs_found;
    bool handle_is_used[RANKS][STEPS];
};

static int pick(struct model *model, int limit)
{
    return (int)ct_fixture_random(&model->seed, (uint64_t)limit);
}

static bool accepts(const struct request *receive, const struct request *send)
{
    return send->sends && !receive->sends && send->peer == receive->rank &&
           (receive->peer == CT_PEER_ANY || receive->peer == send->rank) &&
           (receive->tag == CT_TAG_ANY || receive->tag == send->tag);
}

/* As MPI does: with the oldest that is free. */
static void find_partner(struct model *model, struct request *request)
{
    for (struct request *other = model->requests; other < request; other++)
        if (other->partner == NULL && !other->is_cancelled && (accepts(request, other) || accepts(other, request))) {
            request->partner = other;
            other->partner = request;
            model->pairs++;
            return;
        }
}

static void switch_to(struct model *model, int rank)
{
    ct_fixture_use(model->builders[rank]);
    ct_builder_thread(model->builders[rank], (unsigned)pick(model, rank + 1));
    model->time += 10;
}

static struct ct_words status_of(const struct request *request)
{
    const struct request *send = request->partner != NULL ? request->partner : request;
    return WORDS(8, ct_word_pair((uint32_t)send->rank, (uint32_t)send->tag), ct_word_pair(0, request->is_cancelled));
}

static void begin_request(struct model *model)
{
    struct request *request = &model->requests[model->count];
    *request = (struct request){pick(model, RANKS), pick(model, RANKS), pick(model, 3), .sends = pick(model, 2)};
    request->peer = !request->sends && pick(model, 3) == 0 ? CT_PEER_ANY : request->peer;
    request->tag = !request->sends && pick(model, 3) == 0 ? CT_TAG_ANY : request->tag;
    find_partner(model, request);
    switch_to(model, request->rank);
    struct ct_words words = ct_args_pack((struct ct_args){CT_FIXTURE_WORLD, 8, request->peer, request->tag,
                                                          .element_size = 1, .stream = model->count++});
    if ((request->sends || request->partner != NULL) && pick(model, 3) == 0) {
        ct_fixture_call_with(model->time, model->time + 1, request->sends ? SEND : RECV, words, CT_DETAIL_STATUS,
                             status_of(request));
        return;
    }
    for (request->handle = 1; model->handle_is_used[request->rank][request->handle];)
        request->handle++;
    if (request->sends && pick(model, 2))
        request->handle = SHARED_HANDLE;
    model->handle_is_used[request->rank][request->handle] = true;
    request->is_open = true;
    ct_fixture_post(model->time, request->sends ? ISEND : IRECV, words, request->handle);
}

static void end_request(struct model *model, struct request *request)
{
    if (!request->is_open)
        return;
    request->is_open = false;
    request->is_cancelled = !request->sends && request->partner == NULL;
    model->handle_is_used[request->rank][request->handle] = false;
    switch_to(model, request->rank);
    ct_fixture_call_with(model->time, model->time + 1, pick(model, 2) ? WAIT : TEST, WORDS(request->handle),
                         CT_DETAIL_COMPLETE, status_of(request));
}

static void check_pair(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct model *model = context;
    assert_non_null(send);
    assert_true(send->ended);
    assert_ptr_equal(model->requests[send->operation.stream].partner,
                     receive != NULL ? &model->requests[receive->operation.stream] : NULL);
    model->pairs_found += receive != NULL;
}

static void random_programs_pair_as_mpi_paired_them(void **state)
{
    (void)state;
    static struct model model;
    for (uint64_t seed = 1; seed <= 30; seed++) {
        memset(&model, 0, sizeof(model));
        model.seed = seed;
        for (int rank = 0; rank < RANKS; rank++)
            model.builders[rank] = ct_fixture_rank("a", rank, RANKS);
        begin_request(&model);
        for (int step = 1; step < STEPS; step++) {
            int reach = (int)(model.count < 2 * seed ? model.count : 2 * seed);
            if (pick(&model, 3) == 0)
                begin_request(&model);
            else
                end_request(&model, &model.requests[model.count - 1 - (size_t)pick(&model, reach)]);
        }
        for (size_t i = 0; i < model.count; i++)
            end_request(&model, &model.requests[i]);
        for (int rank = 0; rank < RANKS; rank++)
            ct_builder_close(model.builders[rank], model.time + 10, true);

        struct ct_trace *trace = ct_fixture_open();
        ct_trace_match(trace, &(struct ct_match_options){0},
                       &(struct ct_match_handlers){.context = &model, .message = check_pair});
        assert_true(model.pairs > 100);
        assert_int_equal(model.pairs_found, model.pairs);
        assert_string_equal(ct_fixture_warnings(trace), "");
    }
}

/* Mostly small numbers, so that the nonsense refers to itself. */
static uint64_t odd_word(uint64_t *seed)
{
    const uint64_t odd[] = {UINT64_MAX, INT64_MAX,        UINT32_MAX,         UINT32_MAX - 1,
                            1U << 21,   CT_FIXTURE_WORLD, ct_word_pair(1, 1), SEND};
    uint64_t choice = ct_fixture_random(seed, 32);
    return choice < CT_LENGTH(odd) ? odd[choice] : choice % 4;
}

static void write_nonsense(struct ct_builder *builder, uint64_t *seed, uint64_t time)
{
    uint64_t words[12];
    for (size_t i = 0; i < CT_LENGTH(words); i++)
        words[i] = odd_word(seed);
    struct ct_words packed;
    memcpy(packed.at, words, sizeof(packed.at));
    uint64_t choice = ct_fixture_random(seed, 100);
    if (choice < 30) {
        packed.at[0] = choice < 20 ? CT_FIXTURE_WORLD : packed.at[0];
        ct_builder_enter(builder, time, SEND + (uint32_t)ct_fixture_random(seed, DUP - SEND + 9), packed);
    } else if (choice < 55) {
        packed.at[6] = ct_fixture_random(seed, 96);
        ct_builder_detail(builder, 1 + (unsigned)ct_fixture_random(seed, choice < 50 ? 5 : 10), packed);
    } else if (choice < 80) {
        ct_builder_leave(builder, time);
    } else if (choice < 94) {
        unsigned kind = (unsigned)(choice < 90 ? ct_fixture_random(seed, 8) : 64 + ct_fixture_random(seed, 22));
        ct_builder_note(builder, time, kind, words, CT_LENGTH(words), "\xff");
    } else if (choice < 96) {
        ct_builder_thread(builder, (unsigned)ct_fixture_random(seed, 3));
    } else {
        unsigned kind = (unsigned)(choice < 99 ? 2 + ct_fixture_random(seed, 14) : 64 + ct_fixture_random(seed, 4));
        if (kind == CT_DEFINE_GPU_STREAM)
            words[3] = words[0];
        ct_builder_define(builder, time, kind, words, 4 + ct_fixture_random(seed, CT_LENGTH(words) - 4), "x");
    }
}

struct timeline {
    int64_t now[RANKS][256];
    int depth[RANKS][256];
};

static bool check_event(void *context, const struct ct_event *event)
{
    struct timeline *timeline = context;
    uint32_t process = event->location->process->index, location = event->location->index;
    assert_true(location < CT_LENGTH(timeline->now[0]) && event->region != NULL && event->begin <= event->end);
    int64_t *now = &timeline->now[process][location];
    if ((event->kind == CT_EVENT_RANGE_END ? event->end : event->begin) < *now)
        fail_msg("%s goes back in time on %s", event->region->name, event->location->name);
    *now = event->end;
    timeline->depth[process][location] += (event->kind == CT_EVENT_RANGE_BEGIN) - (event->kind == CT_EVENT_RANGE_END);
    assert_true(timeline->depth[process][location] >= 0);
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        if (operation->comm != NULL) {
            assert_ptr_equal(operation->comm->members[operation->self].process, event->location->process);
            assert_true(operation->peer >= CT_PEER_ANY && operation->peer < (int32_t)operation->comm->size);
        }
    }
    return true;
}

static void assert_same_operation(const struct ct_operation *left, const struct ct_operation *right)
{
    assert_true(left->op == right->op && left->phase == right->phase && left->id == right->id &&
                left->bytes == right->bytes && left->peer == right->peer &&
                (left->blas == NULL) == (right->blas == NULL));
    assert_true(left->blas == NULL || right->blas == NULL || left->blas->flops == right->blas->flops);
}

static void assert_room_has_the_same_events(struct ct_trace *trace, const struct ct_process *process, uint64_t *seed)
{
    static struct ct_event_room room;
    struct ct_resolver *singly = ct_resolver_open(trace, process), *at_once = ct_resolver_open(trace, process);
    for (size_t count;
         (count = ct_resolver_read(at_once, &room, 1 + ct_fixture_random(seed, 2 * CT_ROOM_EVENTS))) > 0;) {
        for (const struct ct_event *event = room.events; event != room.events + count; event++) {
            const struct ct_event *alone = ct_resolver_next(singly);
            assert_non_null(alone);
            assert_true(event->kind == alone->kind && event->flags == alone->flags && event->region == alone->region &&
                        event->begin == alone->begin && event->end == alone->end && event->id == alone->id &&
                        event->cause.location == alone->cause.location && event->bytes == alone->bytes);
            assert_int_equal(event->operation_count, alone->operation_count);
            for (uint32_t i = 0; i < event->operation_count; i++)
                assert_same_operation(&event->operations[i], &alone->operations[i]);
            assert_int_equal(event->misuse_count, alone->misuse_count);
            for (uint32_t i = 0; i < event->misuse_count; i++)
                assert_int_equal(event->misuses[i].kind, alone->misuses[i].kind);
        }
        if (ct_fixture_random(seed, 2) == 0)
            at_once = ct_resolver_wake(ct_resolver_park(at_once));
    }
    assert_null(ct_resolver_next(singly));
    ct_resolver_close(singly);
    ct_resolver_close(at_once);
}

static void nonsense_still_gives_an_orderly_timeline(void **state)
{
    (void)state;
    const char *rounds = getenv("CT_TEST_ROUNDS");
    for (uint64_t round = 1; round <= (rounds != NULL ? strtoull(rounds, NULL, 10) : 200); round++) {
        uint64_t seed = round;
        for (int rank = 0; rank < RANKS; rank++) {
            struct ct_builder *builder = ct_fixture_rank((const char *[]){"a", "b", "c"}[rank], rank, RANKS);
            for (int i = 0; i < 7; i++)
                ct_builder_function(builder, "odd", (enum ct_library)ct_fixture_random(&seed, 4),
                                    (enum ct_op)ct_fixture_random(&seed, 96),
                                    (uint32_t)ct_fixture_random(&seed, 1 << 26));
            uint64_t time = 0;
            for (int i = 0; i < 1000; i++)
                write_nonsense(builder, &seed, time += ct_fixture_random(&seed, 1ULL << round % 40));
            ct_builder_close(builder, time, round % 2);
        }
        struct ct_trace *trace = ct_fixture_open();
        struct timeline timeline = {0};
        ct_trace_match(trace, &(struct ct_match_options){0},
                       &(struct ct_match_handlers){.context = &timeline, .event = check_event});
        assert_memory_equal(timeline.depth, (struct timeline){0}.depth, sizeof(timeline.depth));
        assert_room_has_the_same_events(trace, ct_trace_info(trace)->processes, &seed);
        ct_fixture_matches(trace);
        assert_string_not_equal(ct_fixture_warnings(trace), "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CT_FIXTURE_TEST(random_programs_pair_as_mpi_paired_them),
        CT_FIXTURE_TEST(nonsense_still_gives_an_orderly_timeline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
