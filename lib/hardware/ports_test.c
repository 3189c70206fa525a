/* Reads a made-up sysfs. */
#include <limits.h>
#include <setjmp.h>
#include <stb/stb_ds.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/hardware/ports.h"

#include <cmocka.h>

static char root[PATH_MAX];

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    assert_true(ct_file_path(path, "%s/%s", root, name));
    char *slash = strrchr(path, '/');
    *slash = '\0';
    assert_true(ct_file_make_folders(path, 0700));
    *slash = '/';
    FILE *file = fopen(path, "w");
    fprintf(file, "%s\n", text);
    fclose(file);
}

static void ports_that_lead_somewhere_are_read(void **state)
{
    (void)state;
    assert_true(ct_file_path(root, "%s/class", getenv("TEST_TMPDIR")));
    put("infiniband/mlx5_0/ports/1/state", "4: ACTIVE");
    put("infiniband/mlx5_0/ports/1/rate", "2.5 Gb/sec (1X SDR)");
    put("infiniband/mlx5_0/ports/1/counters/port_xmit_data", "1000000000000000001");
    put("infiniband/mlx5_0/ports/1/counters/symbol_error", "3");
    put("infiniband/mlx5_0/ports/1/counters/port_rcv_errors", "4");
    put("infiniband/mlx5_0/ports/1/counters/link_downed", "N/A (no PMA)");
    put("infiniband/mlx5_1/ports/1/state", "1: DOWN");
    put("net/eth0/carrier", "1");
    put("net/eth0/speed", "-1");
    put("net/eth0/statistics/rx_bytes", "77");
    put("net/lo/carrier", "1");
    put("net/lo/type", "772");
    put("net/veth9/carrier", "1");
    put("net/veth9/brport/state", "3");

    struct ct_port *ports = ct_ports_list(root);
    struct ct_values values;
    assert_int_equal(arrlen(ports), 2);
    assert_string_equal(ports[0].instrument.name, "mlx5_0:1");
    ct_port_read(&ports[0], &values);
    assert_int_equal(values.at[CT_GAUGE_SENT], 4000000000000000004);
    assert_int_equal(values.at[CT_GAUGE_PORT_ERRORS], 7);
    assert_int_equal(values.at[CT_GAUGE_PORT_SPEED], 2500);
    assert_false(ct_values_have(&values, CT_GAUGE_LINK_DOWNS));

    assert_string_equal(ports[1].instrument.name, "eth0");
    ct_port_read(&ports[1], &values);
    assert_int_equal(values.present, 1ULL << CT_GAUGE_RECEIVED);
    put("net/eth0/carrier", "0");
    ct_port_read(&ports[1], &values);
    assert_true(ct_values_have(&values, CT_GAUGE_PORT_SPEED) && values.at[CT_GAUGE_PORT_SPEED] == 0);
    arrfree(ports);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(ports_that_lead_somewhere_are_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
