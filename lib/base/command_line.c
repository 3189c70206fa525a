#include "lib/base/command_line.h"

#include <stdio.h>
#include <string.h>

#define HIDDEN "***"

/* Random keys may begin with dashes too. They are told from the name of an option by their capitals and length. */
#define LONGEST_OPTION 48

static bool is_lower(char letter)
{
    return letter >= 'a' && letter <= 'z';
}

static bool is_part_of_option(char letter)
{
    return is_lower(letter) || (letter >= '0' && letter <= '9') || letter == '-' || letter == '_' || letter == '.';
}

/* How much of a word is the name of an option: "--token=" of "--token=abc", and "-p" of "-pabc". */
static size_t option_length(const char *word, size_t length)
{
    if (length < 2 || word[0] != '-')
        return 0;
    if (word[1] != '-')
        return is_lower(word[1]) || (word[1] >= 'A' && word[1] <= 'Z') ? 2 : 0;
    size_t end = 2;
    while (end < length && is_part_of_option(word[end]))
        end++;
    if (end > LONGEST_OPTION)
        return 0;
    return end == length ? end : word[end] == '=' ? end + 1 : 0;
}

static bool is_script(const char *word, size_t length)
{
    return length > 3 && word[0] != '-' && memcmp(word + length - 3, ".py", 3) == 0 &&
           memchr(word, ' ', length) == NULL;
}

size_t ct_command_line_join(const char *words, size_t length, char separator, bool shows_values, size_t capacity,
                            char *out)
{
    size_t used = 0;
    bool awaits_script = false;
    out[0] = '\0';
    for (size_t start = 0, end; start < length && used < capacity; start = end + 1) {
        const char *word = words + start;
        const char *next = memchr(word, separator, length - start);
        end = next != NULL ? (size_t)(next - words) : length;
        size_t shown = end - start;
        if (start == 0)
            awaits_script = memmem(word, shown, "python", strlen("python")) != NULL;
        else if (awaits_script && is_script(word, shown))
            awaits_script = false;
        else if (!shows_values)
            shown = option_length(word, shown);
        used += (size_t)snprintf(out + used, capacity - used, "%s%.*s%s", start > 0 ? " " : "", (int)shown, word,
                                 shown < end - start ? HIDDEN : "");
    }
    return strlen(out);
}
