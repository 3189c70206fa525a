/* The texts behind NVTX's handles of domains and strings. No function here takes a lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <wchar.h>

/* Longer names are cut. */
#define CT_NVTX_NAME_BYTES 1024

enum ct_nvtx_name_kind {
    CT_NVTX_NAME_DOMAIN,
    CT_NVTX_NAME_STRING
};

/* Lasts as long as the process. */
struct ct_nvtx_name {
    struct ct_nvtx_name *_Atomic children[4];
    uintptr_t handle;
    enum ct_nvtx_name_kind kind;
    uint32_t number;             /* of a domain, from 1 */
    bool is_ignored;             /* a domain that only repeats the wrapped calls */
    _Atomic uint32_t defined_in; /* for the caller */
    char text[];
};

/* Remembers the text of another tool's handle or, if `handle` is 0, makes a handle. Returns the handle. */
uintptr_t ct_nvtx_names_add(enum ct_nvtx_name_kind kind, uintptr_t handle, const char *text);

struct ct_nvtx_name *ct_nvtx_names_find(enum ct_nvtx_name_kind kind, uintptr_t handle);

/* Converts to UTF-8, whatever the locale. Returns `out`. */
const char *ct_nvtx_names_narrow(const wchar_t *text, char out[CT_NVTX_NAME_BYTES]);
