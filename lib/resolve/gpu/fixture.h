/* For the tests of this package: writes the journal of rank 0 of 4, and reads its GPU events back. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "lib/journal/builder.h"
#include "lib/model/event.h"

#include <cmocka.h>

#define SECOND 1000000000ULL

enum {
    COMM = 0x1000,
    OTHER_COMM = 0x2000,
    STREAM = 0xa000,
    OTHER_STREAM = 0xb000,
};

/* Keys of the functions that the journal defines. */
struct functions {
    uint32_t all_reduce, send, recv, group_start, group_end, gemm, put;
};

struct fixture {
    struct ct_builder *builder;
    struct functions functions;
    uint64_t now; /* advances by 1 microsecond with each record */
    char folder[256];
    struct ct_trace *trace;
    struct ct_event *events; /* an stb_ds array, with copies of the operations */
};

/* For cmocka_unit_test_setup_teardown. CUPTI streams 0 and 1 and kernel 0 are defined. */
int fixture_open(void **state);
int fixture_close(void **state);

void fixture_define(struct fixture *fixture, unsigned kind, struct ct_words words);
void fixture_note(struct fixture *fixture, unsigned kind, struct ct_words words);
void fixture_enter(struct fixture *fixture, uint32_t key, struct ct_args args);
void fixture_leave(struct fixture *fixture);
void fixture_call(struct fixture *fixture, uint32_t key, struct ct_args args);

/* `count` bytes on COMM and STREAM. */
struct ct_args fixture_args(uint64_t count);

/* A record of kernel 0. */
void fixture_kernel(struct fixture *fixture, uint64_t correlation, uint64_t node, uint64_t begin, uint64_t duration);

/* Ends the journal, and returns the number of `events`. */
size_t fixture_read(struct fixture *fixture, bool exited);
bool fixture_has_warning(struct fixture *fixture, const char *part);

#define DEFINE(kind, ...) fixture_define(f, kind, (struct ct_words){{__VA_ARGS__}})
#define NOTE(kind, ...) fixture_note(f, kind, (struct ct_words){{__VA_ARGS__}})
#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_open, fixture_close)
