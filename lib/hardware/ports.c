#include "lib/hardware/ports.h"

#include <glob.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/compiler.h"
#include "lib/base/file.h"

#define MAX_PORTS 64
#define RDMA_ACTIVE 4
#define TYPE_LOOPBACK 772

static const struct counter {
    bool is_rdma;
    enum ct_gauge gauge;
    const char *file;
    uint64_t factor;
} counters[] = {
    {false, CT_GAUGE_SENT, "statistics/tx_bytes", 1},
    {false, CT_GAUGE_RECEIVED, "statistics/rx_bytes", 1},
    {false, CT_GAUGE_PORT_ERRORS, "statistics/rx_errors", 1},
    {false, CT_GAUGE_PORT_ERRORS, "statistics/tx_errors", 1},
    {false, CT_GAUGE_DISCARDS, "statistics/tx_dropped", 1},
    {false, CT_GAUGE_LINK_DOWNS, "carrier_down_count", 1},
    {true, CT_GAUGE_SENT, "counters/port_xmit_data", 4},
    {true, CT_GAUGE_RECEIVED, "counters/port_rcv_data", 4},
    {true, CT_GAUGE_PORT_ERRORS, "counters/symbol_error", 1},
    {true, CT_GAUGE_PORT_ERRORS, "counters/port_rcv_errors", 1},
    {true, CT_GAUGE_DISCARDS, "counters/port_xmit_discards", 1},
    {true, CT_GAUGE_LINK_DOWNS, "counters/link_downed", 1},
};

/* The number with which a file begins, as in "4: ACTIVE" or "2.5 Gb/sec (1X SDR)". Negative if there is none. */
static long double read_number(const char *folder, const char *name)
{
    char path[PATH_MAX];
    char text[64];
    if (!ct_file_path(path, "%s/%s", folder, name) || ct_file_read(path, sizeof text, text) <= 0)
        return -1;
    char *end = NULL;
    long double number = strtold(text, &end);
    return end != text && number < 0x1p64L ? number : -1;
}

static bool has_entry(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return ct_file_path(path, "%s/%s", folder, name) && access(path, F_OK) == 0;
}

static bool is_up(const struct ct_port *port)
{
    return port->is_rdma ? read_number(port->folder, "state") == RDMA_ACTIVE
                         : read_number(port->folder, "carrier") == 1;
}

static bool leaves_the_host(const struct ct_port *port)
{
    if (port->is_rdma || has_entry(port->folder, "device"))
        return true;
    return read_number(port->folder, "type") != TYPE_LOOPBACK && !has_entry(port->folder, "bridge") &&
           !has_entry(port->folder, "brport");
}

/* The folder of an RDMA port ends in DEVICE/ports/NUMBER. */
static void set_name(struct ct_port *port, const char *below_class)
{
    int length = (int)strcspn(below_class, "/");
    snprintf(port->instrument.name, sizeof port->instrument.name, port->is_rdma ? "%.*s:%s" : "%.*s", length,
             below_class, basename(below_class));
}

static void list_class(const char *root, bool is_rdma, struct ct_port **ports)
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    if (ct_file_path(pattern, is_rdma ? "%s/infiniband/*/ports/*" : "%s/net/*", root))
        glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && arrlen(*ports) < MAX_PORTS; i++) {
        struct ct_port port = {.instrument.kind = CT_INSTRUMENT_PORT, .is_rdma = is_rdma};
        snprintf(port.folder, sizeof port.folder, "%s", found.gl_pathv[i]);
        set_name(&port, found.gl_pathv[i] + strcspn(pattern, "*"));
        if (is_up(&port) && leaves_the_host(&port))
            arrput(*ports, port);
    }
    globfree(&found);
}

struct ct_port *ct_ports_list(const char *root)
{
    struct ct_port *ports = NULL;
    list_class(root, true, &ports);
    list_class(root, false, &ports);
    return ports;
}

void ct_port_read(const struct ct_port *port, struct ct_values *values)
{
    *values = (struct ct_values){0};
    for (const struct counter *counter = counters; counter != counters + CT_LENGTH(counters); counter++) {
        long double count = counter->is_rdma == port->is_rdma ? read_number(port->folder, counter->file) : -1;
        if (count >= 0)
            ct_values_add(values, counter->gauge, (uint64_t)count * counter->factor);
    }
    long double speed = port->is_rdma ? 1000 * read_number(port->folder, "rate") : read_number(port->folder, "speed");
    if (!is_up(port))
        ct_values_add(values, CT_GAUGE_PORT_SPEED, 0);
    else if (speed > 0 && speed < UINT32_MAX)
        ct_values_add(values, CT_GAUGE_PORT_SPEED, (uint64_t)speed);
}
