/* Prints the declarations that the table of cuBLAS functions expands to. */
#include <stdio.h>

#include "interpose/cublas/cublas_types.def"

#define UNWRAP(...) __VA_ARGS__
#define TEXT(...) #__VA_ARGS__
#define PRINT(...) puts(TEXT(__VA_ARGS__));
#define ROW(symbol, parameters) PRINT(int symbol(void *handle, UNWRAP parameters))
#define TYPED_ROW(prefix, input, result, name, ending, parameters, ...)                                                \
    ROW(SIZED(cublas##prefix##name##ending), parameters)
#define CT_BLAS(types, ...) CT_BLAS_##types(TYPED_ROW, __VA_ARGS__)
#define CT_BLAS_EX(name, input, result, parameters, ...) ROW(SIZED(cublas##name), parameters)

int main(void)
{
#define CT_SIZE int
#define SIZED(name) name
#include "interpose/cublas/cublas.def"
#undef CT_SIZE
#undef SIZED

#define CT_SIZE int64_t
#define SIZED(name) name##_64
#include "interpose/cublas/cublas.def"
    return 0;
}
