/* The table of commtrace-bench's flags, which drives parsing and the help text. */
#pragma once

#include "bench/options.h"

struct ct_bench_flag;

/* Stores what `text` means in `field`, a member of struct ct_bench_options. */
typedef bool ct_bench_flag_parser(const struct ct_bench_flag *flag, const char *text, void *field,
                                  struct ct_error *error);

struct ct_bench_flag {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* as the help shows it; NULL if the flag takes none */
    size_t offset;
    ct_bench_flag_parser *parse;
    const char *help;
    const char *const *choices;
    int minimum;
    bool takes_all;
    bool is_rank;
    unsigned trait; /* what a workload must have to take this flag */
};

#define CT_FLAG_COUNT 28
extern const struct ct_bench_flag ct_flags[CT_FLAG_COUNT];
