/* Reads programs and shared libraries as files. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

struct ct_binary {
    Elf *elf;
    int fd;
    GElf_Ehdr header;
    const char *loader; /* NULL in a static program, and in most libraries */
    bool needs_libraries;
};

enum ct_symbol_use {
    CT_SYMBOL_UNUSED,
    CT_SYMBOL_IMPORTED,
    CT_SYMBOL_PRIVATE,
    CT_SYMBOL_EXPORTED,
};

/* False if the file cannot be read, or is no ELF file. */
bool ct_binary_open(const char *path, struct ct_binary *binary);
void ct_binary_close(struct ct_binary *binary);

enum ct_symbol_use ct_binary_symbol(const struct ct_binary *binary, const char *name);

/* Whether the file's constants hold this text. Unlike symbols, they survive `strip`. */
bool ct_binary_has_text(const struct ct_binary *binary, const char *text);
