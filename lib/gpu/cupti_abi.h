/* The part of CUPTI's interface that we use. It is the same in CUDA 12 and 13, so the build needs no CUDA headers.
 * Records grow from release to release: these are their beginnings, and their sizes say nothing.
 * abi_test.c compares it all with the real headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum ct_cupti_result {
    CT_CUPTI_SUCCESS = 0,
    CT_CUPTI_ERROR_INVALID_PARAMETER = 1,
    CT_CUPTI_ERROR_NOT_INITIALIZED = 15,
    CT_CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,
};

enum ct_cupti_domain {
    CT_CUPTI_CB_DOMAIN_DRIVER_API = 1,
    CT_CUPTI_CB_DOMAIN_RUNTIME_API = 2,
    CT_CUPTI_CB_DOMAIN_RESOURCE = 3,
    CT_CUPTI_CB_DOMAIN_STATE = 6,
};

/* CUDA 13.0 has 807 ids for the driver's functions, and 523 for the runtime's. */
#define CT_CUPTI_ID_LIMIT 2048

enum ct_cupti_callback_id {
    CT_CUPTI_CBID_RESOURCE_CONTEXT_CREATED = 1,
    CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED = 13,
    CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED = 20,
    CT_CUPTI_CBID_STATE_FATAL_ERROR = 1,
};

enum ct_cupti_site {
    CT_CUPTI_API_ENTER,
    CT_CUPTI_API_EXIT
};

struct ct_cupti_call {
    uint32_t site;
    const char *name;
    const void *parameters; /* laid out like a struct of them */
    const int *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *kept; /* the same word at the entry and the exit */
    uint32_t correlation;
};

struct ct_cupti_resource {
    void *context, *stream;
    const void *descriptor;
};

enum ct_cuda_node_type {
    CT_CU_GRAPH_NODE_TYPE_KERNEL,
    CT_CU_GRAPH_NODE_TYPE_MEMCPY,
    CT_CU_GRAPH_NODE_TYPE_MEMSET
};

struct ct_cupti_graph {
    void *graph, *original_graph, *node, *original_node;
    uint32_t node_type;
};

struct ct_cupti_state {
    uint32_t result;
    const char *message;
};

/* The parameters of cuLaunchKernel and cuLaunchCooperativeKernel. */
struct ct_cuda_launch {
    void *function;
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
};

/* What the first parameter of cuLaunchKernelEx points to. */
struct ct_cuda_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
};

struct ct_cuda_graph_launch {
    void *graph, *stream;
};

enum ct_cupti_kind {
    CT_CUPTI_ACTIVITY_KIND_MEMCPY = 1,
    CT_CUPTI_ACTIVITY_KIND_MEMSET = 2,
    CT_CUPTI_ACTIVITY_KIND_DRIVER = 4,
    CT_CUPTI_ACTIVITY_KIND_RUNTIME = 5,
    CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL = 10,
    CT_CUPTI_ACTIVITY_KIND_MEMCPY2 = 22,
    CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER = 25,
};

enum {
    CT_CUPTI_ACTIVITY_FLAG_FLUSH_FORCED = 1,
    CT_CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER = 5,
    CT_CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER = 9,
    CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES = 2,
    CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD = 1,
    CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH = 2,
    CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD = 8,
};

/* "A" is a CUDA array, which lies in device memory. */
enum ct_cupti_copy_kind {
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_HTOD = 1,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_HTOA,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_ATOH,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_ATOA,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_ATOD,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_DTOA,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_HTOH,
    CT_CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
};

/* Set in the kind of a record that CUPTI has yet to complete. Its headers do not tell of this; it was seen in 13.0. */
#define CT_CUPTI_KIND_PENDING 0x80000000U

/* How all of the records below begin. Times are 0 in the record of work that had not finished. */
struct ct_cupti_record {
    uint32_t kind;
    union {
        uint8_t copy_kind;
        uint32_t counter_kind;
    };
    uint64_t bytes; /* but for a kernel */
    uint64_t start, end;
};

struct ct_cupti_place {
    uint32_t device, context, stream;
};

struct ct_cupti_kernel {
    struct ct_cupti_record record;
    uint64_t unused_1;
    struct ct_cupti_place place;
    uint32_t grid[3], block[3];
    uint32_t unused_2[4];
    uint32_t correlation;
    uint64_t unused_3;
    const char *name;
    uintptr_t stamps_link; /* while it is pending, the address of a pointer to its stamps; see stamps.h */
    uint64_t unused_4[3];
    uint64_t node;
};

/* Nanoseconds of the GPU's clock, or 0 until a flush has found them written. */
struct ct_cupti_stamps {
    uint64_t start, unused[2], end;
};

/* A copy or a memset. */
struct ct_cupti_copy {
    struct ct_cupti_record record;
    struct ct_cupti_place place;
    uint32_t correlation;
    uint64_t unused[2];
    uint64_t node;
};

struct ct_cupti_peer_copy {
    struct ct_cupti_record record;
    struct ct_cupti_place place;
    uint32_t unused_1[4];
    uint32_t correlation;
    uint64_t unused_2;
    uint64_t node;
};

struct ct_cupti_migration {
    struct ct_cupti_record record;
    uint64_t address;
    uint32_t source_device, target_device;
};

struct ct_cupti_counter {
    uint32_t scope, kind, device, enable;
};

typedef void ct_cupti_callback_fn(void *data, uint32_t domain, uint32_t id, const void *details);
typedef void ct_cupti_request_fn(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void ct_cupti_complete_fn(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);
typedef uint64_t ct_cupti_timestamp_fn(void);
