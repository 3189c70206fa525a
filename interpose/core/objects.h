/* Finds functions in the objects that the process has loaded, past our own dlsym and never in our own library. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef void *ct_dlsym_fn(void *handle, const char *name);

/* The C library's dlsym. Allocates nothing, since allocators call dlsym while they start. */
ct_dlsym_fn *ct_objects_dlsym(void);

/* The dlclose that stands behind ours. */
int ct_objects_close(void *handle);

struct ct_object {
    uintptr_t begin, end;
    const char *path; /* empty for the program itself */
};

/* The object that is mapped at `address`. There is none for generated code. */
bool ct_objects_at(uintptr_t address, struct ct_object *object);
bool ct_objects_is_ours(uintptr_t address);

/* Our own export of this name, or NULL. */
void *ct_objects_find_ours(const char *name);

/* Each returns NULL if there is no such symbol. Those that look into an object keep it loaded if they find it. */
void *ct_objects_find_global(const char *name);                    /* first in the global scope, possibly ours */
void *ct_objects_find_next(const char *name);                      /* in the global scope, after our library */
void *ct_objects_find_beside(uintptr_t address, const char *name); /* in the object there, or in one that it needs */
void *ct_objects_find_anywhere(const char *name, const void *except);
void *ct_objects_find_by_loading(const char *soname, const char *name);

/* The loader's lists of objects as it shows them to debuggers, or NULL. */
const struct r_debug *ct_objects_debugger_view(void);

/* Rises whenever the process loads an object. */
uint64_t ct_objects_generation(void);

/* Visits the objects that were loaded after generation `since`, and perhaps some older ones. `is_wanted` may see one
 * that is not yet relocated, and must not call the loader. `visit` gets it ready for use, and it stays loaded
 * meanwhile.
 */
void ct_objects_visit_new(uint64_t since, bool (*is_wanted)(const struct dl_phdr_info *),
                          void (*visit)(const struct dl_phdr_info *));

/* Keeps the object at `address` loaded, since we remember a function in it. */
void ct_objects_pin(uintptr_t address);
