#include "lib/base/parse.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

bool ct_parse_choice(const char *text, const char *choices, int *index)
{
    text = skip_blanks(text);
    size_t length = strcspn(text, BLANKS);
    if (*skip_blanks(text + length) != '\0')
        return false;
    for (int position = 0;; position++) {
        size_t choice_length = strcspn(choices, "|");
        if (choice_length == length && strncasecmp(choices, text, length) == 0) {
            *index = position;
            return true;
        }
        if (choices[choice_length] == '\0')
            return false;
        choices += choice_length + 1;
    }
}

bool ct_parse_switch(const char *text, bool *value)
{
    int index = 0;
    if (!ct_parse_choice(text, "0|1|off|on|false|true|no|yes|n|y", &index))
        return false;
    *value = index % 2 == 1;
    return true;
}

/* strtod would follow the traced program's locale, and take "inf" and hexadecimal. */
static const char *parse_decimal(const char *text, long double *value)
{
    if (!isdigit((unsigned char)text[text[0] == '.']))
        return NULL;
    *value = 0;
    for (; isdigit((unsigned char)*text); text++)
        *value = *value * 10 + (*text - '0');
    if (*text != '.')
        return text;
    long double scale = 1;
    for (text++; isdigit((unsigned char)*text); text++) {
        scale /= 10;
        *value += scale * (*text - '0');
    }
    return text;
}

bool ct_parse_size(const char *text, uint64_t *bytes)
{
    long double value = 0;
    const char *unit = parse_decimal(skip_blanks(text), &value);
    int index = 0;
    if (unit == NULL || !ct_parse_choice(unit, "|b|bytes|k|kb|kib|m|mb|mib|g|gb|gib|t|tb|tib", &index))
        return false;
    value *= (long double)(1ULL << (index / 3 * 10));
    if (value >= 0x1p63L)
        return false;
    *bytes = (uint64_t)value;
    return index >= 3 || (long double)*bytes == value;
}

static const char *parse_rank(const char *text, long *rank)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    char *end = NULL;
    *rank = strtol(text, &end, 10);
    return *rank <= INT32_MAX ? skip_blanks(end) : NULL;
}

bool ct_parse_ranks(const char *text, int rank, bool *listed)
{
    *listed = false;
    text = skip_blanks(text);
    do {
        long first = 0;
        text = parse_rank(text, &first);
        long last = first;
        if (text != NULL && *text == '-')
            text = parse_rank(skip_blanks(text + 1), &last);
        if (text == NULL || last < first)
            return false;
        *listed |= rank >= first && rank <= last;
        text += strspn(text, CT_LIST_SEPARATORS);
    } while (*text != '\0');
    return true;
}

bool ct_parse_next_item(const char **list, size_t capacity, char *item)
{
    const char *start = *list + strspn(*list, CT_LIST_SEPARATORS);
    size_t length = strcspn(start, CT_LIST_SEPARATORS);
    snprintf(item, capacity, "%.*s", (int)length, start);
    *list = start + length;
    return length != 0;
}

bool ct_parse_patterns_match(const char *patterns, const char *name)
{
    char pattern[256];
    while (ct_parse_next_item(&patterns, sizeof pattern, pattern)) {
        if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}
