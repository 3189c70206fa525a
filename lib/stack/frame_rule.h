/* How to get from a native frame to its caller's. GCC's unwinder, which is linked in, works that out from the tables
 * that compilers write for exceptions. It is only asked for the rule and never sees a stack, so a damaged stack cannot
 * make it crash, and one rule serves every thread. */
#pragma once

#include <stdint.h>

enum ct_frame_base {
    CT_BASE_UNKNOWN,
    CT_BASE_OUTERMOST, /* the frame has no caller */
    CT_BASE_STACK,     /* the frame's top is the stack pointer + `offset` */
    CT_BASE_FRAME,     /* its top is the frame pointer + `offset` */
    /* The function has aligned its stack. Its top is stored at the frame pointer + `offset`, and the caller's frame
     * pointer at the frame pointer. */
    CT_BASE_STORED,
};

/* The top of a frame is the caller's stack pointer. */
struct ct_frame_rule {
    uint8_t base; /* enum ct_frame_base */
    int32_t offset;
    int32_t return_address_at; /* from the top */
    int32_t frame_pointer_at;  /* where the caller's is saved, from the top; 0 if it is still in its register */
    /* With CT_BASE_FRAME: how far the function's first instructions put the stack pointer below the frame pointer, or
     * -1 if that is not known. */
    int32_t fixed_bytes;
};

/* The rule at an instruction, which must lie in an object that stays loaded meanwhile. */
struct ct_frame_rule ct_frame_rule_at(uintptr_t instruction);
