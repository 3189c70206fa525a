/* The COMMTRACE_* settings, as options.def lists them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

#define CT_SIZE_ALL UINT64_MAX
#define CT_SIZE_AUTO (UINT64_MAX - 1)

/* Variables by which the processes of a run find each other. They are no settings. */
#define CT_INTERNAL_PREFIX "COMMTRACE_INTERNAL_"

typedef const char *ct_option_TEXT;  /* never NULL */
typedef const char *ct_option_PATH;  /* the same, with the home folder in place of a leading ~ */
typedef const char *ct_option_RANKS; /* for ct_parse_ranks; empty means all */
typedef bool ct_option_SWITCH;
typedef uint64_t ct_option_SIZE;  /* bytes, or CT_SIZE_ALL or CT_SIZE_AUTO for those words */
typedef int ct_option_CHOICE;     /* position among the accepted words */
typedef uint32_t ct_option_WORDS; /* a bit per accepted word, in their order */

struct ct_options {
#define CT_OPTION(field, name, kind, words, fallback, help) ct_option_##kind field;
#include "lib/base/options.def"
#undef CT_OPTION
};

enum ct_convert_choice {
    CT_CONVERT_AUTO,
    CT_CONVERT_ON,
    CT_CONVERT_OFF
};

enum ct_gpu_choice {
    CT_GPU_FULL,
    CT_GPU_SAMPLE,
    CT_GPU_COMM,
    CT_GPU_OFF
};

struct ct_option {
    const char *name; /* with its COMMTRACE_ */
    const char *words;
    const char *fallback;
    const char *help;
    bool is_switch;
    size_t offset;
    bool (*parse)(const struct ct_option *option, const char *text, void *value, struct ct_error *error);
};

extern const struct ct_option ct_option_table[];
extern const size_t ct_option_count;

/* The settings of this process, read from the environment at the first call. A bad value counts as the default. */
const struct ct_options *ct_options(void);

/* Whether `text` is a value that `option` takes. */
bool ct_option_check(const struct ct_option *option, const char *text, struct ct_error *error);

/* Calls `complain` once for each bad value and each unknown COMMTRACE_* variable. Returns how many there were. */
int ct_options_check_environment(void (*complain)(const char *message));
