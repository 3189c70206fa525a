#include "lib/model/paths.h"

#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"

#define MAX_CODES (1 << 20)
#define MAX_NODES (1 << 23)

/* Copies the text and ends it with NUL. Returns where its second field begins, which is its end if it has none. */
static const char *copy_fields(const struct ct_record *record, char *copy)
{
    if (record->text_length > 0)
        memcpy(copy, record->text, record->text_length);
    size_t first = strlen(copy);
    return copy + first + (first < record->text_length);
}

static bool define_code(struct ct_path_table *table, const struct ct_record *record)
{
    struct ct_binary_words words;
    memcpy(&words, record->words, sizeof(words));
    struct ct_key key = {.low = words.id};
    if (ct_map_get(&table->codes, key) != NULL)
        return true;
    if (table->codes.count >= MAX_CODES)
        return false;

    struct ct_code *code = ct_map_obtain(&table->codes, key, sizeof(*code) + record->text_length + 1);
    char *first = (char *)(code + 1);
    const char *second = copy_fields(record, first);
    if (record->kind == CT_DEFINE_PYTHON_CODE) {
        *code = (struct ct_code){.file = first, .function = second};
        return true;
    }
    struct ct_module_file *binary = &code->binary;
    *binary =
        (struct ct_module_file){.path = first, .has_stamp = true, .bytes = words.bytes, .changed_ns = words.changed_ns};
    size_t length = record->text_length - (size_t)(second - first);
    binary->build_id_length = length < sizeof(binary->build_id) ? length : sizeof(binary->build_id);
    memcpy(binary->build_id, second, binary->build_id_length);
    return true;
}

/* Most paths of a process are known from an earlier one. Then only the last frame is compared, in case two different
 * paths have the same hash. */
static bool define_path(struct ct_path_table *table, const struct ct_record *record)
{
    struct ct_path_words path;
    struct ct_frame_words frame;
    if (record->word_count < CT_WORDS_IN(path) + CT_WORDS_IN(frame))
        return false;
    memcpy(&path, record->words, sizeof(path));
    const uint64_t *frames = record->words + CT_WORDS_IN(path);
    size_t count = (record->word_count - CT_WORDS_IN(path)) / CT_WORDS_IN(frame);
    const struct ct_path_node *known = ct_map_get(&table->nodes, (struct ct_key){.low = path.id});
    if (known != NULL)
        return memcmp(&known->frame, frames + (count - 1) * CT_WORDS_IN(frame), sizeof(frame)) == 0;

    uint64_t parent = path.parent;
    for (size_t i = 0; i < count && table->nodes.count < MAX_NODES; i++) {
        memcpy(&frame, frames + i * CT_WORDS_IN(frame), sizeof(frame));
        struct ct_key key = {.low = ct_path_extend(parent, frame)};
        if (ct_map_get(&table->nodes, key) == NULL) {
            struct ct_path_node *node = ct_map_obtain(&table->nodes, key, sizeof(*node));
            *node = (struct ct_path_node){parent, frame};
            arrput(table->in_order, node);
        }
        parent = key.low;
    }
    return parent == path.id;
}

static void define_rule(struct ct_path_table *table, const struct ct_record *record)
{
    if (table->own_code != NULL)
        return;
    table->own_code = ct_memory_allocate(record->text_length + 1, 1);
    table->library_code = table->own_code + (copy_fields(record, table->own_code) - table->own_code);
}

bool ct_path_table_takes(uint32_t kind)
{
    return kind >= CT_DEFINE_BINARY && kind <= CT_DEFINE_SITE_RULE;
}

bool ct_path_table_define(struct ct_path_table *table, const struct ct_record *definition)
{
    bool is_sound = true;
    pthread_mutex_lock(&table->lock);
    if (definition->kind == CT_DEFINE_PATH)
        is_sound = define_path(table, definition);
    else if (definition->kind == CT_DEFINE_SITE_RULE)
        define_rule(table, definition);
    else
        is_sound = define_code(table, definition);
    pthread_mutex_unlock(&table->lock);
    return is_sound;
}

const struct ct_code *ct_path_table_code(struct ct_path_table *table, uint64_t id)
{
    pthread_mutex_lock(&table->lock);
    const struct ct_code *code = ct_map_get(&table->codes, (struct ct_key){.low = id});
    pthread_mutex_unlock(&table->lock);
    return code;
}

size_t ct_path_table_frames(struct ct_path_table *table, uint64_t id, struct ct_frame_words frames[CT_PATH_MAX_FRAMES])
{
    size_t count = 0;
    pthread_mutex_lock(&table->lock);
    const struct ct_path_node *node = ct_map_get(&table->nodes, (struct ct_key){.low = id});
    for (; node != NULL && count < CT_PATH_MAX_FRAMES;
         node = ct_map_get(&table->nodes, (struct ct_key){.low = node->parent}))
        frames[count++] = node->frame;
    pthread_mutex_unlock(&table->lock);
    return count;
}

bool ct_path_table_next(struct ct_path_table *table, size_t *position, struct ct_frame_words *frame)
{
    pthread_mutex_lock(&table->lock);
    bool found = *position < arrlenu(table->in_order);
    if (found)
        *frame = table->in_order[(*position)++]->frame;
    pthread_mutex_unlock(&table->lock);
    return found;
}

void ct_path_table_free(struct ct_path_table *table)
{
    ct_map_free_all(&table->codes);
    ct_map_free_all(&table->nodes);
    arrfree(table->in_order);
    free(table->own_code);
}
