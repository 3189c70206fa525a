#include "lib/stack/frame_rule.h"

#include <stddef.h>
#include <string.h>

/* DWARF's numbers for the registers, and how many of them libgcc keeps. */
enum {
#if defined(__x86_64__)
    FRAME_POINTER = 6,
    STACK_POINTER = 7,
    RETURN_ADDRESS = 16,
    REGISTER_COUNT = 18
#else
    FRAME_POINTER = 29,
    STACK_POINTER = 31,
    RETURN_ADDRESS = 30,
    REGISTER_COUNT = 98
#endif
};

/* libgcc has had these two functions and their structs unchanged since GCC 3.0, but installs no header for them. */
struct frame_state {
    void *cfa, *eh_pointer;
    long cfa_offset, arguments_size;
    long saved_at[REGISTER_COUNT];
    unsigned short cfa_register, return_column;
    char how_saved[REGISTER_COUNT];
};

enum {
    NOT_SAVED,
    SAVED_AT_OFFSET
};

struct bases {
    void *text, *data;
    const uint8_t *function;
};

const uint8_t *find_description(uintptr_t instruction, struct bases *bases) __asm__("_Unwind_Find_FDE");
struct frame_state *find_state(uintptr_t instruction, struct frame_state *state) __asm__("__frame_state_for");

#if defined(__x86_64__)

/* libgcc gives no state where the top of the frame is an expression. Compilers write only one of those, for a function
 * that aligns its stack: DW_CFA_def_cfa_expression, 3 bytes, DW_OP_breg6, a small negative offset, DW_OP_deref. */
static struct ct_frame_rule rule_of_aligning_function(const uint8_t *description)
{
    uint32_t length = 0;
    memcpy(&length, description, sizeof length);
    const uint8_t *end = description + sizeof length + length;
    const uint8_t *found = memmem(description, (size_t)(end - description), "\x0f\x03\x76", 3);
    if (found == NULL || found + 5 > end || (found[3] & 0xc0) != 0x40 || found[4] != 0x06)
        return (struct ct_frame_rule){.base = CT_BASE_UNKNOWN};
    return (struct ct_frame_rule){.base = CT_BASE_STORED, .offset = found[3] - 0x80, .return_address_at = -8};
}

/* A function with a frame pointer begins with "mov %rsp,%rbp", pushes the registers that it saves, and subtracts the
 * size of its variables. */
static int32_t fixed_bytes_of(const uint8_t *function, uintptr_t instruction, const struct frame_state *state)
{
    const size_t prologue_bytes = 96, subtraction_bytes = 7;
    size_t length = instruction - (uintptr_t)function;
    const uint8_t *end = function + (length < prologue_bytes ? length : prologue_bytes);
    const uint8_t *at = memmem(function, (size_t)(end - function), "\x48\x89\xe5", 3);
    if (at == NULL)
        return -1;
    long lowest = 0;
    for (int i = 0; i < RETURN_ADDRESS; i++) {
        if (state->how_saved[i] == SAVED_AT_OFFSET && state->saved_at[i] < lowest)
            lowest = state->saved_at[i];
    }
    int32_t pushed = (int32_t)(-lowest - state->cfa_offset);
    for (; at + 4 <= end; at++) {
        int32_t size = 0;
        if (memcmp(at, "\x48\x83\xec", 3) == 0)
            return pushed + at[3];
        if (at + subtraction_bytes <= end && memcmp(at, "\x48\x81\xec", 3) == 0) {
            memcpy(&size, at + 3, sizeof size);
            return size > 0 && size < 1 << 30 ? pushed + size : -1;
        }
    }
    return pushed;
}

#else

/* On aarch64 the top is an expression only in a frame that holds SVE's vectors, whose size only the processor knows. A
 * walk ends there. */
static struct ct_frame_rule rule_of_aligning_function(const uint8_t *description)
{
    (void)description;
    return (struct ct_frame_rule){.base = CT_BASE_UNKNOWN};
}

static int32_t fixed_bytes_of(const uint8_t *function, uintptr_t instruction, const struct frame_state *state)
{
    (void)function, (void)instruction, (void)state;
    return -1;
}

#endif

struct ct_frame_rule ct_frame_rule_at(uintptr_t instruction)
{
    struct ct_frame_rule rule = {.base = CT_BASE_UNKNOWN};
    struct bases bases;
    struct frame_state state;
    /* Without a description, libgcc would look for a signal's frame on a stack that it has not been given. */
    const uint8_t *description = find_description(instruction, &bases);
    if (description == NULL)
        return rule;
    if (find_state(instruction, &state) == NULL)
        return rule_of_aligning_function(description);
    /* On aarch64, a function that has called no other may still have its return address in a register. */
    if (state.how_saved[RETURN_ADDRESS] == NOT_SAVED)
        return rule;
    if (state.how_saved[RETURN_ADDRESS] != SAVED_AT_OFFSET)
        return (struct ct_frame_rule){.base = CT_BASE_OUTERMOST};
    long return_address_at = state.saved_at[RETURN_ADDRESS];
    if (return_address_at >= 0 || return_address_at < INT32_MIN || state.cfa_offset != (int32_t)state.cfa_offset ||
        (state.cfa_register != STACK_POINTER && state.cfa_register != FRAME_POINTER) ||
        state.how_saved[FRAME_POINTER] > SAVED_AT_OFFSET)
        return rule;

    rule.base = state.cfa_register == STACK_POINTER ? CT_BASE_STACK : CT_BASE_FRAME;
    rule.offset = (int32_t)state.cfa_offset;
    rule.return_address_at = (int32_t)return_address_at;
    if (state.how_saved[FRAME_POINTER] == SAVED_AT_OFFSET)
        rule.frame_pointer_at = (int32_t)state.saved_at[FRAME_POINTER];
    if (rule.base == CT_BASE_FRAME)
        rule.fixed_bytes = fixed_bytes_of(bases.function, instruction, &state);
    return rule;
}
