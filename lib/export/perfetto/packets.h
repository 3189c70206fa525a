/* Writes Perfetto's packets one at a time. They need not come in order of time. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "lib/base/map.h"
#include "lib/export/perfetto/schema.pb-c.h"

#define CT_PERFETTO_MOST_ARGUMENTS 48

enum ct_perfetto_table {
    CT_PERFETTO_CATEGORIES,
    CT_PERFETTO_EVENT_NAMES,
    CT_PERFETTO_ARGUMENT_NAMES,
    CT_PERFETTO_ARGUMENT_TEXTS,
    CT_PERFETTO_TABLE_COUNT,
};

struct ct_perfetto_packets {
    FILE *out;
    uint8_t *bytes;                                /* an stb_ds array */
    struct ct_map tables[CT_PERFETTO_TABLE_COUNT]; /* number the texts written so far */
    Ct__Pb__Argument arguments[CT_PERFETTO_MOST_ARGUMENTS];
    size_t argument_count;
};

struct ct_perfetto_event {
    Ct__Pb__Event__Type type;
    uint64_t track;
    int64_t time;
    const char *category, *name; /* NULL at an end */
    uint64_t flow, ending_flow;  /* or 0 */
    int64_t value;               /* of a counter */
};

void ct_perfetto_start(FILE *out, struct ct_perfetto_packets *packets);
void ct_perfetto_finish(struct ct_perfetto_packets *packets);

/* `parent` is 0 for none. The viewer lists the tracks of one parent by their `position`. */
void ct_perfetto_track(struct ct_perfetto_packets *packets, uint64_t track, uint64_t parent, int32_t position,
                       const char *name);
void ct_perfetto_counter_track(struct ct_perfetto_packets *packets, uint64_t track, uint64_t parent, const char *name,
                               const char *unit);

/* Arguments go with the next event. A text must last until then, and is left out if it is NULL or empty. */
void ct_perfetto_number(struct ct_perfetto_packets *packets, const char *name, int64_t number);
void ct_perfetto_text(struct ct_perfetto_packets *packets, const char *name, const char *text);
/* For a long text that many events share, which is then written only once. */
void ct_perfetto_common_text(struct ct_perfetto_packets *packets, const char *name, const char *text);
void ct_perfetto_event(struct ct_perfetto_packets *packets, struct ct_perfetto_event event);
