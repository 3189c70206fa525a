/* Decides what our dlsym answers. A wrapped function is found exactly where it would be found without us, but the
 * program gets the wrapper. Every other lookup goes to the C library untouched. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "interpose/core/objects.h"
#include "interpose/core/symbol.h"
#include "interpose/core/unseen.h"
#include "interpose/core/weak.h"
#include "lib/gpu/nvtx.h"
#include "lib/record/record.h"

/* Returned in two registers to dlsym.S, which jumps to `forward` if it is set, and else returns `address`. */
struct ct_lookup {
    void *address;
    ct_dlsym_fn *forward;
};

static struct ct_lookup forward(void)
{
    return (struct ct_lookup){.forward = ct_objects_dlsym()};
}

/* The lookup would find our export. It may, if a real function stands behind it: in the global scope, or among what the
 * object at `scope` needs. Otherwise a program that probes for a library or a feature would be misled. */
static struct ct_lookup hide_if_absent(struct ct_symbol *symbol, uintptr_t scope)
{
    const char *name = symbol->function.name;
    if (ct_objects_find_next(name) != NULL)
        return forward();
    void *real = ct_objects_find_beside(scope, name);
    if (real != NULL)
        return ct_symbol_adopt(symbol, real) ? forward() : (struct ct_lookup){.address = real};
    /* Fails, and so leaves the message that dlerror should give. */
    return (struct ct_lookup){.address = ct_objects_dlsym()(RTLD_NEXT, name)};
}

static bool is_program_handle(void *handle)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    ct_objects_close(program);
    return handle == program;
}

/* Another object with the same function may be a forwarder that is looking for its target. Given our wrapper, it would
 * end up calling itself. The search is slow and lookups come in hundreds, so the last good answer is kept. */
static bool is_only_copy(const struct ct_symbol *symbol, void *handle, const void *found)
{
    static _Atomic uint64_t known;
    uint64_t question = (uintptr_t)handle ^ ct_objects_generation() << 48;
    if (symbol->function.library == CT_LIBRARY_CUDA || atomic_load(&known) == question)
        return true;
    if (ct_objects_find_anywhere(symbol->function.name, found) != NULL)
        return false;
    atomic_store(&known, question);
    return true;
}

static struct ct_lookup look_in_handle(struct ct_symbol *symbol, void *handle)
{
    const char *name = symbol->function.name;
    void *found = ct_objects_dlsym()(handle, name);
    if (is_program_handle(handle))
        return ct_objects_is_ours((uintptr_t)found) ? hide_if_absent(symbol, 0) : forward();
    if (found == NULL || ct_objects_is_ours((uintptr_t)found))
        return forward();
    if (is_only_copy(symbol, handle, found) && ct_symbol_adopt(symbol, found))
        return (struct ct_lookup){.address = ct_objects_find_ours(name)};

    /* Nsight Systems brings a CUPTI of its own, and we trace none of its calls anyway. */
    if (symbol->function.library == CT_LIBRARY_CUDA)
        return forward();
    ct_record_limitation("the program looked up %s, which two loaded libraries have, and calls through that pointer "
                         "are not traced. Load only one copy of %s to trace them",
                         name, ct_library_name(symbol->function.library));
    return forward();
}

static struct ct_lookup look_up(struct ct_symbol *symbol, void *handle, uintptr_t caller)
{
    if (handle == RTLD_DEFAULT) {
        bool finds_ours = ct_objects_is_ours((uintptr_t)ct_objects_find_global(symbol->function.name));
        return finds_ours ? hide_if_absent(symbol, caller) : forward();
    }
    if (handle == RTLD_NEXT) {
        struct ct_object object;
        bool from_program = ct_objects_at(caller, &object) && object.path[0] == '\0';
        bool finds_ours = from_program && ct_objects_find_anywhere(symbol->function.name, NULL) == NULL;
        return finds_ours ? hide_if_absent(symbol, 0) : forward();
    }
    return look_in_handle(symbol, handle);
}

/* NVTX is starting another tool. It may go on through us, so that the trace has the program's ranges too. */
static struct ct_lookup look_up_nvtx_tool(void *handle)
{
    void *found = ct_objects_dlsym()(handle, CT_NVTX_ENTRY);
    if (found == NULL || ct_objects_is_ours((uintptr_t)found))
        return forward();
    return (struct ct_lookup){.address = ct_nvtx_in_front_of(found)};
}

struct ct_lookup ct_lookup(void *handle, const char *name, uintptr_t caller)
{
    bool is_in_handle = name != NULL && handle != RTLD_DEFAULT && handle != RTLD_NEXT;
    /* We do not see dlopen, but this is how a program gets into what it has opened. */
    if (is_in_handle) {
        ct_weak_restore();
        ct_unseen_check_new();
    }
    if (is_in_handle && strcmp(name, CT_NVTX_ENTRY) == 0 && !ct_objects_is_ours(caller))
        return look_up_nvtx_tool(handle);

    struct ct_symbol *symbol = name != NULL ? ct_symbol_named(name) : NULL;
    if (symbol == NULL || ct_objects_is_ours(caller))
        return forward();

    int saved_errno = errno;
    struct ct_lookup lookup = look_up(symbol, handle, caller);
    errno = saved_errno;
    return lookup;
}
