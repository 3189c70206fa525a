#include "lib/format/readings.h"

#define LEVEL false
#define TOTAL true

const struct ct_gauge_info ct_gauges[] = {
#define CT_GAUGE(constant, name, unit, kind, description) {name, unit, kind, description},
#include "lib/format/gauge.def"
#undef CT_GAUGE
};
