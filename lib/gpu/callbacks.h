/* What CUPTI tells on the program's own threads: launches, the nodes of graphs, and calls that take the host's time. */
#pragma once

#include <stdbool.h>

#include "lib/gpu/cupti_abi.h"

/* What the callbacks ask of the session. */
struct ct_callback_hooks {
    void (*first_use)(void);  /* the process has a context, or is launching; may be called more than once */
    void (*call_ended)(void); /* a function of calls.def has returned */
    void (*managed_allocation)(void);
    void (*capture)(bool begins); /* a stream is about to be captured, or no longer is */
    void (*cupti_failed)(const char *reason);
};

ct_cupti_callback_fn ct_callbacks_handle;

/* Returns CUPTI's result. The callbacks then stay enabled, but for those in rest.h. */
int ct_callbacks_enable(const struct ct_callback_hooks *hooks);

/* Says whether launches get records from now on. Those that do not are left out of the journal, but for graphs. */
void ct_callbacks_note_launches(bool are_timed);

/* Waits a moment for the launches that were promised records, and tells whether all have returned. One can take long,
 * as when it loads its kernel or finds its stream full. */
bool ct_callbacks_await_launches(void);
