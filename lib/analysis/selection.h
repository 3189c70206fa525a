/* Which events a report covers: those that begin in a window, on some ranks, inside some NVTX ranges. */
#pragma once

#include "lib/base/window.h"
#include "lib/model/event.h"

struct ct_selection {
    struct ct_window window;
    const char *ranks; /* a list such as "0,4-7", or NULL for all */
    const char *range; /* a name or a shell pattern, or NULL for all */
};

struct ct_selector {
    struct ct_selection selection;
    bool takes_all;
    bool range_was_seen;
    struct ct_selected_process *processes;
    uint8_t *region_verdicts;
};

/* Fails if the window or the ranks cannot select anything. */
bool ct_selector_open(const struct ct_trace_info *info, const struct ct_selection *selection,
                      struct ct_selector *selector, struct ct_error *error);
void ct_selector_close(struct ct_selector *selector);

/* Must be shown every event, in order. Tells whether it is selected. */
bool ct_selector_read(struct ct_selector *selector, const struct ct_event *event);

/* Whether an event that has been read, and began at `time` on `location`, was selected. */
bool ct_selector_took(const struct ct_selector *selector, const struct ct_location *location, int64_t time);

bool ct_selector_has_process(const struct ct_selector *selector, const struct ct_process *process);
