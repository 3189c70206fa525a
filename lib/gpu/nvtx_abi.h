/* The interface between NVTX and a tool. Each library that uses NVTX has tables of functions of its own, and has the
 * tool fill them at its first call. abi_test.c compares this with the real headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CT_NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define CT_NVTX_ENTRY "InitializeInjectionNvtx2"

/* The domain of our own ranges. */
#define CT_NVTX_OWN_DOMAIN "commtrace"

enum {
    CT_NVTX_VERSION = 3,
    CT_NVTX_NO_PUSH_POP_TRACKING = -2,
    CT_NVTX_ETID_CALLBACKS = 1,
    CT_NVTX_ETID_VERSIONINFO = 3,
    CT_NVTX_CB_MODULE_CORE = 1,
    CT_NVTX_CB_MODULE_CORE2 = 5,
    CT_NVTX_CB_MODULE_SIZE = 7,
    CT_NVTX_MESSAGE_TYPE_ASCII = 1,
    CT_NVTX_MESSAGE_TYPE_UNICODE = 2,
    CT_NVTX_MESSAGE_TYPE_REGISTERED = 3,
};

enum ct_nvtx_id {
    CT_NVTX_CBID_CORE_MarkEx = 1,
    CT_NVTX_CBID_CORE_MarkA = 2,
    CT_NVTX_CBID_CORE_MarkW = 3,
    CT_NVTX_CBID_CORE_RangeStartEx = 4,
    CT_NVTX_CBID_CORE_RangeStartA = 5,
    CT_NVTX_CBID_CORE_RangeStartW = 6,
    CT_NVTX_CBID_CORE_RangeEnd = 7,
    CT_NVTX_CBID_CORE_RangePushEx = 8,
    CT_NVTX_CBID_CORE_RangePushA = 9,
    CT_NVTX_CBID_CORE_RangePushW = 10,
    CT_NVTX_CBID_CORE_RangePop = 11,

    CT_NVTX_CBID_CORE2_DomainMarkEx = 1,
    CT_NVTX_CBID_CORE2_DomainRangeStartEx = 2,
    CT_NVTX_CBID_CORE2_DomainRangeEnd = 3,
    CT_NVTX_CBID_CORE2_DomainRangePushEx = 4,
    CT_NVTX_CBID_CORE2_DomainRangePop = 5,
    CT_NVTX_CBID_CORE2_DomainRegisterStringA = 10,
    CT_NVTX_CBID_CORE2_DomainRegisterStringW = 11,
    CT_NVTX_CBID_CORE2_DomainCreateA = 12,
    CT_NVTX_CBID_CORE2_DomainCreateW = 13,

    CT_NVTX_ID_LIMIT = 16, /* in any module */
};

struct ct_nvtx_event {
    uint16_t version, size;
    uint32_t category;
    int32_t color_type;
    uint32_t color;
    int32_t payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

typedef void (*ct_nvtx_function)(void);

struct ct_nvtx_callbacks {
    size_t size;
    /* Gives the places where a module's functions go, by id. */
    int (*get_slots)(uint32_t module, ct_nvtx_function ***slots, unsigned *count);
};

struct ct_nvtx_version {
    size_t size;
    uint32_t version, reserved;
    void (*set_tool_version)(uint32_t version);
};

typedef const void *ct_nvtx_get_table_fn(uint32_t id);
typedef int ct_nvtx_entry_fn(ct_nvtx_get_table_fn *get_table);

/* The extension for payloads. Its ranges share the stacks of the others, and may be ended by their functions. */
enum {
    CT_NVTX_EXT_PAYLOAD_MODULEID = 2,
    CT_NVTX3EXT_CBID_nvtxRangePushPayload = 3,
    CT_NVTX3EXT_CBID_nvtxRangePopPayload = 4,
};

struct ct_nvtx_segment {
    size_t id, slot_count;
    ct_nvtx_function *slots;
};

struct ct_nvtx_extension {
    uint16_t version, size, module, compatibility;
    size_t segment_count;
    struct ct_nvtx_segment *segments;
};
