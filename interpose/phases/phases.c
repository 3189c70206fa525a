/* What commtrace/phases.h and its Fortran module look up. Their ranges are recorded as NVTX's of the default domain. */
#include "lib/base/compiler.h"
#include "lib/gpu/nvtx_ranges.h"

CT_EXPORT void commtrace_push_range(const char *name)
{
    ct_nvtx_ranges_init();
    ct_nvtx_ranges_push(0, &(struct ct_nvtx_event){.message_type = CT_NVTX_MESSAGE_TYPE_ASCII, .message = name});
}

CT_EXPORT void commtrace_pop_range(void)
{
    ct_nvtx_ranges_pop(0);
}
