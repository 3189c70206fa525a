/* Reads times as users type them. */
#include "lib/base/window.h"

#include <ctype.h>
#include <stdlib.h>

#include "lib/base/parse.h"

static const struct {
    const char *spellings;
    double nanoseconds;
} units[] = {
    {"ns", 1},
    {"us|µs|μs|usec", 1e3},
    {"ms|msec", 1e6},
    {"s|sec|secs|second|seconds", 1e9},
    {"m|min|mins|minute|minutes", 60e9},
    {"h|hr|hour|hours", 3600e9},
};

static double unit_length(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    if (*text == '\0')
        return 1e9;

    int spelling;
    for (size_t i = 0; i < CT_LENGTH(units); i++)
        if (ct_parse_choice(text, units[i].spellings, &spelling))
            return units[i].nanoseconds;
    return 0;
}

static bool parse_time(const char *flag, const char *text, int64_t *time, struct ct_error *error)
{
    char *rest;
    double number = strtod(text, &rest);
    double unit = unit_length(rest);
    if (rest == text || unit == 0 || !(number >= 0) || number * unit >= 9e18)
        return ct_error_set(error, 0, "%s takes a time after the start of the trace, such as 1.5s or 200ms, not '%s'",
                            flag, text);

    *time = (int64_t)(number * unit + 0.5);
    return true;
}

bool ct_window_parse(const char *from, const char *to, struct ct_window *window, struct ct_error *error)
{
    *window = (struct ct_window){INT64_MIN, INT64_MAX};
    if (from && !parse_time("--from", from, &window->begin, error))
        return false;
    if (to && !parse_time("--to", to, &window->end, error))
        return false;
    if (window->end <= window->begin || window->end == 0)
        return ct_error_set(error, 0, "the window is empty: --to must be later than %s", from ? "--from" : "0");
    return true;
}

bool ct_window_check(struct ct_window window, int64_t duration, struct ct_error *error)
{
    if (window.begin <= duration)
        return true;
    return ct_error_set(error, 0, "--from is %g s, but the trace is only %g s long; choose an earlier time",
                        (double)window.begin / 1e9, (double)duration / 1e9);
}
