/* What the fold must know of the definitions: what each function does, and which object a handle means when. */
#include <stdlib.h>

#include "lib/journal/keep/state.h"

struct object_key {
    uint64_t handle;
    uint32_t library, kind;
};

struct ct_fold_object {
    struct object_key key;
    uint64_t time, number;
    struct ct_fold_object *earlier; /* what the handle meant before */
    UT_hash_handle hh;
};

static void define_object(struct ct_fold *fold, const struct ct_record *definition)
{
    const uint64_t *word = definition->words;
    fold->object_count++;
    struct ct_fold_object *object = calloc(1, sizeof *object);
    if (object == NULL) {
        fold->doubts[CT_DOUBT_MEMORY]++;
        return;
    }
    object->key = (struct object_key){word[2], (uint32_t)word[0], (uint32_t)word[1]};
    object->time = definition->time;
    object->number = fold->object_count;
    HASH_REPLACE(hh, fold->objects, key, sizeof object->key, object, object->earlier);
    fold->doubts[CT_DOUBT_MEMORY] += object->hh.tbl == NULL;
}

void ct_fold_define(struct ct_fold *fold, const struct ct_record *definition)
{
    const uint64_t *word = definition->words;
    if (definition->kind == CT_DEFINE_FUNCTION && word[0] < CT_KEY_LIMIT)
        fold->functions[word[0]] = (struct ct_fold_function){(uint8_t)word[1], (uint8_t)word[2], (uint32_t)word[3]};
    else if (definition->kind == CT_DEFINE_OBJECT)
        define_object(fold, definition);
    else if (definition->kind == CT_DEFINE_GPU_TIMING)
        fold->has_cupti = word[0] != 0;
    else if (definition->kind == CT_DEFINE_NCCL_TIMING)
        fold->has_task_times = true;
}

static const struct ct_fold_object *find(const struct ct_fold *fold, struct object_key key, uint64_t time)
{
    struct ct_fold_object *object = NULL;
    HASH_FIND(hh, fold->objects, &key, sizeof key, object);
    while (object != NULL && object->time > time)
        object = object->earlier;
    return object;
}

/* Where handles are numbers, their kind is part of the number; where they are addresses, the newest meaning holds. */
uint64_t ct_fold_find_object(const struct ct_fold *fold, const struct ct_fold_operation *operation)
{
    enum ct_op_class class = ct_op_class(operation->op);
    bool is_plain = class == CT_CLASS_POINT || class == CT_CLASS_COLLECTIVE;
    const struct ct_fold_object *newest = NULL;
    for (uint32_t kind = 0; kind <= (is_plain ? CT_OBJECT_COMMUNICATOR : CT_OBJECT_FILE); kind++) {
        struct object_key key = {operation->words[0], fold->functions[operation->function].library, kind};
        const struct ct_fold_object *object = find(fold, key, operation->time);
        if (object != NULL && (newest == NULL || object->time > newest->time))
            newest = object;
    }
    return newest != NULL ? newest->number : 0;
}
