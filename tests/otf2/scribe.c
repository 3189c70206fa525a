/* Writes the journal that journals.py dictates on standard input: a line per call of lib/journal/builder.h, made of a
 * letter, numbers, and after a tab a text. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/format/stack_records.h"
#include "lib/journal/builder.h"

#define MOST_NUMBERS 64

static struct ct_words words_from(const uint64_t *numbers)
{
    struct ct_words words;
    memcpy(words.at, numbers, sizeof words.at);
    return words;
}

/* The numbers are a time and a struct ct_sample_words. Its path is 0, or a number for the Python file. */
static void write_sample(struct ct_builder *builder, const uint64_t *number, const char *file)
{
    struct ct_sample_words sample;
    memcpy(&sample, number + 1, sizeof sample);
    if (sample.path != 0) {
        struct ct_frame_words frame = {sample.path, 1};
        sample.path = ct_path_extend(0, frame);
        ct_builder_define(builder, 0, CT_DEFINE_PYTHON_CODE, &frame.code, 1, file);
        ct_builder_define(builder, 0, CT_DEFINE_PATH, (uint64_t[]){sample.path, 0, frame.code, frame.position}, 4,
                          NULL);
    }
    ct_builder_samples(builder);
    ct_builder_note(builder, number[0], CT_NOTE_SAMPLE, &sample.thread, CT_WORDS_IN(sample), NULL);
    ct_builder_thread(builder, 0);
}

static void obey(struct ct_builder *builder, char verb, const uint64_t *number, size_t count, const char *text)
{
    if (verb == 't')
        ct_builder_thread(builder, (unsigned)number[0]);
    else if (verb == 's')
        write_sample(builder, number, text);
    else if (verb == 'e')
        ct_builder_enter(builder, number[0], (uint32_t)number[1], words_from(number + 2));
    else if (verb == 'a')
        ct_builder_detail(builder, (unsigned)number[0], words_from(number + 1));
    else if (verb == 'l')
        ct_builder_leave(builder, number[0]);
    else if (verb == 'n')
        ct_builder_note(builder, number[0], (unsigned)number[1], number + 2, count - 2, text);
    else if (verb == 'd')
        ct_builder_define(builder, number[0], (unsigned)number[1], number + 2, count - 2, text);
    else
        errx(1, "unknown verb %c", verb);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: scribe FOLDER");
    struct ct_builder *builder = NULL;
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        char *text = line;
        char *next = strsep(&text, "\t") + 1;
        text = strsep(&text, "\n");
        uint64_t number[MOST_NUMBERS] = {0};
        size_t count = 0;
        while (*next == ' ' && count < MOST_NUMBERS)
            number[count++] = strtoull(next, &next, 10);

        if (line[0] == 'o')
            builder = ct_builder_open(argv[1], text, (int)number[0], (int)number[1]);
        else if (line[0] == 'c')
            ct_builder_close(builder, number[0], number[1]);
        else
            obey(builder, line[0], number, count, text);
    }
    return 0;
}
