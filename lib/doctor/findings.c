/* Prints findings, and counts them. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/doctor/doctor.h"
#include "lib/table/units.h"

static unsigned counts[CT_GRADE_COUNT];

static void print_line(const char *grade, const char *topic, const char *format, va_list arguments)
{
    char text[8192];
    char clean[sizeof text];
    vsnprintf(text, sizeof text, format, arguments);
    ct_text_clean(text, strlen(text), sizeof clean, clean);
    printf("%-8s %-8s %s\n", grade, topic, clean);
    fflush(stdout);
}

void ct_doctor_say(enum ct_grade grade, const char *topic, const char *format, ...)
{
    static const char *const names[CT_GRADE_COUNT] = {"ok", "note", "warning", "problem"};
    counts[grade]++;
    va_list arguments;
    va_start(arguments, format);
    print_line(names[grade], topic, format, arguments);
    va_end(arguments);
}

void ct_doctor_advise(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("", "", format, arguments);
    va_end(arguments);
}

bool ct_doctor_conclude(void)
{
    unsigned problems = counts[CT_GRADE_PROBLEM];
    unsigned warnings = counts[CT_GRADE_WARNING];
    printf("\n%u problem%s, %u warning%s\n", problems, ct_plural(problems), warnings, ct_plural(warnings));
    return problems == 0;
}
