/* For this package's tests: writes small MPI journals, and spells out what the reader makes of them. */
#pragma once

#include "lib/journal/builder.h"
#include "lib/match/match.h"

#define CT_FIXTURE_WORLD 0x77

/* Keys of the functions that ct_fixture_rank defines. */
enum {
    SEND = 128,
    RECV,
    ISEND,
    IRECV,
    WAIT,
    TEST,
    START,
    FREE,
    SEND_INIT,
    RECV_INIT,
    PSEND_INIT,
    PRECV_INIT,
    MPROBE,
    MRECV,
    IMRECV,
    BARRIER,
    BCAST,
    GATHER,
    ALLREDUCE,
    IALLREDUCE,
    ALLREDUCE_INIT,
    DUP,
};

/* cmocka's set-up and tear-down: an empty folder, and the end of whatever was opened in it. */
int ct_fixture_begin(void **state);
int ct_fixture_end(void **state);
#define CT_FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, ct_fixture_begin, ct_fixture_end)

const char *ct_fixture_folder(void);

/* Starts a journal, which the calls below write to. It has MPI's world and the functions above. */
struct ct_builder *ct_fixture_rank(const char *host, int rank, int size);
void ct_fixture_use(struct ct_builder *builder);

struct ct_words ct_fixture_args(int32_t peer, int32_t tag, uint64_t bytes);
void ct_fixture_call(uint64_t begin, uint64_t end, uint32_t key, struct ct_words words);
void ct_fixture_call_with(uint64_t begin, uint64_t end, uint32_t key, struct ct_words words, unsigned detail,
                          struct ct_words detail_words);

/* These take one tick. */
void ct_fixture_post(uint64_t time, uint32_t key, struct ct_words words, uint64_t request);
void ct_fixture_send(uint64_t time, int32_t peer, int32_t tag, uint64_t bytes);

void ct_fixture_receive(uint64_t begin, uint64_t end, int32_t peer, int32_t tag, uint64_t bytes);
void ct_fixture_wait(uint64_t begin, uint64_t end, uint64_t request, int32_t source, int32_t tag, uint64_t bytes);

/* Opens the folder, and closes the trace that was open. */
struct ct_trace *ct_fixture_open(void);

/* A line for each event, match or warning. The text holds until the next of these. */
const char *ct_fixture_events(struct ct_trace *trace, size_t process);
const char *ct_fixture_matches(struct ct_trace *trace);
const char *ct_fixture_warnings(struct ct_trace *trace);

/* The next of a seeded series, below `limit`. */
uint64_t ct_fixture_random(uint64_t *seed, uint64_t limit);
