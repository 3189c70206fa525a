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

/* Enables all callbacks but those that only tell of launches. This and the next return CUPTI's result. */
int ct_callbacks_enable(const struct ct_callback_hooks *hooks);

/* Enables or disables those, which are the ones that cost time. */
int ct_callbacks_follow_launches(bool follows);

/* Says whether launches get records from now on. Those that do not are left out of the journal, but for graphs. */
void ct_callbacks_note_launches(bool are_timed);
