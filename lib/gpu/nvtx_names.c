#include "lib/gpu/nvtx_names.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "lib/gpu/nvtx_abi.h"

/* The names form a tree. Each takes the first free place on the path that the digits of its handle's hash spell out, so
 * 500,000 of them are about ten levels deep. Places are only ever filled, so nobody needs a lock, not even in a forked
 * child. */
static struct ct_nvtx_name *_Atomic root;
static _Atomic uint32_t domain_count;

/* Follows the path to its end, which is returned. `found` gets the last name on it with this handle. A handle that
 * another tool has reused is further down the same path, since the hash is rotated and never runs out. */
static struct ct_nvtx_name *_Atomic *walk(enum ct_nvtx_name_kind kind, uintptr_t handle, struct ct_nvtx_name **found)
{
    uint64_t hash = XXH3_64bits(&handle, sizeof handle);
    struct ct_nvtx_name *_Atomic *place = &root;
    *found = NULL;
    for (struct ct_nvtx_name *name; (name = *place) != NULL; hash = hash >> 2 | hash << 62) {
        if (name->handle == handle && name->kind == kind)
            *found = name;
        place = &name->children[hash & 3];
    }
    return place;
}

struct ct_nvtx_name *ct_nvtx_names_find(enum ct_nvtx_name_kind kind, uintptr_t handle)
{
    struct ct_nvtx_name *name;
    walk(kind, handle, &name);
    return name;
}

uintptr_t ct_nvtx_names_add(enum ct_nvtx_name_kind kind, uintptr_t handle, const char *text)
{
    text = text != NULL ? text : "";
    size_t length = strnlen(text, CT_NVTX_NAME_BYTES - 1);
    /* A text that is registered again and again gets the same handle, and so takes no more memory. */
    handle = handle != 0 ? handle : XXH3_64bits(text, length) | 1;
    struct ct_nvtx_name *name = ct_nvtx_names_find(kind, handle);
    if (name != NULL && strncmp(name->text, text, CT_NVTX_NAME_BYTES - 1) == 0)
        return handle;

    int saved_errno = errno;
    name = calloc(1, sizeof *name + length + 1);
    errno = saved_errno;
    if (name == NULL)
        return handle;
    memcpy(name->text, text, length);
    name->handle = handle;
    name->kind = kind;
    name->number = kind == CT_NVTX_NAME_DOMAIN ? ++domain_count : 0;
    name->is_ignored = strcmp(text, "NCCL") == 0 || strcmp(text, CT_NVTX_OWN_DOMAIN) == 0;
    struct ct_nvtx_name *older;
    while (!atomic_compare_exchange_strong(walk(kind, handle, &older), &(struct ct_nvtx_name *){NULL}, name)) {
    }
    return handle;
}

const char *ct_nvtx_names_narrow(const wchar_t *text, char out[CT_NVTX_NAME_BYTES])
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t length = 0;
    for (; text != NULL && *text != 0 && length + sizeof leads < CT_NVTX_NAME_BYTES; text++) {
        uint32_t code = (uint32_t)*text < 0x110000 ? (uint32_t)*text : 0xfffd;
        unsigned further = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        out[length++] = (char)(leads[further] | code >> 6 * further);
        while (further-- > 0)
            out[length++] = (char)(0x80 | (code >> 6 * further & 0x3f));
    }
    out[length] = '\0';
    return out;
}
