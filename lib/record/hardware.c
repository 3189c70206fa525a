#include "lib/record/hardware.h"

#include <errno.h>

#include "lib/format/gpu_records.h"
#include "lib/record/record.h"
#include "lib/record/session.h"

void ct_record_gpu(unsigned device, const char *pci_address)
{
    int saved_errno = errno;
    ct_record_define(CT_DEFINE_GPU_DEVICE, &(uint64_t){device}, 1, pci_address);
    struct ct_writer *writer = ct_session_writer(CT_LIBRARY_TRACER);
    if (writer != NULL)
        ct_writer_name_gpu(writer, pci_address);
    errno = saved_errno;
}
