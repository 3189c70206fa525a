/* The words in which wrappers describe calls, whatever the library. Journals store these numbers. */
#pragma once

#include <stdint.h>

#include "lib/base/compiler.h"

enum ct_library {
    CT_LIBRARY_MPI,
    CT_LIBRARY_NCCL,
    CT_LIBRARY_CUBLAS,
    CT_LIBRARY_NVSHMEM,
    CT_LIBRARY_CUDA,
    CT_LIBRARY_NVTX,
    CT_LIBRARY_TRACER, /* commtrace itself */
    CT_LIBRARY_COUNT,
};

enum ct_op {
#define CT_OPERATION(name, number, class, label) CT_OP_##name = (number),
#include "lib/format/operation.def"
#undef CT_OPERATION
};

enum ct_op_class {
    CT_CLASS_CONTROL,
    CT_CLASS_OBJECT,
    CT_CLASS_POINT,
    CT_CLASS_REQUEST,
    CT_CLASS_COLLECTIVE,
    CT_CLASS_RMA,
    CT_CLASS_RMA_SYNC,
    CT_CLASS_IO,
    CT_CLASS_BLAS,
    CT_CLASS_DEVICE,
};

enum ct_datatype {
#define CT_DATATYPE(name, number, label) CT_TYPE_##name = (number),
#include "lib/format/datatype.def"
#undef CT_DATATYPE
};

enum ct_reduction {
    CT_REDUCTION_NONE,
    CT_REDUCTION_CUSTOM, /* or any other that is not listed */
    CT_REDUCTION_SUM,
    CT_REDUCTION_PRODUCT,
    CT_REDUCTION_MAX,
    CT_REDUCTION_MIN,
    CT_REDUCTION_AVERAGE,
    CT_REDUCTION_AND,
    CT_REDUCTION_OR,
    CT_REDUCTION_XOR,
    CT_REDUCTION_REPLACE,
};

/* An operation has the flags of its arguments (the low 16 bits) and those of its function (any). */
enum ct_flag {
    CT_FLAG_IN_PLACE = 1 << 0,
    CT_FLAG_NO_SEND = 1 << 1,     /* collective: this rank's send arguments do not count, and were not read */
    CT_FLAG_NO_RECV = 1 << 2,     /* likewise its receive arguments */
    CT_FLAG_CAPTURED = 1 << 3,    /* went into a CUDA graph, and runs at each replay instead of now */
    CT_FLAG_EXCLUSIVE = 1 << 4,   /* a lock */
    CT_FLAG_OFFSET = 1 << 5,      /* I/O: `extra` is the offset in bytes */
    CT_FLAG_IN_KERNEL = 1 << 6,   /* started by device code: `count` bytes in all, in `extra` transfers */
    CT_FLAG_NO_STATUS = 1 << 7,   /* a receive whose status the library leaves unset, so it stays as it was posted */
    CT_FLAG_ANY_SOURCE = 1 << 14, /* a receive that was posted for any source; only the reader sets it */
    CT_FLAG_NEGATIVE = 1 << 15,   /* a count was negative, and is recorded as 0 */

    CT_FLAG_NONBLOCKING = 1 << 16, /* finishes later: by its request if it has one, else at a flush */
    CT_FLAG_PERSISTENT = 1 << 17,  /* only prepared here; each START of its request posts it */
    CT_FLAG_ON_STREAM = 1 << 18,   /* only queued here; it runs on `stream` */
    CT_FLAG_COLLECTIVE = 1 << 19,  /* all members of `object` call it, in one order; implied by CT_CLASS_COLLECTIVE */
    CT_FLAG_VARYING = 1 << 20,     /* a v or w form: sizes differ by rank, and totals are recorded */
    CT_FLAG_TYPED = 1 << 21,       /* a w form */
    CT_FLAG_SYNCHRONOUS = 1 << 22, /* a send that ends only once it is matched */
    CT_FLAG_BUFFERED = 1 << 23,    /* a send that never waits for its receiver */
    CT_FLAG_ANY = 1 << 24,         /* a wait that one of its requests satisfies */
    CT_FLAG_PARTITIONED = 1 << 25, /* matches partitioned operations only */
    CT_FLAG_NO_ARGS = 1 << 26,     /* times only: the library's ABI is unknown */
};

/* Values of `peer` and `tag` that are no rank or tag. */
enum {
    CT_PEER_NONE = -1, /* MPI_PROC_NULL, or an operation without peer or root */
    CT_PEER_ANY = -2,
    CT_PEER_THIS_ROOT = -3, /* MPI_ROOT on an inter-communicator */
    CT_PEER_INVALID = -4,   /* any other negative number */
    CT_TAG_ANY = -1,
};

/* These take any number, since it may come from a damaged journal. */
const char *ct_library_name(unsigned library);
const char *ct_op_label(unsigned op);
const char *ct_datatype_label(unsigned type);
const char *ct_reduction_label(unsigned reduction);

extern const uint8_t ct_op_classes[UINT8_MAX + 1];

CT_INLINE enum ct_op_class ct_op_class(uint8_t op)
{
    return (enum ct_op_class)ct_op_classes[op];
}
