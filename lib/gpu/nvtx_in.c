/* The functions that we put in NVTX's tables. Each passes its call on to the other tool, if there is one, and returns
 * that tool's result: the tool's own handles must reach those of its functions that we do not replace. */
#include <stdatomic.h>

#include "lib/base/options.h"
#include "lib/gpu/nvtx.h"
#include "lib/gpu/nvtx_names.h"
#include "lib/gpu/nvtx_ranges.h"
#include "lib/record/record.h"

static ct_nvtx_entry_fn *_Atomic tool_entry;
static _Atomic ct_nvtx_function tool_CORE[CT_NVTX_ID_LIMIT], tool_CORE2[CT_NVTX_ID_LIMIT];
static _Atomic uint64_t last_range_id;
static atomic_bool has_attached;

/* Calls the tool's counterpart of our function `name`, or else gives `otherwise`. */
#define FORWARD(module, name, otherwise, ...)                                                                          \
    (tool_##module[CT_NVTX_CBID_##module##_##name] != NULL                                                             \
         ? ((__typeof__(&(name)))tool_##module[CT_NVTX_CBID_##module##_##name])(__VA_ARGS__)                           \
         : (otherwise))

#define NARROW(text) (&(struct ct_nvtx_event){.message_type = CT_NVTX_MESSAGE_TYPE_ASCII, .message = (text)})
#define WIDE(text) (&(struct ct_nvtx_event){.message_type = CT_NVTX_MESSAGE_TYPE_UNICODE, .message = (text)})

/* These are named as in NVTX. */
static void MarkEx(const struct ct_nvtx_event *event)
{
    ct_nvtx_ranges_mark(0, event);
    FORWARD(CORE, MarkEx, (void)0, event);
}

static void MarkA(const char *text)
{
    ct_nvtx_ranges_mark(0, NARROW(text));
    FORWARD(CORE, MarkA, (void)0, text);
}

static void MarkW(const wchar_t *text)
{
    ct_nvtx_ranges_mark(0, WIDE(text));
    FORWARD(CORE, MarkW, (void)0, text);
}

static void DomainMarkEx(uintptr_t domain, const struct ct_nvtx_event *event)
{
    ct_nvtx_ranges_mark(domain, event);
    FORWARD(CORE2, DomainMarkEx, (void)0, domain, event);
}

static uint64_t start(uintptr_t domain, const struct ct_nvtx_event *event, uint64_t tool_id)
{
    uint64_t id = tool_id != 0 ? tool_id : ++last_range_id;
    ct_nvtx_ranges_start(domain, id, event);
    return id;
}

static uint64_t RangeStartEx(const struct ct_nvtx_event *event)
{
    return start(0, event, FORWARD(CORE, RangeStartEx, 0, event));
}

static uint64_t RangeStartA(const char *text)
{
    return start(0, NARROW(text), FORWARD(CORE, RangeStartA, 0, text));
}

static uint64_t RangeStartW(const wchar_t *text)
{
    return start(0, WIDE(text), FORWARD(CORE, RangeStartW, 0, text));
}

static uint64_t DomainRangeStartEx(uintptr_t domain, const struct ct_nvtx_event *event)
{
    return start(domain, event, FORWARD(CORE2, DomainRangeStartEx, 0, domain, event));
}

static void RangeEnd(uint64_t id)
{
    ct_nvtx_ranges_end(0, id);
    FORWARD(CORE, RangeEnd, (void)0, id);
}

static void DomainRangeEnd(uintptr_t domain, uint64_t id)
{
    ct_nvtx_ranges_end(domain, id);
    FORWARD(CORE2, DomainRangeEnd, (void)0, domain, id);
}

static int RangePushEx(const struct ct_nvtx_event *event)
{
    ct_nvtx_ranges_push(0, event);
    return FORWARD(CORE, RangePushEx, CT_NVTX_NO_PUSH_POP_TRACKING, event);
}

static int RangePushA(const char *text)
{
    ct_nvtx_ranges_push(0, NARROW(text));
    return FORWARD(CORE, RangePushA, CT_NVTX_NO_PUSH_POP_TRACKING, text);
}

static int RangePushW(const wchar_t *text)
{
    ct_nvtx_ranges_push(0, WIDE(text));
    return FORWARD(CORE, RangePushW, CT_NVTX_NO_PUSH_POP_TRACKING, text);
}

static int DomainRangePushEx(uintptr_t domain, const struct ct_nvtx_event *event)
{
    ct_nvtx_ranges_push(domain, event);
    return FORWARD(CORE2, DomainRangePushEx, CT_NVTX_NO_PUSH_POP_TRACKING, domain, event);
}

static int RangePop(void)
{
    ct_nvtx_ranges_pop(0);
    return FORWARD(CORE, RangePop, CT_NVTX_NO_PUSH_POP_TRACKING);
}

static int DomainRangePop(uintptr_t domain)
{
    ct_nvtx_ranges_pop(domain);
    return FORWARD(CORE2, DomainRangePop, CT_NVTX_NO_PUSH_POP_TRACKING, domain);
}

/* A tool never gets a handle that it did not make, not even in place of its 0. */
static uintptr_t name(enum ct_nvtx_name_kind kind, const char *text, uintptr_t tool_handle)
{
    return tool_handle == 0 && tool_entry != NULL ? 0 : ct_nvtx_names_add(kind, tool_handle, text);
}

static uintptr_t wide_name(enum ct_nvtx_name_kind kind, const wchar_t *text, uintptr_t tool_handle)
{
    char narrow[CT_NVTX_NAME_BYTES];
    return name(kind, ct_nvtx_names_narrow(text, narrow), tool_handle);
}

static uintptr_t DomainRegisterStringA(uintptr_t domain, const char *text)
{
    return name(CT_NVTX_NAME_STRING, text, FORWARD(CORE2, DomainRegisterStringA, 0, domain, text));
}

static uintptr_t DomainRegisterStringW(uintptr_t domain, const wchar_t *text)
{
    return wide_name(CT_NVTX_NAME_STRING, text, FORWARD(CORE2, DomainRegisterStringW, 0, domain, text));
}

static uintptr_t DomainCreateA(const char *text)
{
    return name(CT_NVTX_NAME_DOMAIN, text, FORWARD(CORE2, DomainCreateA, 0, text));
}

static uintptr_t DomainCreateW(const wchar_t *text)
{
    return wide_name(CT_NVTX_NAME_DOMAIN, text, FORWARD(CORE2, DomainCreateW, 0, text));
}

#define HANDLER(module, name) [CT_NVTX_CBID_##module##_##name] = (ct_nvtx_function)(name)

static const ct_nvtx_function core_handlers[CT_NVTX_ID_LIMIT] = {
    HANDLER(CORE, MarkEx),      HANDLER(CORE, MarkA),       HANDLER(CORE, MarkW),    HANDLER(CORE, RangeStartEx),
    HANDLER(CORE, RangeStartA), HANDLER(CORE, RangeStartW), HANDLER(CORE, RangeEnd), HANDLER(CORE, RangePushEx),
    HANDLER(CORE, RangePushA),  HANDLER(CORE, RangePushW),  HANDLER(CORE, RangePop),
};

static const ct_nvtx_function domain_handlers[CT_NVTX_ID_LIMIT] = {
    HANDLER(CORE2, DomainMarkEx),          HANDLER(CORE2, DomainRangeStartEx), HANDLER(CORE2, DomainRangeEnd),
    HANDLER(CORE2, DomainRangePushEx),     HANDLER(CORE2, DomainRangePop),     HANDLER(CORE2, DomainRegisterStringA),
    HANDLER(CORE2, DomainRegisterStringW), HANDLER(CORE2, DomainCreateA),      HANDLER(CORE2, DomainCreateW),
};

struct module {
    const ct_nvtx_function *handlers;
    _Atomic ct_nvtx_function *tool;
    ct_nvtx_function *slots[CT_NVTX_ID_LIMIT]; /* those that we have a handler for */
    ct_nvtx_function before[CT_NVTX_ID_LIMIT];
};

static void find_slots(const struct ct_nvtx_callbacks *callbacks, uint32_t id, struct module *module)
{
    ct_nvtx_function **slots = NULL;
    unsigned count = 0;
    if (callbacks == NULL || !callbacks->get_slots(id, &slots, &count))
        return;
    for (unsigned i = 0; i < count && i < CT_NVTX_ID_LIMIT; i++) {
        if (module->handlers[i] != NULL && slots[i] != NULL) {
            module->slots[i] = slots[i];
            module->before[i] = *slots[i];
        }
    }
}

/* A slot that the tool has left alone holds NVTX's start-up function, which would call us again. */
static void fill_slots(const struct module *module)
{
    for (unsigned i = 0; i < CT_NVTX_ID_LIMIT; i++) {
        if (module->slots[i] == NULL)
            continue;
        if (*module->slots[i] != module->before[i])
            module->tool[i] = *module->slots[i];
        *module->slots[i] = module->handlers[i];
    }
}

int ct_nvtx_in_attach(ct_nvtx_get_table_fn *get_table)
{
    struct module core = {.handlers = core_handlers, .tool = tool_CORE};
    struct module domains = {.handlers = domain_handlers, .tool = tool_CORE2};
    find_slots(get_table(CT_NVTX_ETID_CALLBACKS), CT_NVTX_CB_MODULE_CORE, &core);
    find_slots(get_table(CT_NVTX_ETID_CALLBACKS), CT_NVTX_CB_MODULE_CORE2, &domains);
    ct_nvtx_entry_fn *tool = tool_entry;
    if (tool != NULL && !tool(get_table))
        return 0;
    ct_nvtx_ranges_init();
    fill_slots(&core);
    fill_slots(&domains);
    has_attached = true;
    return 1;
}

/* The name of such a range lies in its payload, which we do not read. */
static int RangePushPayload(uintptr_t domain)
{
    ct_nvtx_ranges_push(domain, NULL);
    return CT_NVTX_NO_PUSH_POP_TRACKING;
}

static int RangePopPayload(uintptr_t domain)
{
    ct_nvtx_ranges_pop(domain);
    return CT_NVTX_NO_PUSH_POP_TRACKING;
}

int ct_nvtx_in_attach_extension(const struct ct_nvtx_extension *extension)
{
    if (extension->module == CT_NVTX_EXT_PAYLOAD_MODULEID && extension->segment_count > 0 &&
        extension->segments->slot_count > CT_NVTX3EXT_CBID_nvtxRangePopPayload) {
        extension->segments->slots[CT_NVTX3EXT_CBID_nvtxRangePushPayload] = (ct_nvtx_function)RangePushPayload;
        extension->segments->slots[CT_NVTX3EXT_CBID_nvtxRangePopPayload] = (ct_nvtx_function)RangePopPayload;
    }
    return 1;
}

static bool is_wanted(void)
{
    return ct_options()->libraries >> CT_LIBRARY_NVTX & 1;
}

/* Handles of two makers must not mix, so a tool that comes after our first tables gets its libraries to itself. */
ct_nvtx_entry_fn *ct_nvtx_in_front_of(ct_nvtx_entry_fn *tool)
{
    ct_nvtx_entry_fn *known = NULL;
    if (is_wanted() && !has_attached)
        atomic_compare_exchange_strong(&tool_entry, &known, tool);
    return tool_entry == tool ? ct_nvtx_in_attach : tool;
}

void ct_nvtx_in_prepare(void)
{
    if (is_wanted())
        ct_record_export(CT_NVTX_VARIABLE, ct_record_library_path());
}
