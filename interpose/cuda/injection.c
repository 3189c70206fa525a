/* The entries that the CUDA driver and NVTX call when they start, and the variables that lead them here. */
#include "lib/gpu/gpu.h"
#include "lib/gpu/nvtx.h"

__attribute__((constructor)) static void prepare(void)
{
    ct_gpu_prepare();
    ct_nvtx_out_prepare();
    ct_nvtx_in_prepare();
}

CT_EXPORT int InitializeInjection(void)
{
    ct_gpu_start();
    return 1;
}

CT_EXPORT int InitializeInjectionNvtx2(ct_nvtx_get_table_fn *get_table)
{
    return ct_nvtx_in_attach(get_table);
}

CT_EXPORT int InitializeInjectionNvtxExtension(const struct ct_nvtx_extension *extension)
{
    return ct_nvtx_in_attach_extension(extension);
}
