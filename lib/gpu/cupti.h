/* Finds the copy of CUPTI that suits the program, and becomes its client. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"
#include "lib/gpu/cupti_abi.h"

#define CT_CUPTI_HAS_OTHER_CLIENT                                                                                      \
    "another tool uses CUPTI, which serves one at a time. NCCL times its own; run without that tool for the rest"

struct ct_cupti {
    void *subscriber;
#define CT_CUPTI(name, is_optional, parameters) int(*name) parameters;
#include "lib/gpu/cupti.def"
#undef CT_CUPTI
};

/* Valid once ct_cupti_subscribe has succeeded. */
extern struct ct_cupti ct_cupti;

bool ct_cupti_subscribe(ct_cupti_callback_fn *callback, struct ct_error *error);

/* Sets an attribute of one byte. Older releases lack some, so a failure is ignored. */
void ct_cupti_set_switch(uint32_t attribute, uint8_t value);

/* The name of one of its results. */
const char *ct_cupti_explain(int result);
