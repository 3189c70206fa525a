/* Writes the program's NVTX ranges and marks to the journal. A domain is NVTX's handle, and 0 for the default one. */
#pragma once

#include <stdint.h>

#include "lib/gpu/nvtx_abi.h"

void ct_nvtx_ranges_init(void);

void ct_nvtx_ranges_mark(uintptr_t domain, const struct ct_nvtx_event *event);
void ct_nvtx_ranges_push(uintptr_t domain, const struct ct_nvtx_event *event);
void ct_nvtx_ranges_pop(uintptr_t domain);
void ct_nvtx_ranges_start(uintptr_t domain, uint64_t id, const struct ct_nvtx_event *event);
void ct_nvtx_ranges_end(uintptr_t domain, uint64_t id);
