#include "lib/base/options.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/parse.h"

static bool refuse(const struct ct_option *option, const char *text, const char *expected, struct ct_error *error)
{
    return ct_error_set(error, 0, "%s is \"%.80s\", but must be %s", option->name, text, expected);
}

static bool is_all(const char *text)
{
    int index = 0;
    return ct_parse_choice(text, "all", &index);
}

static bool parse_TEXT(const struct ct_option *option, const char *text, void *value, struct ct_error *error)
{
    (void)option;
    (void)error;
    *(ct_option_TEXT *)value = text;
    return true;
}

static bool parse_PATH(const struct ct_option *option, const char *text, void *value, struct ct_error *error)
{
    if (text[0] == '~' && text[1] != '\0' && text[1] != '/')
        return refuse(option, text, "a path in which another user's home folder is written out", error);
    return parse_TEXT(option, text, value, error);
}

static bool parse_RANKS(const struct ct_option *option, const char *text, void *value, struct ct_error *error)
{
    bool listed = false;
    if (is_all(text))
        text = "";
    if (text[0] != '\0' && !ct_parse_ranks(text, 0, &listed))
        return refuse(option, text, "a list of ranks such as 0,4-7", error);
    *(ct_option_RANKS *)value = text;
    return true;
}

static bool parse_SWITCH(const struct ct_option *option, const char *text, void *value, struct ct_error *error)
{
    return ct_parse_switch(text, value) || refuse(option, text, "on or off", error);
}

static bool parse_SIZE(const struct ct_option *option, const char *text, void *value, struct ct_error *error)
{
    int index = 0;
    bool takes_words = option->offset == offsetof(struct ct_options, keep);
    uint64_t bytes = is_all(text) ? CT_SIZE_ALL : CT_SIZE_AUTO;
    if (!(takes_words && ct_parse_choice(text, "all|auto", &index)) && !ct_parse_size(text, &bytes))
        return refuse(option, text, takes_words ? "a size such as 64M, all or auto" : "a size such as 64M", error);
    if (option->offset == offsetof(struct ct_options, spool) && (bytes < 512 << 10 || bytes > 1 << 30))
        return refuse(option, text, "from 512K to 1G", error);
    *(ct_option_SIZE *)value = bytes;
    return true;
}

/* Where "on" or "off" is a choice, so are their other spellings. Without an "on", that means the default. */
static bool parse_CHOICE(const struct ct_option *option, const char *text, void *value, struct ct_error *error)
{
    bool on = false;
    if (ct_parse_choice(text, option->words, value))
        return true;
    int off = 0;
    if (!ct_parse_switch(text, &on) || !ct_parse_choice("off", option->words, &off))
        return ct_error_set(error, 0, "%s is \"%.80s\", but must be one of %s", option->name, text, option->words);
    return ct_parse_choice(on ? "on" : "off", option->words, value) ||
           ct_parse_choice(option->fallback, option->words, value);
}

static bool parse_WORDS(const struct ct_option *option, const char *text, void *value, struct ct_error *error)
{
    uint32_t bits = 0;
    char word[64];
    while (ct_parse_next_item(&text, sizeof word, word)) {
        int index = 0;
        if (is_all(word))
            bits = UINT32_MAX;
        else if (ct_parse_choice(word, option->words, &index))
            bits |= 1U << index;
        else
            return ct_error_set(error, 0, "%s lists \"%s\", which is none of %s", option->name, word, option->words);
    }
    if (bits == 0)
        return ct_error_set(error, 0, "%s lists none of %s", option->name, option->words);
    *(ct_option_WORDS *)value = bits;
    return true;
}

#define IS_SWITCH(kind) __builtin_types_compatible_p(ct_option_##kind, ct_option_SWITCH)

const struct ct_option ct_option_table[] = {
#define CT_OPTION(field, name, kind, words, fallback, help)                                                            \
    {"COMMTRACE_" name, words, fallback, help, IS_SWITCH(kind), offsetof(struct ct_options, field), parse_##kind},
#include "lib/base/options.def"
#undef CT_OPTION
};
const size_t ct_option_count = CT_LENGTH(ct_option_table);

static struct ct_options options;

/* An empty variable counts as unset, as it does for most programs. */
static const char *value_of(const struct ct_option *option)
{
    const char *text = getenv(option->name);
    return text != NULL && text[strspn(text, " \t\r\n")] != '\0' ? text : NULL;
}

/* The program may change its environment. A copy that nothing kept would fail a program under LeakSanitizer. */
static bool copy_if_text(const struct ct_option *option, void *value)
{
    if (option->parse != parse_TEXT && option->parse != parse_PATH && option->parse != parse_RANKS)
        return true;
    ct_option_TEXT *text = value;
    const char *in_home = option->parse == parse_PATH ? ct_file_expand_home(*text) : NULL;
    *text = in_home != NULL ? in_home : strdup(*text);
    return *text != NULL;
}

static void read_environment(void)
{
    for (size_t i = 0; i < ct_option_count; i++) {
        const struct ct_option *option = &ct_option_table[i];
        void *value = (char *)&options + option->offset;
        const char *text = value_of(option);
        struct ct_error error;
        if (text == NULL || !option->parse(option, text, value, &error) || !copy_if_text(option, value))
            option->parse(option, option->fallback, value, &error);
    }
}

const struct ct_options *ct_options(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return &options;
}

bool ct_option_check(const struct ct_option *option, const char *text, struct ct_error *error)
{
    struct ct_options scratch;
    return option->parse(option, text, (char *)&scratch + option->offset, error);
}

/* The number of letters to add, remove or change. `b` is one of our names. */
static size_t edit_distance(const char *a, size_t a_length, const char *b)
{
    size_t b_length = strnlen(b, 63);
    size_t row[64];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t changed = diagonal + (strncasecmp(a + i, b + j - 1, 1) != 0);
            size_t moved = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = changed < moved ? changed : moved;
        }
    }
    return row[b_length];
}

static bool check_variable(const char *entry, struct ct_error *error)
{
    size_t length = strcspn(entry, "=");
    const struct ct_option *nearest = NULL;
    size_t least = 3;
    for (size_t i = 0; i < ct_option_count; i++) {
        const struct ct_option *option = &ct_option_table[i];
        if (strlen(option->name) == length && strncmp(entry, option->name, length) == 0)
            return value_of(option) == NULL || ct_option_check(option, value_of(option), error);
        size_t distance = edit_distance(entry, length, option->name);
        if (distance < least) {
            least = distance;
            nearest = option;
        }
    }
    if (nearest != NULL)
        return ct_error_set(error, 0, "%.*s is no setting; did you mean %s?", (int)length, entry, nearest->name);
    return ct_error_set(error, 0, "%.*s is no setting; `commtrace run --help` lists them", (int)length, entry);
}

int ct_options_check_environment(void (*complain)(const char *message))
{
    int count = 0;
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        struct ct_error error;
        if (strncasecmp(*entry, "COMMTRACE_", strlen("COMMTRACE_")) != 0 ||
            strncmp(*entry, CT_INTERNAL_PREFIX, strlen(CT_INTERNAL_PREFIX)) == 0 || check_variable(*entry, &error))
            continue;
        complain(error.message);
        count++;
    }
    return count;
}
