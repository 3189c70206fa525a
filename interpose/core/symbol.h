/* The functions that we export in another library's name, and the real function behind each. */
#pragma once

#include <stdatomic.h>

#include "lib/record/call.h"

struct ct_route;

struct ct_symbol {
    void *_Atomic real; /* set if one real function serves every caller */
    struct ct_function function;
    struct ct_route *_Atomic routes; /* else one per calling object, since each may need its own copy */
    void *_Atomic looked_up;         /* what dlsym found when it gave the program our wrapper instead */
} __attribute__((aligned(64)));

/* Defines ct_symbol_<symbol>. The linker gathers them all into the table that our dlsym searches. */
#define CT_SYMBOL(symbol, symbol_library, symbol_op, symbol_flags)                                                     \
    static struct ct_symbol ct_symbol_##symbol __attribute__((used, section("ct_symbols"))) = {                        \
        .function = {.name = #symbol, .library = (symbol_library), .op = (symbol_op), .flags = (symbol_flags)}}

/* The real function, for use directly in the exported function `symbol`. */
#define CT_REAL(symbol) ((__typeof__(&(symbol)))ct_symbol_real(&ct_symbol_##symbol, CT_CALL_SITE))

struct ct_symbol *ct_symbol_named(const char *name);

void *ct_symbol_resolve(struct ct_symbol *symbol, uintptr_t site);

/* The function that a call from `site` would have reached without us. If there is none, tells the user and returns
 * NULL, and the next call looks again. Keeps errno. */
CT_INLINE void *ct_symbol_real(struct ct_symbol *symbol, uintptr_t site)
{
    void *real = atomic_load_explicit(&symbol->real, memory_order_acquire);
    return CT_LIKELY(real != NULL) ? real : ct_symbol_resolve(symbol, site);
}

/* Arranges for calls through a pointer to our wrapper to reach `real`. Fails if they already reach another copy. */
bool ct_symbol_adopt(struct ct_symbol *symbol, void *real);

/* Any function or variable of the library that holds the function `real`, for a wrapper's own questions to it. Never a
 * wrapper; NULL if there is none. Slow, so keep the result. Keeps errno. */
void *ct_symbol_beside(const void *real, const char *name);
