#include "lib/gpu/cupti.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "lib/base/options.h"
#include "lib/locate/cupti.h"
#include "lib/record/record.h"

struct ct_cupti ct_cupti;

struct search {
    ct_cupti_callback_fn *callback;
    bool is_over; /* we are CUPTI's client, or another tool is */
    bool has_subscribed;
    struct ct_error *error;
};

const char *ct_cupti_explain(int result)
{
    const char *text = NULL;
    return ct_cupti.GetResultString(result, &text) == CT_CUPTI_SUCCESS && text != NULL ? text : "an unknown error";
}

void ct_cupti_set_switch(uint32_t attribute, uint8_t value)
{
    ct_cupti.ActivitySetAttribute(attribute, &(size_t){sizeof value}, &value);
}

/* Returns the name of a function that is missing, or NULL. */
static const char *bind_functions(void *library)
{
    static const struct {
        const char *name;
        bool is_optional;
        void *pointer;
    } functions[] = {
#define CT_CUPTI(name, is_optional, parameters) {"cupti" #name, is_optional, &ct_cupti.name},
#include "lib/gpu/cupti.def"
#undef CT_CUPTI
    };
    for (size_t i = 0; i < CT_LENGTH(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (address == NULL && !functions[i].is_optional)
            return functions[i].name;
        memcpy(functions[i].pointer, &address, sizeof address);
    }
    return NULL;
}

static void check_version(const char *path)
{
    uint32_t version = 0;
    if (ct_cupti.GetVersion(&version) == CT_CUPTI_SUCCESS && version >= CT_CUPTI_FIRST_UNKNOWN_VERSION)
        ct_record_limitation("%s is newer than the CUDA releases that this commtrace knows, so GPU records may be "
                             "wrong. Update commtrace, or set COMMTRACE_GPU=comm",
                             path);
}

static void subscribe(struct search *search, void *library, const char *path)
{
    const char *missing = bind_functions(library);
    if (missing != NULL) {
        ct_error_set(search->error, 0, "%s lacks %s. Set COMMTRACE_CUPTI to the libcupti of CUDA 12 or 13", path,
                     missing);
        return;
    }
    int result = ct_cupti.Subscribe(&ct_cupti.subscriber, search->callback, NULL);
    search->has_subscribed = result == CT_CUPTI_SUCCESS;
    search->is_over = search->has_subscribed || result == CT_CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (search->has_subscribed)
        check_version(path);
    else if (search->is_over)
        ct_error_set(search->error, 0, CT_CUPTI_HAS_OTHER_CLIENT);
    else
        ct_error_set(search->error, 0, "%s answers %s. Set COMMTRACE_CUPTI to a libcupti no newer than the driver",
                     path, ct_cupti_explain(result));
}

/* Returns whether the library could be opened. It is never closed, since it may have started threads. */
static bool try_library(struct search *search, const char *path, int flags)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
    if (library != NULL)
        subscribe(search, library, path);
    return library != NULL;
}

static bool try_candidate(void *context, const char *path, int flags)
{
    struct search *search = context;
    return try_library(search, path, flags) && search->is_over;
}

static int find_toolkit(struct dl_phdr_info *object, size_t size, void *toolkit)
{
    (void)size;
    return ct_locate_toolkit(object->dlpi_name, toolkit);
}

static void try_everywhere(struct search *search)
{
    struct ct_toolkit toolkit = {0};
    dl_iterate_phdr(find_toolkit, &toolkit);
    ct_locate_cupti(&toolkit, try_candidate, search);
}

bool ct_cupti_subscribe(ct_cupti_callback_fn *callback, struct ct_error *error)
{
    struct search search = {.callback = callback, .error = error};
    ct_error_set(error, 0, "the CUPTI of CUDA 12 or 13 was not found. Set COMMTRACE_CUPTI to its libcupti");
    const char *chosen = ct_options()->cupti;
    if (chosen[0] == '\0')
        try_everywhere(&search);
    else if (!try_library(&search, chosen, 0))
        ct_error_set(error, 0, "cannot load COMMTRACE_CUPTI: %s. Correct it or unset it", dlerror());
    dlerror(); /* the program must not find our failures there */
    return search.has_subscribed;
}
