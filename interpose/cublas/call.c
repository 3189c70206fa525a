#include "interpose/cublas/call.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/gpu/gpu.h"
#include "lib/record/record.h"

/* In the batch modes after this one, such as the grouped one, each matrix has sizes of its own. */
#define BATCH_MODE_POINTER_ARRAY 1

/* Values of cublasLtMatrixLayoutAttribute_t. */
enum {
    LAYOUT_TYPE = 0,
    LAYOUT_ROWS = 2,
    LAYOUT_COLUMNS = 3,
    LAYOUT_BATCH_COUNT = 5,
    LAYOUT_BATCH_MODE = 8,
};

typedef int get_stream_fn(void *handle, void **stream);
typedef int get_layout_fn(void *layout, int attribute, void *value, size_t size, size_t *written);

/* The function that tells what a handle or a layout holds, in the copy of the library that has `real`. */
struct ct_cublas_query {
    const void *real;
    void *function;
    struct ct_cublas_query *next;
};

static void *find_query(const struct ct_cublas_call *call, const char *name)
{
    struct ct_cublas_query *query = call->called->queries;
    while (query != NULL && query->real != call->real)
        query = query->next;
    if (query != NULL)
        return query->function;

    void *function = ct_symbol_beside(call->real, name);
    int saved_errno = errno;
    query = malloc(sizeof *query);
    errno = saved_errno;
    if (query != NULL) {
        *query = (struct ct_cublas_query){call->real, function, NULL};
        while (!atomic_compare_exchange_weak(&call->called->queries, &query->next, query)) {
        }
    }
    return function;
}

static void enter(const struct ct_cublas_call *call, struct ct_words words)
{
    ct_gpu_attach();
    ct_call_enter(&call->called->function, call->site, words);
}

static void enter_on_stream(const struct ct_cublas_call *call, struct ct_blas_args args, void *stream)
{
    args.stream = (uintptr_t)stream;
    args.flags = ct_gpu_is_capturing(stream) ? CT_FLAG_CAPTURED : 0;
    enter(call, ct_blas_args_pack(args));
}

void ct_cublas_enter_plain(const struct ct_cublas_call *call)
{
    enter(call, ct_args_pack((struct ct_args){.peer = CT_PEER_NONE}));
}

void ct_cublas_enter(const struct ct_cublas_call *call, void *handle, struct ct_blas_work work, int input_type,
                     int result_type)
{
    get_stream_fn *get_stream = find_query(call, "cublasGetStream_v2");
    void *stream = NULL;
    if (get_stream != NULL && handle != NULL)
        get_stream(handle, &stream);
    enter_on_stream(call, ct_blas_describe(&work, input_type, result_type), stream);
}

struct matrix {
    int32_t type;
    int64_t rows, columns;
    int32_t batch;
    uint32_t batch_mode;
};

static struct matrix read_layout(get_layout_fn *get, void *layout)
{
    struct matrix matrix = {.type = CT_CUDA_UNKNOWN, .batch = 1};
    size_t written = 0;
    if (get != NULL && layout != NULL) {
        get(layout, LAYOUT_TYPE, &matrix.type, sizeof matrix.type, &written);
        get(layout, LAYOUT_ROWS, &matrix.rows, sizeof matrix.rows, &written);
        get(layout, LAYOUT_COLUMNS, &matrix.columns, sizeof matrix.columns, &written);
        get(layout, LAYOUT_BATCH_COUNT, &matrix.batch, sizeof matrix.batch, &written);
        get(layout, LAYOUT_BATCH_MODE, &matrix.batch_mode, sizeof matrix.batch_mode, &written);
    }
    return matrix;
}

void ct_cublas_enter_matmul(const struct ct_cublas_call *call, void *a_layout, void *d_layout, void *stream)
{
    get_layout_fn *get = find_query(call, "cublasLtMatrixLayoutGetAttribute");
    struct matrix a = read_layout(get, a_layout);
    struct matrix d = read_layout(get, d_layout);
    if (a.batch_mode > BATCH_MODE_POINTER_ARRAY || d.batch_mode > BATCH_MODE_POINTER_ARRAY) {
        ct_record_limitation("grouped cublasLtMatmul calls have no sizes, FLOPs or bytes, since those lie on the GPU");
        a.rows = a.columns = d.rows = d.columns = 0;
    }
    /* Transposed or not, A shares one size with the result, and its other one is k. */
    int64_t k = a.rows == d.rows ? a.columns : a.rows;
    struct ct_blas_work work = ct_blas_batch(ct_blas_gemm(d.rows, d.columns, k), d.batch);
    enter_on_stream(call, ct_blas_describe(&work, a.type, d.type), stream);
}

int ct_cublas_leave(int status)
{
    if (status != 0)
        ct_call_leave_with(CT_DETAIL_FAILED, (struct ct_words){{(uint64_t)status}});
    else
        ct_call_leave();
    return status;
}
