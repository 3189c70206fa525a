/* Reads the counters of network ports from sysfs: those of Ethernet, and those of InfiniBand and RoCE. */
#pragma once

#include "lib/hardware/values.h"

#define CT_PORTS_ROOT "/sys/class"

struct ct_port {
    struct ct_instrument instrument;
    bool is_rdma;
    char folder[256];
};

/* The ports that are up, as an stb_ds array. Bridges, the ends of containers' pairs that belong to them, and loopback
 * are left out. */
struct ct_port *ct_ports_list(const char *root);

void ct_port_read(const struct ct_port *port, struct ct_values *values);
