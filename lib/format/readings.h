/* What the agent reads from a host's GPUs and network ports. It lies beside the journal of one of the host's processes,
 * in a file of blocks like a journal's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CT_READINGS_SUFFIX ".readings"
#define CT_PCI_ADDRESS_SIZE 16
#define CT_MAX_INSTRUMENTS 128 /* in one file */

enum ct_gauge {
#define CT_GAUGE(constant, ...) CT_GAUGE_##constant,
#include "lib/format/gauge.def"
#undef CT_GAUGE
    CT_GAUGE_COUNT,
};

struct ct_gauge_info {
    const char *name, *unit;
    bool is_total;
    const char *description;
};
extern const struct ct_gauge_info ct_gauges[CT_GAUGE_COUNT];

/* The bits of CT_GAUGE_THROTTLE_REASONS. */
enum ct_throttle_reason {
    CT_THROTTLE_IDLE = 1 << 0,
    CT_THROTTLE_SETTING = 1 << 1,
    CT_THROTTLE_POWER_LIMIT = 1 << 2,
    CT_THROTTLE_HARDWARE = 1 << 3, /* for heat or by the power brake, or for a moment while the clock changes */
    CT_THROTTLE_HEAT = 1 << 5,
    CT_THROTTLE_GREAT_HEAT = 1 << 6,
    CT_THROTTLE_POWER_BRAKE = 1 << 7,
};

enum ct_readings_block {
    CT_BLOCK_INSTRUMENT = 32, /* struct ct_instrument; `stream` is its number, from 0 */
    CT_BLOCK_READINGS = 33,   /* ticks, then a struct ct_gauge_value for each value that is new */
};

enum ct_instrument_kind {
    CT_INSTRUMENT_GPU,
    CT_INSTRUMENT_PORT,
};

/* Each text ends with NUL. */
struct ct_instrument {
    uint32_t kind;                     /* enum ct_instrument_kind */
    char name[44];                     /* as nvidia-smi, ip or ibstat has it: "GPU 3", "eth0", "mlx5_0:1" */
    char address[CT_PCI_ADDRESS_SIZE]; /* of a GPU, as in CT_DEFINE_GPU_DEVICE */
    char model[64], uuid[64];          /* of a GPU */
};

struct __attribute__((packed)) ct_gauge_value {
    uint8_t instrument, gauge;
    uint64_t value;
};
