#include "lib/symbols/places.h"

#include <inttypes.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/options.h"
#include "lib/model/state.h"
#include "lib/symbols/debug_file.h"
#include "lib/symbols/file_names.h"
#include "lib/symbols/rule.h"
#include "lib/symbols/saved.h"

#define MAX_OPEN_FILES 128

/* The frames at one position. Their `name` is NULL until it is first needed. */
struct place {
    struct ct_frame *frames; /* an stb_ds array */
    uint64_t offset;         /* shown for a frame that has no line */
};

struct binary {
    struct ct_debug_file *file; /* or NULL */
    bool is_tried, is_reported;
};

struct ct_places {
    struct ct_trace *trace;
    struct ct_site_rule rule;
    struct ct_saved_names *saved;
    struct ct_map binaries, places;
    size_t open_count;
    struct ct_file_names file_names;
    size_t surveyed;  /* how far the trace's paths have been looked through for the names of files */
    bool knows_units; /* the same has been done for the binaries of format 1 */
};

static const char *intern(struct ct_places *places, const char *text)
{
    pthread_mutex_lock(&places->trace->lock);
    const char *kept = ct_trace_intern(places->trace, text, strlen(text));
    pthread_mutex_unlock(&places->trace->lock);
    return kept;
}

static const char *setting(const char *own, const char *recorded)
{
    return own[0] != '\0' || recorded == NULL ? own : recorded;
}

struct ct_places *ct_places_open(struct ct_trace *trace)
{
    struct ct_places *places = ct_memory_allocate(1, sizeof(*places));
    places->trace = trace;
    places->rule = (struct ct_site_rule){setting(ct_options()->own_code, trace->paths.own_code),
                                         setting(ct_options()->library_code, trace->paths.library_code)};
    places->saved = ct_saved_names_open(trace->info.folder);
    return places;
}

static void close_files(struct ct_places *places)
{
    for (size_t i = 0; i < places->binaries.capacity; i++) {
        struct binary *binary = places->binaries.entries[i].value;
        if (binary != NULL && binary->file != NULL) {
            ct_debug_file_close(binary->file);
            *binary = (struct binary){.is_reported = binary->is_reported};
        }
    }
    places->open_count = 0;
}

static struct binary *binary_of(struct ct_places *places, const struct ct_module_file *module)
{
    return ct_map_obtain(&places->binaries, (struct ct_key){.low = (uintptr_t)module}, sizeof(struct binary));
}

static struct ct_debug_file *open_file(struct ct_places *places, const struct ct_module_file *module)
{
    struct binary *binary = binary_of(places, module);
    if (!binary->is_tried) {
        if (places->open_count >= MAX_OPEN_FILES)
            close_files(places);
        binary->file = ct_debug_file_open(module);
        binary->is_tried = true;
        places->open_count += binary->file != NULL;
    }
    return binary->file;
}

static enum ct_code_kind kind_of_binary(const struct ct_places *places, const struct ct_module_file *module)
{
    return ct_rule_classify(&places->rule, &(struct ct_frame){.function = "", .file = ""}, module->path);
}

/* The system's libraries differ from machine to machine, so only the user's own binaries are worth a warning. */
static void report_change(struct ct_places *places, const struct ct_module_file *module, bool has_saved_names)
{
    struct binary *binary = binary_of(places, module);
    if (binary->is_reported)
        return;
    binary->is_reported = true;
    if (kind_of_binary(places, module) != CT_CODE_OWN || ct_debug_file_state(module) != CT_FILE_CHANGED)
        return;
    char message[CT_MAX_NAME];
    snprintf(message, sizeof(message), "%.1000s has changed since it ran, so its call sites %s.", module->path,
             has_saved_names ? "are lines of the source as it was then" : "are shown as offsets");
    ct_trace_add_job_warning(places->trace, intern(places, message), NULL, 0);
}

/* Saved lines are as good as those in the binary, and quicker to get. A saved name without a line is used only if the
 * binary is gone, since its debug information may have been installed meanwhile. `code` is 0 in format 1. */
static struct ct_source_frame *look_up(struct ct_places *places, const struct ct_module_file *module,
                                       struct ct_frame_words at)
{
    struct ct_source_frame *saved = at.code != 0 ? ct_saved_names_find(places->saved, at) : NULL;
    report_change(places, module, saved != NULL);
    struct ct_debug_file *file = saved == NULL || saved[0].line == 0 ? open_file(places, module) : NULL;
    struct ct_source_frame *found = file != NULL ? ct_debug_file_frames(file, at.position) : NULL;
    if (found == NULL)
        return saved;
    ct_source_frames_free(saved);
    if (at.code != 0)
        ct_saved_names_put(places->saved, at, found);
    return found;
}

static void add_to_place(struct ct_places *places, struct place *place, struct ct_frame frame, const char *binary)
{
    frame.function = intern(places, frame.function);
    frame.file = intern(places, frame.file);
    frame.kind = ct_rule_classify(&places->rule, &frame, binary);
    uint64_t position = frame.line != 0 ? frame.line : ~place->offset;
    frame.key =
        ct_key_of(frame.file, strlen(frame.file), ct_key_of(frame.function, strlen(frame.function), position).low).low;
    if (frame.line != 0)
        ct_file_names_add(&places->file_names, frame.file, frame.kind);
    arrput(place->frames, frame);
}

