/* Finds the links whose timings are slow again and again. */
#pragma once

#include "lib/analysis/links/timings.h"
#include "lib/base/window.h"

/* The timings of one link, by one method and at one end. */
struct ct_suspect {
    uint32_t from, to;
    enum ct_link_method method;
    bool is_at_sender, is_within_host;
    bool is_slow;

    /* Of its slow stretches. */
    bool is_shared;       /* most of those waits were for other messages too */
    bool outlasts_sender; /* nearly all ended after the sender's */
    bool is_a_part;       /* the link was sound for a good part of the run */
    bool is_erratic;      /* its slow times scatter widely */
    struct ct_window when;
    double bytes, ns, expected_ns; /* with the timings that the sample stands for */
    double factor;                 /* the median, in the stretch that costs the most */
    const struct ct_timing *example;
};

static inline double ct_suspect_excess(const struct ct_suspect *suspect)
{
    return suspect->ns - suspect->expected_ns;
}

struct ct_suspect_context {
    const bool *is_starved; /* by process: it often waited for a core */
    int64_t run_ns;
};

/* Sorts compared timings by link. Returns an stb_ds array with every link, in the order of ct_suspect_compare. */
struct ct_suspect *ct_suspects_find(struct ct_timing *timings, const struct ct_suspect_context *context);
int ct_suspect_compare(const void *left, const void *right);

/* Whether links that are not slow beside the others became slower together. If so, `all` stands for them. */
bool ct_suspects_find_common(const struct ct_timing *timings, const struct ct_suspect *suspects,
                             const struct ct_suspect_context *context, struct ct_suspect *all);
