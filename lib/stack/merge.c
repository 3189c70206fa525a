/* The interpreter runs Python frames inside native frames of its own, and leaves an anchor on the native stack for each
 * run. So the addresses give the order, and the interpreter's frames make way for those that they ran:
 *
 *     native, innermost first         Python                        path
 *     allreduce   (extension)                                       allreduce
 *     evaluate    (interpreter)   <-  hook, anchored here           hook
 *     run_hooks   (extension)                                       run_hooks
 *     evaluate    (interpreter)   <-  step and main, anchored here  step, main */
#include "lib/stack/merge.h"

struct path {
    struct ct_frame_words frames[CT_PATH_MAX_FRAMES];
    size_t count;
};

static void add(struct path *path, struct ct_frame_words frame)
{
    if (path->count < CT_PATH_MAX_FRAMES)
        path->frames[path->count++] = frame;
}

/* 3.9 leaves no anchors, but has a native frame of its evaluator for each Python frame. Returns false if there are too
 * few, because the compiler has moved part of that function elsewhere. */
static bool anchor_by_counting(const struct ct_native_stack *native, struct ct_python_stack *python)
{
    size_t next = 0;
    for (size_t i = 0; i < native->count && next < python->count; i++) {
        const struct ct_native_frame *frame = &native->frames[i];
        if (frame->return_address > ct_python->evaluate_begin && frame->return_address <= ct_python->evaluate_end)
            python->frames[next++].anchor = frame->top - 1;
    }
    return next == python->count || !ct_native_is_whole(native);
}

static size_t count_before_interpreter(const struct ct_native_stack *native)
{
    size_t count = 0;
    while (count < native->count && native->frames[count].role != CT_BINARY_INTERPRETER)
        count++;
    return count;
}

static void add_python(struct path *path, struct ct_python_reader reader, const struct ct_python_frame *frame)
{
    struct ct_frame_words words = ct_python_place_of(reader, frame).words;
    if (words.code != 0)
        add(path, words);
}

uint64_t ct_merge_stacks(enum ct_path_use use, uint64_t root, const struct ct_native_stack *native,
                         struct ct_python_reader reader, struct ct_python_stack *python)
{
    static struct path path;
    size_t native_count = ct_native_count_telling(native), next = 0;
    /* If the order is not known, only the native frames that are further in than all of Python are kept. */
    if (python->count > 0 && ct_python->layout.minor == 9 && !anchor_by_counting(native, python))
        native_count = count_before_interpreter(native);

    path.count = 0;
    for (const struct ct_native_frame *frame = native->frames; frame != native->frames + native_count; frame++) {
        while (next < python->count && python->frames[next].anchor != 0 && python->frames[next].anchor < frame->top)
            add_python(&path, reader, &python->frames[next++]);
        if (python->count == 0 || frame->role != CT_BINARY_INTERPRETER)
            add(&path, frame->words);
    }
    while (next < python->count)
        add_python(&path, reader, &python->frames[next++]);
    return ct_intern_path(use, root, path.frames, path.count);
}
