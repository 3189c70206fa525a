/* The form of a wrapper, into which the rows of a library's table expand. It follows a CT_SYMBOL of the same name.
 *
 * `enter` and `leave` are calls of the library's own functions, which must reach ct_call_enter and ct_call_leave. They
 * may use the parameters, `call` (a struct ct_wrapped *), `real`, and in `leave` also `result`. */
#pragma once

#include "interpose/core/symbol.h"

/* Removes the parentheses from a list of parameters or arguments. */
#define CT_UNWRAP(...) __VA_ARGS__

struct ct_wrapped {
    const struct ct_function *function;
    uint64_t site;
    const void *real; /* for ct_symbol_beside */
    uint64_t kept[4]; /* whatever `enter` wants to tell `leave` */
};

CT_INLINE void ct_wrapped_enter(const struct ct_wrapped *call, struct ct_words words)
{
    ct_call_enter(call->function, call->site, words);
}

/* `absent` is the result when there is no real function. */
#define CT_WRAPPER(type, symbol, parameters, arguments, absent, enter, leave)                                          \
    CT_EXPORT type symbol parameters                                                                                   \
    {                                                                                                                  \
        __typeof__(&(symbol)) real = CT_REAL(symbol);                                                                  \
        if (real == NULL)                                                                                              \
            return absent;                                                                                             \
        if (!ct_call_begin(&ct_symbol_##symbol.function))                                                              \
            return real arguments;                                                                                     \
        struct ct_wrapped *call = &(struct ct_wrapped){&ct_symbol_##symbol.function, CT_CALL_PATH, real, {0}};         \
        enter;                                                                                                         \
        type result = real arguments;                                                                                  \
        leave;                                                                                                         \
        return result;                                                                                                 \
    }

#define CT_VOID_WRAPPER(symbol, parameters, arguments, enter, leave)                                                   \
    CT_EXPORT void symbol parameters                                                                                   \
    {                                                                                                                  \
        __typeof__(&(symbol)) real = CT_REAL(symbol);                                                                  \
        if (real == NULL)                                                                                              \
            return;                                                                                                    \
        if (!ct_call_begin(&ct_symbol_##symbol.function)) {                                                            \
            real arguments;                                                                                            \
            return;                                                                                                    \
        }                                                                                                              \
        struct ct_wrapped *call = &(struct ct_wrapped){&ct_symbol_##symbol.function, CT_CALL_PATH, real, {0}};         \
        enter;                                                                                                         \
        real arguments;                                                                                                \
        leave;                                                                                                         \
    }
