/* A tool in NVTX_INJECTION64_PATH, as Nsight Systems is one. It prints the ranges that are pushed and popped. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

/* Its handles are the texts themselves, so one that it did not make crashes it. */
static const char *make_domain(const char *name)
{
    return strdup(name);
}

static const char *make_wide_domain(const wchar_t *name)
{
    char narrow[64];
    snprintf(narrow, sizeof narrow, "%ls", name);
    return strdup(narrow);
}

static const char *make_string(const char *domain, const char *text)
{
    (void)domain;
    return strdup(text);
}

static int push(const char *text)
{
    printf("push %s\n", text);
    return 41;
}

static int push_in(const char *domain, const nvtxEventAttributes_t *event)
{
    return printf("push %s: %s\n", domain, event->message.ascii);
}

static int pop_in(const char *domain)
{
    return printf("pop %s\n", domain);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    const NvtxExportTableVersionInfo *version = get_table(NVTX_ETID_VERSIONINFO);
    NvtxFunctionTable core = NULL, domains = NULL;
    unsigned count = 0;
    if (version->version < 2 || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &core, &count) ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &domains, &count))
        return 0;
    *core[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *domains[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)make_domain;
    *domains[NVTX_CBID_CORE2_DomainCreateW] = (NvtxFunctionPointer)make_wide_domain;
    *domains[NVTX_CBID_CORE2_DomainRegisterStringA] = (NvtxFunctionPointer)make_string;
    *domains[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push_in;
    *domains[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop_in;
    return 1;
}
