/* Reads an object's references to wrapped functions from its relocations. Nothing here calls the loader. */
#pragma once

#include <link.h>

#include "interpose/core/symbol.h"

struct ct_reference {
    struct ct_symbol *symbol;
    uintptr_t offset;  /* where in the object the function's address is stored */
    uintptr_t address; /* what is stored there */
    bool is_weak;
};

/* A cursor. */
struct ct_references {
    uintptr_t base;
    const Elf64_Sym *symbols;
    const char *names;
    struct ct_relocations {
        const Elf64_Rela *entries;
        size_t next, count;
    } data, calls;
};

/* The object's dynamic section, or NULL. */
const Elf64_Dyn *ct_references_dynamic(const struct dl_phdr_info *object);

/* `with_calls` adds the references that only serve calls, which the loader may not bind until the first one. */
struct ct_references ct_references_of(uintptr_t base, const Elf64_Dyn *dynamic, bool with_calls);
bool ct_references_next(struct ct_references *references, struct ct_reference *reference);
