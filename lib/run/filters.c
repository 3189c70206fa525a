#include "lib/run/filters.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/parse.h"

/* A smaller number without a unit was hardly meant as bytes. */
#define LEAST_BARE_SIZE 4096

/* The head of a DT_GNU_HASH table. A filter of 64-bit words follows it, then the buckets, then a word per symbol. */
struct hash_table {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
};

static const void *own_table(const struct link_map *library, int64_t tag)
{
    for (const Elf64_Dyn *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the base to the address, unless the section is read-only. */
        uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < library->l_addr ? library->l_addr : 0);
        if (entry->d_tag == tag)
            return (const void *)address; // NOLINT(performance-no-int-to-ptr)
    }
    return NULL;
}

/* Each bucket names the first of a run of exported symbols. The lowest bit of a symbol's word ends the run. */
static bool matches_wrapper(const char *pattern)
{
    static const char in_this_library = 0;
    const struct link_map *library = NULL;
    if (dladdr1(&in_this_library, &(Dl_info){0}, (void **)&library, RTLD_DL_LINKMAP) == 0)
        return true;
    const struct hash_table *table = own_table(library, DT_GNU_HASH);
    const Elf64_Sym *symbols = own_table(library, DT_SYMTAB);
    const char *names = own_table(library, DT_STRTAB);
    if (table == NULL || symbols == NULL || names == NULL)
        return true;
    const uint32_t *buckets = (const uint32_t *)((const uint64_t *)(table + 1) + table->filter_words);
    const uint32_t *words = buckets + table->bucket_count;
    for (uint32_t bucket = 0; bucket < table->bucket_count; bucket++) {
        for (uint32_t symbol = buckets[bucket]; symbol != 0; symbol++) {
            if (ct_parse_patterns_match(pattern, names + symbols[symbol].st_name))
                return true;
            if (words[symbol - table->first_symbol] & 1)
                break;
        }
    }
    return false;
}

/* CUDA's own functions are seen through CUPTI, and have no wrapper. */
static bool matches_cuda_call(const char *pattern)
{
    static const char *const names[] = {
#define CT_CUDA_CALL(name, ...) #name,
#include "lib/gpu/calls.def"
#undef CT_CUDA_CALL
    };
    for (size_t i = 0; i < CT_LENGTH(names); i++) {
        if (ct_parse_patterns_match(pattern, names[i]))
            return true;
    }
    return false;
}

static void check_patterns(const char *setting, const char *patterns)
{
    for (char pattern[256]; ct_parse_next_item(&patterns, sizeof pattern, pattern);) {
        if (!matches_wrapper(pattern) && !matches_cuda_call(pattern))
            ct_log("%s lists \"%s\", which matches no function that commtrace records", setting, pattern);
    }
}

static void check_ranks(const char *ranks, int size)
{
    bool listed = false;
    for (int rank = 0; rank < size && !listed; rank++)
        ct_parse_ranks(ranks, rank, &listed);
    if (!listed)
        ct_log("COMMTRACE_RANKS is \"%.80s\", but the job's last rank is %d, so nothing is recorded", ranks, size - 1);
}

static void check_keep(uint64_t bytes)
{
    const char *text = getenv("COMMTRACE_KEEP");
    if (bytes > 0 && bytes < LEAST_BARE_SIZE && text != NULL && strpbrk(text, "bBkKmMgG") == NULL)
        ct_log("COMMTRACE_KEEP is %d bytes, which keeps next to no events; for megabytes, write %dM", (int)bytes,
               (int)bytes);
}

void ct_filters_check(const struct ct_job *job)
{
    const struct ct_options *options = ct_options();
    check_patterns("COMMTRACE_INCLUDE", options->include);
    check_patterns("COMMTRACE_EXCLUDE", options->exclude);
    check_keep(options->keep);
    int size = job->rank < 0 ? 1 : job->size;
    if (options->ranks[0] != '\0' && size > 0)
        check_ranks(options->ranks, size);
}
