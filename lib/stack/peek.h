/* Reads memory that may be gone or belong to another process. The kernel does the copying, so a bad address is an error
 * and not a crash. A page is fetched once and then kept, so a stack costs only a few system calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include "lib/base/compiler.h"

#define CT_PEEK_PAGE_BYTES 4096
#define CT_PEEK_PAGES 32

struct ct_peek {
    pid_t pid; /* 0 if nothing but the window can be read */
    /* Addresses that need no system call: the calling thread's own stack, or a copy of another's. */
    uintptr_t window_begin, window_end;
    const char *window;
    uintptr_t page_addresses[CT_PEEK_PAGES];
    char pages[CT_PEEK_PAGES][CT_PEEK_PAGE_BYTES];
};

/* Forgets all pages and the window. */
void ct_peek_begin(struct ct_peek *peek, pid_t pid);

bool ct_peek_copy(struct ct_peek *peek, uintptr_t address, size_t size, void *out);

/* One system call, with no page kept. */
bool ct_peek_once(pid_t pid, uintptr_t address, size_t size, void *out);

/* With no `peek`, the address is one of this process that is known to be good. */
CT_INLINE bool ct_peek(struct ct_peek *peek, uintptr_t address, size_t size, void *out)
{
    if (peek != NULL)
        return ct_peek_copy(peek, address, size, out);
    memcpy(out, (const void *)address, size); /* NOLINT(performance-no-int-to-ptr) */
    return true;
}

/* A number of up to 8 bytes, or 0 if it cannot be read. */
CT_INLINE uint64_t ct_peek_number(struct ct_peek *peek, uintptr_t address, size_t size)
{
    uint64_t number = 0;
    return ct_peek(peek, address, size, &number) ? number : 0;
}

CT_INLINE uint64_t ct_peek_word(struct ct_peek *peek, uintptr_t address)
{
    return ct_peek_number(peek, address, sizeof(uint64_t));
}
