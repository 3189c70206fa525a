/* The element types and reductions that the workloads use, named as nccl-tests names them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum ct_element {
    CT_ELEMENT_INT8,
    CT_ELEMENT_UINT8,
    CT_ELEMENT_INT32,
    CT_ELEMENT_UINT32,
    CT_ELEMENT_INT64,
    CT_ELEMENT_UINT64,
    CT_ELEMENT_HALF,
    CT_ELEMENT_FLOAT,
    CT_ELEMENT_DOUBLE,
    CT_ELEMENT_BFLOAT16,
    CT_ELEMENT_F8E4M3,
    CT_ELEMENT_F8E5M2,
    CT_ELEMENT_COUNT,
};

enum ct_reduce_op {
    CT_REDUCE_SUM,
    CT_REDUCE_PROD,
    CT_REDUCE_MAX,
    CT_REDUCE_MIN,
    CT_REDUCE_AVG,
    CT_REDUCE_COUNT,
};

/* Both end with NULL. */
extern const char *const ct_element_names[CT_ELEMENT_COUNT + 1];
extern const char *const ct_reduce_op_names[CT_REDUCE_COUNT + 1];

size_t ct_element_size(enum ct_element type);
bool ct_element_is_integer(enum ct_element type);

/* The type holds every integer below 2 to this power exactly. */
int ct_element_digits(enum ct_element type);

/* `value` is not negative and is within the type's range. */
void ct_element_store(enum ct_element type, double value, void *element);
double ct_element_load(enum ct_element type, const void *element);
