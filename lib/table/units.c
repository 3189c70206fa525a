/* Formats figures for text. JSON and CSV carry the exact numbers instead. */
#include "lib/table/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/compiler.h"

static struct ct_figure scale(double value, double step, const char *const *prefixes, size_t count, const char *unit)
{
    size_t power = 0;
    for (; power + 1 < count && value >= step - 0.5; power++)
        value /= step;

    int decimals = (value < 99.95) + (value < 9.995);
    if (value == (double)(int64_t)value && (power == 0 || step == 1024))
        decimals = 0;
    struct ct_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s%s", decimals, value, prefixes[power], unit);
    return figure;
}

struct ct_figure ct_figure_time(int64_t ns)
{
    static const char *const prefixes[] = {"n", "u", "m", ""};
    return ns == 0 ? (struct ct_figure){"0 s"} : scale((double)ns, 1000, prefixes, CT_LENGTH(prefixes), "s");
}

struct ct_figure ct_figure_bytes(uint64_t bytes)
{
    static const char *const prefixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    return scale((double)bytes, 1024, prefixes, CT_LENGTH(prefixes), "B");
}

struct ct_figure ct_figure_rate(double rate, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    return scale(rate, 1000, prefixes, CT_LENGTH(prefixes), unit);
}

struct ct_figure ct_figure_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct ct_figure figure = {0};
    for (int i = 0, at = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            figure.text[at++] = ',';
        figure.text[at++] = digits[i];
    }
    return figure;
}

struct ct_figure ct_figure_percent(int64_t part, int64_t whole)
{
    double percent = whole > 0 ? 100 * (double)part / (double)whole : 0;
    struct ct_figure figure = {"<1%"};
    if (percent == 0 || percent >= 1)
        snprintf(figure.text, sizeof figure.text, "%.0f%%", percent);
    return figure;
}
