/* Records one call to cuBLAS. */
#pragma once

#include "interpose/core/wrapper.h"
#include "interpose/cublas/work.h"

#define CT_CUBLAS_NOT_INITIALIZED 1

struct ct_cublas_query;

/* A wrapped function, under the name that programs write: cublasDaxpy for the symbol cublasDaxpy_v2. */
struct ct_cublas_function {
    struct ct_function function;
    struct ct_cublas_query *_Atomic queries; /* one per copy of the library */
};

struct ct_cublas_call {
    struct ct_cublas_function *called;
    uint64_t site;
    const void *real;
};

void ct_cublas_enter_plain(const struct ct_cublas_call *call);
void ct_cublas_enter(const struct ct_cublas_call *call, void *handle, struct ct_blas_work work, int input_type,
                     int result_type);
void ct_cublas_enter_matmul(const struct ct_cublas_call *call, void *a_layout, void *d_layout, void *stream);

/* Returns `status`. */
int ct_cublas_leave(int status);

#define CT_CUBLAS_WRAPPER(symbol, written_as, operation, function_flags, parameters, arguments, enter)                 \
    CT_SYMBOL(symbol, CT_LIBRARY_CUBLAS, operation, function_flags);                                                   \
    CT_EXPORT int symbol parameters                                                                                    \
    {                                                                                                                  \
        static struct ct_cublas_function called = {                                                                    \
            .function = {                                                                                              \
                .name = #written_as, .library = CT_LIBRARY_CUBLAS, .op = (operation), .flags = (function_flags)}};     \
        __typeof__(&(symbol)) real = CT_REAL(symbol);                                                                  \
        if (real == NULL)                                                                                              \
            return CT_CUBLAS_NOT_INITIALIZED;                                                                          \
        if (!ct_call_begin(&called.function))                                                                          \
            return real arguments;                                                                                     \
        const struct ct_cublas_call *call = &(struct ct_cublas_call){&called, CT_CALL_PATH, real};                     \
        enter;                                                                                                         \
        return ct_cublas_leave(real arguments);                                                                        \
    }
