/* NVTX in both directions: the program's ranges come into the trace, and the wrapped calls go out to another tool. */
#pragma once

#include "lib/gpu/nvtx_abi.h"

/* For the library's constructor: arranges for NVTX to call ct_nvtx_in_attach, unless it calls another tool. */
void ct_nvtx_in_prepare(void);

/* Fills one library's tables. */
ct_nvtx_entry_fn ct_nvtx_in_attach;

/* Fills the table of one of its extensions. */
int ct_nvtx_in_attach_extension(const struct ct_nvtx_extension *extension);

/* For our dlsym, when NVTX looks up another tool's entry. Returns what NVTX is to call instead: a function after which
 * both that tool and the trace get the program's ranges. */
ct_nvtx_entry_fn *ct_nvtx_in_front_of(ct_nvtx_entry_fn *tool);

/* For the library's constructor: if another tool listens to NVTX, it gets a range around each wrapped call. */
void ct_nvtx_out_prepare(void);
