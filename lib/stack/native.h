/* Walks a native stack by the rules of its frames. Whatever cannot be read or makes no sense ends the walk. */
#pragma once

#include "lib/stack/code.h"
#include "lib/stack/peek.h"

/* More than a path keeps, since the interpreter's frames are left out of that. */
#define CT_NATIVE_MAX_FRAMES 512

struct ct_registers {
    uintptr_t return_address; /* for a thread that was interrupted, its next instruction + 1 */
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
    uintptr_t frame_pointer_at; /* where that was read from, or 0 */
    bool lacks_frame_pointer;
};

struct ct_native_frame {
    struct ct_frame_words words;
    uintptr_t return_address; /* as an address of this process */
    uintptr_t top;            /* UINTPTR_MAX in the outermost frame of a whole stack, and 0 in that of a cut one */
    uint8_t role;             /* enum ct_binary_role */
    uint16_t word_count;      /* how many words of the stack led to this frame */
};

/* A word of the stack that the walk depended on. */
struct ct_stack_word {
    const volatile uint64_t *at;
    uint64_t value;
};

struct ct_native_stack {
    size_t count, word_count;
    struct ct_native_frame frames[CT_NATIVE_MAX_FRAMES]; /* innermost first */
    /* In the order of reading. Another walk from the same registers that finds the same words finds the same frames. */
    struct ct_stack_word words[3 * CT_NATIVE_MAX_FRAMES];
};

/* For another process: the address at which this one has the same code, or 0. */
typedef uintptr_t ct_translate_fn(uintptr_t address);

/* Hold ct_stack_lock. `translate` is NULL for this process. Stops after `most` frames, not counting the tracer's. */
void ct_native_walk(struct ct_registers registers, struct ct_peek *peek, ct_translate_fn *translate, size_t most,
                    struct ct_native_stack *stack);

/* Every thread begins with the same frames of the C library, which say nothing. This counts the others. */
size_t ct_native_count_telling(const struct ct_native_stack *native);

static inline bool ct_native_is_whole(const struct ct_native_stack *stack)
{
    return stack->count > 0 && stack->frames[stack->count - 1].top == UINTPTR_MAX;
}
