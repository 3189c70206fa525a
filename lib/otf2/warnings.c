#include "lib/otf2/warnings.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_RUNS_NAMED 8

/* Such as "Ranks 0,4-7: ". */
static void print_ranks(FILE *out, const int32_t *ranks, size_t count)
{
    fputs(count == 1 ? "Rank " : "Ranks ", out);
    size_t first = 0;
    for (int runs = 0; first < count && runs < MOST_RUNS_NAMED; runs++) {
        size_t last = first;
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        fprintf(out, runs ? ",%d" : "%d", ranks[first]);
        if (last > first)
            fprintf(out, "-%d", ranks[last]);
        first = last + 1;
    }
    if (first < count)
        fprintf(out, " and %zu more", count - first);
    fputs(": ", out);
}

void ct_otf2_warnings_collect(struct ct_trace *trace, bool announced, struct ct_otf2_names *sentences)
{
    size_t count;
    const struct ct_warning *warnings = ct_trace_warnings(trace, &count);
    for (size_t i = 0; i < count; i++) {
        if (warnings[i].is_announced != announced)
            continue;
        char *sentence;
        size_t length;
        FILE *out = open_memstream(&sentence, &length);
        if (warnings[i].rank_count > 0)
            print_ranks(out, warnings[i].ranks, warnings[i].rank_count);
        fputs(warnings[i].message, out);
        fclose(out);
        ct_otf2_names_add(sentences, sentence);
        free(sentence);
    }
}
