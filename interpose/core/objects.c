#include "interpose/core/objects.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#else
#error "commtrace runs on x86-64 and aarch64"
#endif

ct_dlsym_fn *ct_objects_dlsym(void)
{
    static ct_dlsym_fn *_Atomic known;
    ct_dlsym_fn *function = atomic_load_explicit(&known, memory_order_relaxed);
    if (function == NULL) {
        function = (ct_dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
        atomic_store_explicit(&known, function, memory_order_relaxed);
    }
    return function;
}

/* Leaves no error behind for the program's next dlerror. That also keeps this from being a tail call, which would make
 * RTLD_NEXT start from our caller. */
static void *find(void *handle, const char *name)
{
    void *found = ct_objects_dlsym()(handle, name);
    (void)dlerror();
    return found;
}

int ct_objects_close(void *handle)
{
    static int (*_Atomic known)(void *);
    if (known == NULL)
        known = (int (*)(void *))ct_objects_dlsym()(RTLD_NEXT, "dlclose");
    return known(handle);
}

static void *open_object(const char *path, int mode)
{
    void *handle = dlopen(path, RTLD_LAZY | mode);
    (void)dlerror();
    return handle;
}

struct address_search {
    uintptr_t address;
    struct ct_object *object;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct address_search *search = context;
    struct ct_object object = {.begin = UINTPTR_MAX, .path = info->dlpi_name};
    bool holds = false;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        if (header->p_type != PT_LOAD)
            continue;
        uintptr_t begin = info->dlpi_addr + header->p_vaddr;
        holds |= search->address - begin < header->p_memsz;
        object.begin = begin < object.begin ? begin : object.begin;
        object.end = begin + header->p_memsz;
    }
    if (holds)
        *search->object = object;
    return holds;
}

bool ct_objects_at(uintptr_t address, struct ct_object *object)
{
    return dl_iterate_phdr(match_address, &(struct address_search){address, object}) != 0;
}

static struct ct_object our_object(void)
{
    struct ct_object object = {0};
    ct_objects_at((uintptr_t)our_object, &object);
    return object;
}

bool ct_objects_is_ours(uintptr_t address)
{
    struct ct_object ours = our_object();
    return address >= ours.begin && address < ours.end;
}

void *ct_objects_find_ours(const char *name)
{
    void *handle = open_object(our_object().path, RTLD_NOLOAD);
    return handle != NULL ? find(handle, name) : NULL;
}

void *ct_objects_find_global(const char *name)
{
    return find(RTLD_DEFAULT, name);
}

void *ct_objects_find_next(const char *name)
{
    return find(RTLD_NEXT, name);
}

/* Whether calling `function` would lead back to us: it is ours, or that of a tool which was loaded before us. */
static bool leads_back(void *function, const char *name)
{
    return ct_objects_is_ours((uintptr_t)function) ||
           (function == ct_objects_find_global(name) && ct_objects_find_ours(name) != NULL &&
            function != ct_objects_find_next(name));
}

static void *find_in(const char *path, int mode, const char *name)
{
    void *handle = path[0] != '\0' ? open_object(path, mode) : NULL;
    if (handle == NULL)
        return NULL;
    void *found = find(handle, name);
    if (found != NULL && !leads_back(found, name))
        return found;
    ct_objects_close(handle);
    return NULL;
}

void *ct_objects_find_beside(uintptr_t address, const char *name)
{
    struct ct_object object;
    return ct_objects_at(address, &object) ? find_in(object.path, RTLD_NOLOAD, name) : NULL;
}

/* A place in the loader's list of objects. */
struct cursor {
    size_t next, position;
    bool (*is_wanted)(const struct dl_phdr_info *); /* NULL for all */
    struct dl_phdr_info object;
    char path[PATH_MAX];
};

static int match_next(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct cursor *cursor = context;
    if (cursor->position++ < cursor->next || (cursor->is_wanted != NULL && !cursor->is_wanted(info)))
        return 0;
    cursor->next = cursor->position;
    (void)snprintf(cursor->path, sizeof cursor->path, "%s", info->dlpi_name);
    cursor->object = (struct dl_phdr_info){.dlpi_addr = info->dlpi_addr,
                                           .dlpi_name = cursor->path,
                                           .dlpi_phdr = info->dlpi_phdr,
                                           .dlpi_phnum = info->dlpi_phnum};
    return 1;
}

/* One walk per object: opening one during the walk would take the loader's two locks in the wrong order. */
static bool advance(struct cursor *cursor)
{
    cursor->position = 0;
    return dl_iterate_phdr(match_next, cursor) != 0;
}

void *ct_objects_find_anywhere(const char *name, const void *except)
{
    for (struct cursor cursor = {0}; advance(&cursor);) {
        void *found = find_in(cursor.path, RTLD_NOLOAD, name);
        if (found != NULL && found != except)
            return found;
    }
    return NULL;
}

void *ct_objects_find_by_loading(const char *soname, const char *name)
{
    return find_in(soname, RTLD_LOCAL, name);
}

static int read_generation(struct dl_phdr_info *info, size_t size, void *generation)
{
    (void)size;
    *(uint64_t *)generation = info->dlpi_adds;
    return 1;
}

uint64_t ct_objects_generation(void)
{
    uint64_t generation = 0;
    dl_iterate_phdr(read_generation, &generation);
    return generation;
}

/* The program may hold a copy of `_r_debug` that the loader does not keep up. The first object's DT_DEBUG is true. */
static int read_debugger_view(struct dl_phdr_info *info, size_t size, void *view)
{
    (void)size;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        if (header->p_type != PT_DYNAMIC)
            continue;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        for (const ElfW(Dyn) *entry = (void *)(info->dlpi_addr + header->p_vaddr); entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_DEBUG)
                memcpy(view, &entry->d_un.d_ptr, sizeof(void *));
        }
    }
    return 1;
}

const struct r_debug *ct_objects_debugger_view(void)
{
    const struct r_debug *view = NULL;
    dl_iterate_phdr(read_debugger_view, &view);
    return view;
}

struct census {
    size_t count;
    uint64_t generation;
};

static int count_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct census *census = context;
    *census = (struct census){census->count + 1, info->dlpi_adds};
    return 0;
}

void ct_objects_visit_new(uint64_t since, bool (*is_wanted)(const struct dl_phdr_info *),
                          void (*visit)(const struct dl_phdr_info *))
{
    /* The loader adds objects to the end of its list. */
    struct census census = {0};
    dl_iterate_phdr(count_object, &census);
    uint64_t added = census.generation - since;
    struct cursor cursor = {.next = added < census.count ? census.count - added : 0, .is_wanted = is_wanted};

    while (advance(&cursor)) {
        /* Waits if another thread is still loading it. */
        void *handle = open_object(cursor.path, RTLD_NOLOAD);
        if (handle == NULL)
            continue;
        struct link_map *map;
        if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == cursor.object.dlpi_addr)
            visit(&cursor.object);
        ct_objects_close(handle);
    }
}

void ct_objects_pin(uintptr_t address)
{
    struct ct_object object;
    if (ct_objects_at(address, &object) && object.path[0] != '\0')
        open_object(object.path, RTLD_NOLOAD);
}
