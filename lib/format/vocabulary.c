#include "lib/format/vocabulary.h"

#include <stddef.h>

const uint8_t ct_op_classes[UINT8_MAX + 1] = {
#define CT_OPERATION(name, number, class, label) [number] = CT_CLASS_##class,
#include "lib/format/operation.def"
#undef CT_OPERATION
};

const char *ct_library_name(unsigned library)
{
    static const char *const names[] = {"MPI", "NCCL", "cuBLAS", "NVSHMEM", "CUDA", "NVTX", "commtrace"};
    _Static_assert(CT_LENGTH(names) == CT_LIBRARY_COUNT, "a name per library");
    return library < CT_LENGTH(names) ? names[library] : "unknown";
}

const char *ct_op_label(unsigned op)
{
    static const char *const labels[] = {
#define CT_OPERATION(name, number, class, label) [number] = (label),
#include "lib/format/operation.def"
#undef CT_OPERATION
    };
    return op < CT_LENGTH(labels) && labels[op] != NULL ? labels[op] : "unknown";
}

const char *ct_datatype_label(unsigned type)
{
    static const char *const labels[] = {
#define CT_DATATYPE(name, number, label) [number] = (label),
#include "lib/format/datatype.def"
#undef CT_DATATYPE
    };
    return type < CT_LENGTH(labels) && labels[type] != NULL ? labels[type] : "unknown";
}

const char *ct_reduction_label(unsigned reduction)
{
    static const char *const labels[] = {"",    "custom", "sum", "prod", "max",    "min",
                                         "avg", "and",    "or",  "xor",  "replace"};
    return reduction < CT_LENGTH(labels) ? labels[reduction] : "unknown";
}
