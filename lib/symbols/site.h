/* Gives the site of a call its meaning. In events a site is a bare number: the id of a call path, or in format 1 a
 * return address. All text is clean (see ct_text_clean), and all pointers hold until ct_trace_close. */
#pragma once

#include "lib/model/trace.h"

/* Whose code a frame is in, by the rule in rule.h. A site prefers the earlier kinds. */
enum ct_code_kind {
    CT_CODE_OWN,
    CT_CODE_INSTALLED, /* a package or a library of the system */
    CT_CODE_FRAMEWORK, /* a binding, a standard library or a framework */
};

struct ct_frame {
    const char *function; /* without parameters or template arguments; "" if it is unknown */
    const char *file;     /* the whole path of the source file, or of the binary if `line` is 0 */
    uint32_t line;
    /* "halo.c:88" where there is a line, else "exchange+0x4c" or "app+0x11d4". Files of one name get as many of their
     * folders as it takes to tell them apart: "ocean/comm.c:2". */
    const char *name;
    enum ct_code_kind kind;
    bool is_python;
    uint64_t key; /* a hash of the contents, but for `name` and `kind` */
};

/* There is one for each distinct path in the whole trace, so pointers can be compared. */
struct ct_site {
    const char *name; /* that of the innermost frame in the user's own code; "(unknown)" if there are no frames */
    const struct ct_frame *frames; /* innermost first, with inlined ones */
    const char *outline;           /* see outline.h */
    size_t frame_count;
    size_t named_frame; /* the index of the frame that gave `name` */
    uint64_t key;       /* a hash of the frames, which is the same in every process that reads the trace; never 0 */
    uint32_t index;     /* from 1, in the order in which they were asked for */
};

/* Never NULL. Any thread may ask. It takes a lock, and the first calls read debug information. */
const struct ct_site *ct_site_find(struct ct_trace *trace, const struct ct_process *process, uint64_t site);

/* Gives a path's id its frames, for a trace whose journals do not define it. `frames` is an stb_ds array, and is
 * copied; its texts must last. */
void ct_site_define(struct ct_trace *trace, uint64_t id, const struct ct_frame *frames);

/* Has the names saved even if no site is asked for. */
void ct_sites_keep(struct ct_trace *trace);

/* For ct_trace_close. If any site was asked for, it saves the names beside the journals first. */
void ct_sites_close(struct ct_trace *trace);
