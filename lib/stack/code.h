/* What is known about an address in this process's native code: its binary, and the rule of its frame. */
#pragma once

#include <stdatomic.h>

#include "lib/format/stack_records.h"
#include "lib/stack/frame_rule.h"

/* Frames of some binaries would only clutter a path. */
enum ct_binary_role {
    CT_BINARY_ORDINARY,
    CT_BINARY_TRACER,
    CT_BINARY_C_LIBRARY,
    CT_BINARY_INTERPRETER,
};

struct ct_code_point {
    struct ct_frame_words frame; /* all zeros if the address lies in no binary */
    struct ct_frame_rule rule;
    uint8_t role; /* enum ct_binary_role */
};

/* How many objects the loader has unloaded. Whatever is remembered about an address holds only while this stands. */
extern _Atomic uint64_t ct_code_unload_count __attribute__((visibility("hidden")));

/* Brings that count up to date, and returns how many objects have been loaded. It needs no lock. */
uint64_t ct_code_count_objects(void);

/* Hold ct_stack_lock for these two. The first forgets what the loader has outdated, and comes before a walk. The second
 * defines the binary in the journal. */
void ct_code_refresh(void);
struct ct_code_point ct_code_at(uintptr_t return_address);

/* For a forked child. */
void ct_code_forget(void);