static void describe_native(struct ct_places *places, const struct ct_module_file *module, struct ct_frame_words at,
                            struct place *place)
{
    const char *path = module != NULL ? module->path : "";
    struct ct_source_frame *found = module != NULL ? look_up(places, module, at) : NULL;
    place->offset = found != NULL ? arrlast(found).offset : at.position;
    for (ptrdiff_t i = 0; i < arrlen(found); i++) {
        struct ct_frame frame = {
            .function = found[i].function, .file = found[i].line != 0 ? found[i].file : path, .line = found[i].line};
        add_to_place(places, place, frame, path);
    }
    if (found == NULL)
        add_to_place(places, place, (struct ct_frame){.function = "", .file = path}, path);
    ct_source_frames_free(found);
}

static struct place *place_of(struct ct_places *places, const void *code, uint64_t position)
{
    return ct_map_obtain(&places->places, (struct ct_key){(uintptr_t)code, position}, sizeof(struct place));
}

static struct place *describe(struct ct_places *places, struct ct_frame_words at)
{
    const struct ct_code *code = ct_path_table_code(&places->trace->paths, at.code);
    struct place *place = place_of(places, code, at.position);
    if (place->frames != NULL)
        return place;
    if (code == NULL || code->binary.path != NULL) {
        describe_native(places, code != NULL ? &code->binary : NULL, at, place);
        return place;
    }
    struct ct_frame frame = {
        .function = code->function, .file = code->file, .line = (uint32_t)at.position, .is_python = true};
    add_to_place(places, place, frame, "");
    return place;
}

/* A file's short name depends on all the others, so they are collected before the first name is given. Frameworks'
 * binaries are left until they are needed: they are large, and seldom name a site. */
static void survey_paths(struct ct_places *places)
{
    for (struct ct_frame_words at; ct_path_table_next(&places->trace->paths, &places->surveyed, &at);) {
        const struct ct_code *code = ct_path_table_code(&places->trace->paths, at.code);
        if (code != NULL && (code->binary.path == NULL || kind_of_binary(places, &code->binary) != CT_CODE_FRAMEWORK))
            describe(places, at);
    }
}

/* Format 1 does not list its sites, so every file that the user's binaries were compiled from counts. */
static void survey_units(struct ct_places *places)
{
    const struct ct_map *binaries = &places->trace->binaries;
    for (size_t i = 0; !places->knows_units && i < binaries->capacity; i++) {
        const struct ct_module_file *module = binaries->entries[i].value;
        struct ct_debug_file *file =
            module != NULL && kind_of_binary(places, module) == CT_CODE_OWN ? open_file(places, module) : NULL;
        char **units = file != NULL ? ct_debug_file_units(file) : NULL;
        for (ptrdiff_t unit = 0; unit < arrlen(units); unit++) {
            ct_file_names_add(&places->file_names, intern(places, units[unit]), CT_CODE_OWN);
            free(units[unit]);
        }
        arrfree(units);
    }
    places->knows_units = true;
}

static const char *name_frame(struct ct_places *places, const struct ct_frame *frame, uint64_t offset)
{
    char name[CT_MAX_NAME];
    const char *base = frame->function[0] != '\0' ? frame->function : basename(frame->file);
    if (frame->line != 0)
        snprintf(name, sizeof(name), "%.4000s:%" PRIu32,
                 ct_file_names_shorten(&places->file_names, frame->file, frame->kind), frame->line);
    else if (frame->is_python)
        snprintf(name, sizeof(name), "%.400s", basename(frame->file));
    else if (base[0] != '\0')
        snprintf(name, sizeof(name), "%.400s+0x%" PRIx64, base, offset);
    else if (offset != 0)
        snprintf(name, sizeof(name), "0x%" PRIx64, offset);
    else
        snprintf(name, sizeof(name), "(generated code)");
    return intern(places, name);
}

static void add_frames(struct ct_places *places, struct place *place, struct ct_frame **frames)
{
    for (struct ct_frame *frame = place->frames; frame != place->frames + arrlen(place->frames); frame++) {
        if (frame->name == NULL)
            frame->name = name_frame(places, frame, place->offset);
        arrput(*frames, *frame);
    }
}

void ct_places_add_frame(struct ct_places *places, struct ct_frame_words frame, struct ct_frame **frames)
{
    survey_paths(places);
    add_frames(places, describe(places, frame), frames);
}

void ct_places_add_address(struct ct_places *places, const struct ct_module_file *binary, uint64_t address,
                           struct ct_frame **frames)
{
    survey_units(places);
    struct place *place = place_of(places, binary, address);
    if (place->frames == NULL)
        describe_native(places, binary, (struct ct_frame_words){.position = address}, place);
    add_frames(places, place, frames);
}

void ct_places_close(struct ct_places *places)
{
    size_t position = 0;
    for (struct ct_frame_words at; ct_path_table_next(&places->trace->paths, &position, &at);)
        describe(places, at);
    ct_saved_names_close(places->saved);
    close_files(places);
    for (size_t i = 0; i < places->places.capacity; i++) {
        struct place *place = places->places.entries[i].value;
        if (place != NULL)
            arrfree(place->frames);
    }
    ct_map_free_all(&places->places);
    ct_map_free_all(&places->binaries);
    ct_file_names_free(&places->file_names);
    free(places);
}
