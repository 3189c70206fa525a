/* Shows the wrapped calls to another NVTX tool, such as Nsight Systems. We act as any library with NVTX in it does. */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/gpu/nvtx.h"
#include "lib/record/call.h"
#include "lib/record/record.h"

enum {
    TEXT_BYTES = 192
};

static ct_nvtx_function functions[CT_NVTX_CB_MODULE_SIZE][CT_NVTX_ID_LIMIT];
static ct_nvtx_function *slots[CT_NVTX_CB_MODULE_SIZE][CT_NVTX_ID_LIMIT + 1];

static uintptr_t domain;
static int (*push)(uintptr_t domain, const struct ct_nvtx_event *event);
static int (*pop)(uintptr_t domain);

static int get_slots(uint32_t module, ct_nvtx_function ***table, unsigned *count)
{
    if (module == 0 || module >= CT_NVTX_CB_MODULE_SIZE)
        return 0;
    for (unsigned id = 1; id < CT_NVTX_ID_LIMIT; id++)
        slots[module][id] = &functions[module][id];
    if (table != NULL)
        *table = slots[module];
    if (count != NULL)
        *count = CT_NVTX_ID_LIMIT;
    return 1;
}

static void ignore_version(uint32_t version)
{
    (void)version;
}

static const void *get_table(uint32_t id)
{
    static const struct ct_nvtx_callbacks callbacks = {sizeof callbacks, get_slots};
    static const struct ct_nvtx_version version = {sizeof version, CT_NVTX_VERSION, 0, ignore_version};
    if (id == CT_NVTX_ETID_CALLBACKS)
        return &callbacks;
    return id == CT_NVTX_ETID_VERSIONINFO ? &version : NULL;
}

static ct_nvtx_entry_fn *load_tool(const char *path)
{
    void *library = path != NULL ? dlopen(path, RTLD_LAZY) : NULL;
    ct_nvtx_entry_fn *entry = library != NULL ? dlsym(library, CT_NVTX_ENTRY) : NULL;
    if (entry == NULL && path != NULL)
        ct_record_limitation("no NVTX ranges go to the tool in " CT_NVTX_VARIABLE ": %s. Correct it or unset it",
                             dlerror());
    return entry;
}

static void connect_tool(void)
{
    ct_nvtx_entry_fn *entry = load_tool(getenv(CT_NVTX_VARIABLE));
    if (entry == NULL || !entry(get_table))
        return;
    const ct_nvtx_function *filled = functions[CT_NVTX_CB_MODULE_CORE2];
    uintptr_t (*create)(const char *) = (uintptr_t(*)(const char *))filled[CT_NVTX_CBID_CORE2_DomainCreateA];
    domain = create != NULL ? create(CT_NVTX_OWN_DOMAIN) : 0;
    pop = (__typeof__(pop))filled[CT_NVTX_CBID_CORE2_DomainRangePop];
    push = pop != NULL ? (__typeof__(push))filled[CT_NVTX_CBID_CORE2_DomainRangePushEx] : NULL;
}

static void describe_blas(const char *name, struct ct_blas_args args, char text[TEXT_BYTES])
{
    snprintf(text, TEXT_BYTES, "%s %" PRIu64 " bytes, %" PRIu64 " FLOP", name, args.bytes, args.flops);
}

static void describe_transfer(const struct ct_function *function, struct ct_args args, char text[TEXT_BYTES])
{
    char peer[32] = "";
    if (args.peer >= 0)
        snprintf(peer, sizeof peer, ", %s %d", ct_op_class(function->op) == CT_CLASS_COLLECTIVE ? "root" : "peer",
                 args.peer);
    snprintf(text, TEXT_BYTES, "%s %" PRIu64 " bytes%s", function->name, args.count * args.element_size, peer);
}

static const char *describe(const struct ct_function *function, const struct ct_words *words, char text[TEXT_BYTES])
{
    if (ct_op_class(function->op) == CT_CLASS_REQUEST || (function->flags & CT_FLAG_NO_ARGS))
        return function->name;
    if (function->op == CT_OP_BLAS)
        describe_blas(function->name, ct_blas_args_unpack(words->at), text);
    else if (ct_args_unpack(words->at).element_size != 0)
        describe_transfer(function, ct_args_unpack(words->at), text);
    else
        return function->name;
    return text;
}

static void enter(const struct ct_function *function, const struct ct_words *words)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, connect_tool);
    char text[TEXT_BYTES];
    if (push != NULL)
        push(domain, &(struct ct_nvtx_event){.version = CT_NVTX_VERSION,
                                             .size = sizeof(struct ct_nvtx_event),
                                             .message_type = CT_NVTX_MESSAGE_TYPE_ASCII,
                                             .message = describe(function, words, text)});
    errno = saved_errno;
}

static void leave(void)
{
    int saved_errno = errno;
    if (push != NULL)
        pop(domain);
    errno = saved_errno;
}

void ct_nvtx_out_prepare(void)
{
    static const struct ct_call_observer observer = {enter, leave};
    /* An outer process may have named another copy of our library, which is no tool either. */
    const char *path = getenv(CT_NVTX_VARIABLE);
    if (path != NULL && path[0] != '\0' && strcmp(basename(path), basename(ct_record_library_path())) != 0)
        ct_call_observe(&observer);
}
