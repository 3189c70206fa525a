/* Which events a report covers: those that begin in a window, on some ranks, inside some NVTX ranges. */
#pragma once

#include "lib/base/window.h"
#include "lib/model/event.h"

struct ct_selection {
    struct ct_window window;
    const char *ranks;       /* a list such as "0,4-7", or NULL for all */
    const char *range;       /* a name or a shell pattern, or NULL for all */
    const char *steps;       /* such as "20-40", or NULL for all; ct_analysis_run narrows the window to them */
    const char *step_marker; /* or NULL: see struct ct_step_choice */
    uint64_t steps_before;   /* likewise */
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

/* A selector for one thread. It shares what is known of each process with the whole. */
void ct_selector_open_part(const struct ct_selector *whole, struct ct_selector *part);
void ct_selector_close_part(struct ct_selector *part);

/* Must be shown every event of a process, in order. Tells whether it is selected. */
bool ct_selector_read(struct ct_selector *selector, const struct ct_event *event);

bool ct_selector_has_process(const struct ct_selector *selector, const struct ct_process *process);
