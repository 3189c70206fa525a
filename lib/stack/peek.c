#include "lib/stack/peek.h"

#include <sys/uio.h>

void ct_peek_begin(struct ct_peek *peek, pid_t pid)
{
    peek->pid = pid;
    peek->window_begin = peek->window_end = 0;
    memset(peek->page_addresses, 0, sizeof peek->page_addresses);
}

bool ct_peek_once(pid_t pid, uintptr_t address, size_t size, void *out)
{
    struct iovec here = {out, size};
    struct iovec there = {(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    return process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static const char *fetch(struct ct_peek *peek, uintptr_t page)
{
    size_t index = page / CT_PEEK_PAGE_BYTES % CT_PEEK_PAGES;
    if (page == 0 || peek->pid == 0)
        return NULL;
    if (peek->page_addresses[index] != page)
        peek->page_addresses[index] = ct_peek_once(peek->pid, page, CT_PEEK_PAGE_BYTES, peek->pages[index]) ? page : 0;
    return peek->page_addresses[index] == page ? peek->pages[index] : NULL;
}

bool ct_peek_copy(struct ct_peek *peek, uintptr_t address, size_t size, void *out)
{
    if (address >= peek->window_begin && address < peek->window_end && size <= peek->window_end - address) {
        memcpy(out, peek->window + (address - peek->window_begin), size);
        return true;
    }
    while (size > 0) {
        size_t offset = address % CT_PEEK_PAGE_BYTES;
        size_t part = size < CT_PEEK_PAGE_BYTES - offset ? size : CT_PEEK_PAGE_BYTES - offset;
        const char *page = fetch(peek, address - offset);
        if (page == NULL)
            return false;
        out = mempcpy(out, page + offset, part);
        address += part;
        size -= part;
    }
    return true;
}
