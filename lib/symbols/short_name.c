#include "lib/symbols/short_name.h"

#include <libiberty/demangle.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long the name of an operator is, if one begins here. Its brackets open and close nothing. */
static size_t operator_length(const char *text)
{
    static const char word[] = "operator";
    size_t length = strlen(word);
    if (strncmp(text, word, length) != 0)
        return 0;
    if (strncmp(text + length, "()", 2) == 0 || strncmp(text + length, "[]", 2) == 0)
        return length + 2;
    /* The demangler puts a space between "operator<" and its template arguments. */
    return length + strspn(text + length, "<>=-");
}

static void drop_brackets(const char *full, char name[CT_SHORT_NAME_BYTES])
{
    static const char unnamed[] = "(anonymous namespace)::";
    size_t used = 0;
    int angles = 0, others = 0;
    for (const char *at = full; *at != '\0' && used + 1 < CT_SHORT_NAME_BYTES;) {
        size_t length = operator_length(at);
        bool is_shown = angles == 0 && others == 0;
        if (length > 0) {
            if (is_shown)
                snprintf(name + used, CT_SHORT_NAME_BYTES - used, "%.*s", (int)length, at);
            used += is_shown ? strlen(name + used) : 0;
            at += length + (strncmp(at + length, " <", 2) == 0);
        } else if (strncmp(at, unnamed, strlen(unnamed)) == 0) {
            at += strlen(unnamed);
        } else if (strncmp(at, " const::", strlen(" const::")) == 0) {
            at += strlen(" const");
        } else {
            char letter = *at++;
            /* Within parentheses, an angle bracket may be a comparison. */
            others += (letter == '(' || letter == '[') - (others > 0 && (letter == ')' || letter == ']'));
            angles += others == 0 ? (letter == '<') - (angles > 0 && letter == '>') : 0;
            if (is_shown && angles == 0 && others == 0)
                name[used++] = letter;
        }
    }
    name[used] = '\0';
}

/* gfortran writes __ocean_MOD_pressure, and Intel's compilers ocean_mp_pressure_. */
static bool name_module_procedure(const char *symbol, char name[CT_SHORT_NAME_BYTES])
{
    const char *mark = strstr(symbol, "_MOD_");
    if (mark != NULL && mark > symbol + 2 && strncmp(symbol, "__", 2) == 0) {
        snprintf(name, CT_SHORT_NAME_BYTES, "%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + strlen("_MOD_"));
        return true;
    }
    mark = strstr(symbol, "_mp_");
    const char *procedure = mark != NULL ? mark + strlen("_mp_") : "";
    size_t length = strlen(procedure);
    if (length < 2 || procedure[length - 1] != '_')
        return false;
    snprintf(name, CT_SHORT_NAME_BYTES, "%.*s::%.*s", (int)(mark - symbol), symbol, (int)length - 1, procedure);
    return true;
}

void ct_short_name(const char *symbol, char name[CT_SHORT_NAME_BYTES])
{
    /* A name from debug information may have a dot among its template arguments, which are dropped anyway. */
    char *plain = strndup(symbol, strcspn(symbol, ".@"));
    char *readable = plain != NULL ? cplus_demangle(plain, DMGL_AUTO) : NULL;
    if (readable != NULL || plain == NULL || plain[0] == '\0')
        drop_brackets(readable != NULL ? readable : symbol, name);
    else if (!name_module_procedure(plain, name))
        drop_brackets(plain, name);
    free(readable);
    free(plain);
}
