/* The exported NCCL functions, one for each row of nccl.def. */
#include "interpose/nccl/calls.h"
#include "interpose/nccl/library.h"

/* As CT_WRAPPER, but NCCL's calls to itself also pass unrecorded when they come on its own threads. */
#define CT_NCCL(symbol, op, flags, parameters, arguments, enter, leave)                                                \
    CT_SYMBOL(symbol, CT_LIBRARY_NCCL, op, flags);                                                                     \
    CT_EXPORT int symbol parameters                                                                                    \
    {                                                                                                                  \
        __typeof__(&(symbol)) real = CT_REAL(symbol);                                                                  \
        if (real == NULL)                                                                                              \
            return CT_NCCL_SYSTEM_ERROR;                                                                               \
        if (ct_nccl_library_holds(ct_nccl_library(real), CT_CALL_SITE) ||                                              \
            !ct_call_begin(&ct_symbol_##symbol.function))                                                              \
            return real arguments;                                                                                     \
        struct ct_wrapped *call = &(struct ct_wrapped){&ct_symbol_##symbol.function, CT_CALL_PATH, real, {0}};         \
        enter;                                                                                                         \
        int result = real arguments;                                                                                   \
        leave;                                                                                                         \
        return result;                                                                                                 \
    }

#include "interpose/nccl/nccl.def"
