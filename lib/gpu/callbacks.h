/* What CUPTI tells on the program's own threads: launches, the nodes of graphs, and calls that take the host's time. */
#pragma once

#include "lib/gpu/cupti_abi.h"

/* What the callbacks ask of the session. */
struct ct_callback_hooks {
    void (*first_use)(void);  /* the process has a context, or is launching; may be called more than once */
    void (*call_ended)(void); /* a function of calls.def has returned */
    void (*managed_allocation)(void);
    void (*cupti_failed)(const char *reason);
};

ct_cupti_callback_fn ct_callbacks_handle;

/* Returns CUPTI's result. */
int ct_callbacks_enable(const struct ct_callback_hooks *hooks);
