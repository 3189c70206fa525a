/* What Perfetto shows of a selected slice. The names are those of the OTF2 archive's attributes. */
#pragma once

#include "lib/export/perfetto/packets.h"
#include "lib/model/event.h"

void ct_perfetto_describe_event(struct ct_perfetto_packets *packets, struct ct_trace *trace,
                                const struct ct_event *event);
void ct_perfetto_describe_operation(struct ct_perfetto_packets *packets, const struct ct_operation *operation,
                                    bool is_unpaired);
