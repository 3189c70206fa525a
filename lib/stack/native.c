#include "lib/stack/native.h"

#include <unistd.h>

/* Besides its fixed bytes, a frame may hold this many of arguments that were pushed for a call. */
#define PUSHED_BYTES 32

struct walk {
    struct ct_registers registers;
    struct ct_peek *peek;
    ct_translate_fn *translate;
    size_t most;
    struct ct_native_stack *stack;
};

static void depend_on(struct ct_native_stack *stack, uintptr_t address, uint64_t value)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    stack->words[stack->word_count++] = (struct ct_stack_word){(const volatile uint64_t *)address, value};
}

/* A frame's words lie between its stack pointer and its top. */
static bool read_word(struct walk *walk, uintptr_t address, uint64_t *value)
{
    return address >= walk->registers.stack_pointer && ct_peek(walk->peek, address, sizeof *value, value);
}

/* Most functions use the frame pointer's register for something else, which changes from call to call. So the walk
 * depends on a saved one only once a rule has used it. */
static uintptr_t use_frame_pointer(struct walk *walk)
{
    struct ct_registers *registers = &walk->registers;
    if (registers->frame_pointer_at != 0)
        depend_on(walk->stack, registers->frame_pointer_at, registers->frame_pointer);
    registers->frame_pointer_at = 0;
    return registers->frame_pointer;
}

/* Moves the registers to the caller's frame. */
static bool step(struct walk *walk, struct ct_frame_rule rule)
{
    struct ct_registers *registers = &walk->registers;
    if (rule.base < CT_BASE_STACK || (rule.base != CT_BASE_STACK && registers->lacks_frame_pointer))
        return false;
    uintptr_t base = rule.base == CT_BASE_STACK ? registers->stack_pointer : use_frame_pointer(walk);
    uint64_t top = base + (uintptr_t)(intptr_t)rule.offset;
    uintptr_t saved_at = rule.frame_pointer_at != 0 ? top + (uintptr_t)(intptr_t)rule.frame_pointer_at : 0;
    if (rule.base == CT_BASE_STORED) {
        uintptr_t stored_at = top;
        if (!read_word(walk, stored_at, &top))
            return false;
        depend_on(walk->stack, stored_at, top);
        saved_at = base;
    }

    uint64_t return_address = 0, frame_pointer = 0;
    uintptr_t return_address_at = top + (uintptr_t)(intptr_t)rule.return_address_at;
    if (!read_word(walk, return_address_at, &return_address))
        return false;
    depend_on(walk->stack, return_address_at, return_address);
    /* A function that was interrupted as it returned may have restored the register already. */
    if (saved_at != 0 && read_word(walk, saved_at, &frame_pointer))
        *registers = (struct ct_registers){.frame_pointer = frame_pointer, .frame_pointer_at = saved_at};
    registers->return_address = return_address;
    registers->stack_pointer = top;
    return true;
}

static uintptr_t own_address(const struct walk *walk, uintptr_t address)
{
#if defined(__aarch64__)
    address &= (UINT64_C(1) << 48) - 1; /* the upper bits may hold a signature */
#endif
    return walk->translate != NULL ? walk->translate(address) : address;
}

/* Returns the rule of the last frame. */
static struct ct_frame_rule walk_on(struct walk *walk)
{
    struct ct_native_stack *stack = walk->stack;
    for (size_t steps = stack->count;; steps++) {
        uintptr_t address = own_address(walk, walk->registers.return_address);
        struct ct_code_point point = address != 0 ? ct_code_at(address) : (struct ct_code_point){0};
        /* A call from generated code keeps that one frame, so that it has a site. */
        if (point.frame.code == 0 && (stack->count > 0 || walk->translate != NULL))
            return point.rule;
        struct ct_native_frame *frame = &stack->frames[stack->count];
        *frame = (struct ct_native_frame){point.frame, address, 0, point.role, (uint16_t)stack->word_count};
        stack->count += point.role != CT_BINARY_TRACER;
        if (point.rule.base == CT_BASE_OUTERMOST)
            frame->top = UINTPTR_MAX;
        if (stack->count >= walk->most || steps + 1 >= CT_NATIVE_MAX_FRAMES || !step(walk, point.rule))
            return point.rule;
        frame->top = walk->registers.stack_pointer;
    }
}

/* Whether an x86-64 call ends at this address: E8 and a distance, or FF with 2 in the middle of its next byte. */
static bool follows_call(uintptr_t address)
{
    uint8_t bytes[7];
    if (!ct_peek_once(getpid(), address - sizeof bytes, sizeof bytes, bytes))
        return false;
    bool is_call = bytes[sizeof bytes - 5] == 0xe8;
    for (size_t i = 0; i + 2 <= sizeof bytes; i++)
        is_call |= bytes[i] == 0xff && (bytes[i + 1] & 0x38) == 0x10;
    return is_call;
}

/* Of a blocked thread, the kernel tells the stack pointer but not the frame pointer. The function's first instructions
 * tell how far apart the two are, unless it has moved its stack pointer since. So a value counts only if it leads to
 * a return address, and from there to the very start of the thread. */
static void recover_frame_pointer(struct walk *walk, struct ct_frame_rule rule)
{
    struct ct_native_stack *stack = walk->stack;
    const struct ct_registers stuck = walk->registers;
    const size_t count = stack->count, word_count = stack->word_count;
    for (uintptr_t pushed = 0; pushed <= PUSHED_BYTES; pushed += sizeof(uint64_t)) {
        walk->registers = (struct ct_registers){.stack_pointer = stuck.stack_pointer,
                                                .frame_pointer = stuck.stack_pointer + rule.fixed_bytes + pushed};
        if (step(walk, rule) && follows_call(own_address(walk, walk->registers.return_address))) {
            stack->frames[count - 1].top = walk->registers.stack_pointer;
            walk_on(walk);
            if (ct_native_is_whole(stack))
                return;
        }
        stack->count = count;
        stack->word_count = word_count;
        stack->frames[count - 1].top = 0;
    }
}

void ct_native_walk(struct ct_registers registers, struct ct_peek *peek, ct_translate_fn *translate, size_t most,
                    struct ct_native_stack *stack)
{
    struct walk walk = {registers, peek, translate, most, stack};
    stack->count = stack->word_count = 0;
    ct_code_refresh();
    struct ct_frame_rule last = walk_on(&walk);
    if (last.base == CT_BASE_FRAME && walk.registers.lacks_frame_pointer && last.fixed_bytes >= 0 && stack->count > 0 &&
        stack->count + 1 < most)
        recover_frame_pointer(&walk, last);
}

size_t ct_native_count_telling(const struct ct_native_stack *native)
{
    size_t count = native->count;
    if (count > 1 && ct_native_is_whole(native)) {
        count--;
        while (count > 1 && native->frames[count - 1].role == CT_BINARY_C_LIBRARY)
            count--;
    }
    return count;
}
