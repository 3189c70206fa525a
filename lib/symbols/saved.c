/* The file is one JSON object. A key is the id of a binary and an offset in it, and its value the frames there:
 *
 *     {"5c0ffee15bad+11d4": [["exchange", "/src/halo.c", 88, 0], ["step", "/src/main.c", 31, 0]]} */
#include "lib/symbols/saved.h"

#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/cache_file.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#define KEY_BYTES 40

struct ct_saved_names {
    char path[PATH_MAX];
    json_t *places;
    bool has_changed;
};

struct ct_saved_names *ct_saved_names_open(const char *folder)
{
    struct ct_saved_names *saved = ct_memory_allocate(1, sizeof(*saved));
    struct stat status;
    if (ct_file_path(saved->path, "%s/journal/names.json", folder) && stat(saved->path, &status) == 0 &&
        S_ISREG(status.st_mode))
        saved->places = json_load_file(saved->path, 0, NULL);
    if (!json_is_object(saved->places)) {
        json_decref(saved->places);
        saved->places = json_object();
    }
    return saved;
}

static const char *key_of(struct ct_frame_words place, char key[KEY_BYTES])
{
    snprintf(key, KEY_BYTES, "%" PRIx64 "+%" PRIx64, place.code, place.position);
    return key;
}

struct ct_source_frame *ct_saved_names_find(const struct ct_saved_names *saved, struct ct_frame_words place)
{
    const json_t *rows = json_object_get(saved->places, key_of(place, (char[KEY_BYTES]){0}));
    struct ct_source_frame *frames = NULL;
    for (size_t i = 0; i < json_array_size(rows) && i < CT_PATH_MAX_FRAMES; i++) {
        const char *function = NULL, *file = NULL;
        json_int_t line = 0, offset = 0;
        if (json_unpack(json_array_get(rows, i), "[ssII]", &function, &file, &line, &offset) != 0)
            break;
        struct ct_source_frame frame = {.offset = (uint64_t)offset};
        snprintf(frame.function, sizeof(frame.function), "%s", function);
        frame.file = line > 0 && line <= UINT32_MAX ? strdup(file) : NULL;
        frame.line = frame.file != NULL ? (uint32_t)line : 0;
        arrput(frames, frame);
    }
    return frames;
}

static json_t *clean_string(const char *text)
{
    char clean[PATH_MAX];
    ct_text_clean(text, strlen(text), sizeof(clean), clean);
    return json_string(clean);
}

void ct_saved_names_put(struct ct_saved_names *saved, struct ct_frame_words place, const struct ct_source_frame *frames)
{
    json_t *rows = json_array();
    for (const struct ct_source_frame *frame = frames; frame != frames + arrlen(frames); frame++)
        json_array_append_new(rows, json_pack("[ooII]", clean_string(frame->function),
                                              clean_string(frame->file != NULL ? frame->file : ""),
                                              (json_int_t)frame->line, (json_int_t)frame->offset));
    char key[KEY_BYTES];
    saved->has_changed |= !json_equal(rows, json_object_get(saved->places, key_of(place, key)));
    json_object_set_new(saved->places, key, rows);
}

void ct_saved_names_close(struct ct_saved_names *saved)
{
    char *text = saved->has_changed ? json_dumps(saved->places, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    if (text != NULL)
        ct_cache_file_write(saved->path, text, strlen(text));
    free(text);
    json_decref(saved->places);
    free(saved);
}
