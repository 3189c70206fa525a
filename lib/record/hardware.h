/* Tells the journal and the agent which hardware the process uses. */
#pragma once

#include "lib/format/readings.h"

/* `device` is the GPU's number in CUDA. */
void ct_record_gpu(unsigned device, const char *pci_address);
