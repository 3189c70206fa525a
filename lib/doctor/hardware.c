/* Says what the agent could read from this host's GPUs and network ports. */
#include <stb/stb_ds.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/options.h"
#include "lib/doctor/checks.h"
#include "lib/doctor/probe.h"
#include "lib/hardware/nvml.h"
#include "lib/hardware/ports.h"

#define MAX_PORTS_NAMED 8

static void add_word(char *list, size_t capacity, const char *word)
{
    size_t used = strlen(list);
    snprintf(list + used, capacity - used, "%s%s", used > 0 ? ", " : "", word);
}

/* The model comes in `version`, and what cannot be read in `remark`. */
static void ask_nvml(void *library, struct ct_answer *answer)
{
    static const struct {
        enum ct_gauge gauge;
        const char *name;
    } topics[] = {
        {CT_GAUGE_SM_CLOCK, "clocks"},
        {CT_GAUGE_THROTTLE_REASONS, "throttling"},
        {CT_GAUGE_POWER, "power"},
        {CT_GAUGE_TEMPERATURE, "temperature"},
        {CT_GAUGE_UNCORRECTED_ERRORS, "ECC errors"},
        {CT_GAUGE_XID_ERRORS, "Xid errors"},
        {CT_GAUGE_PCIE_WIDTH, "PCIe"},
        {CT_GAUGE_NVLINKS, "NVLink"},
        {CT_GAUGE_OTHER_PROCESSES, "other processes"},
    };
    struct ct_nvml_gpu gpu;
    const char *failure = ct_nvml_start(library);
    if (failure != NULL || !ct_nvml_open(NULL, &gpu)) {
        snprintf(answer->failure, sizeof answer->failure, "%s", failure != NULL ? failure : "it shows no GPU");
        return;
    }
    struct ct_values values;
    ct_nvml_read(&gpu, &values);
    if (gpu.tells_xids)
        ct_values_add(&values, CT_GAUGE_XID_ERRORS, 0);
    answer->device_count = (int)ct_nvml_count();
    snprintf(answer->version, sizeof answer->version, "%s", gpu.instrument.model);
    for (size_t i = 0; i < CT_LENGTH(topics); i++) {
        if (!ct_values_have(&values, topics[i].gauge))
            add_word(answer->remark, sizeof answer->remark, topics[i].name);
    }
}

static void check_nvml(void)
{
    struct ct_answer nvml;
    if (ct_probe(CT_NVML_SONAME, ask_nvml, &nvml))
        ct_doctor_say(CT_GRADE_OK, "NVML", "tells the health of %d x %s%s%s", nvml.device_count, nvml.version,
                      nvml.remark[0] != '\0' ? ", but not of: " : "", nvml.remark);
    else
        ct_doctor_say(CT_GRADE_NOTE, "NVML", "the clocks and errors of GPUs are not read: %s",
                      ct_answer_is_present(&nvml) ? nvml.failure : "there is no " CT_NVML_SONAME);
}

static void check_ports(void)
{
    char names[512] = "";
    size_t count = 0;
    struct ct_port *ports = ct_ports_list(CT_PORTS_ROOT);
    for (ptrdiff_t i = 0; i < arrlen(ports); i++) {
        struct ct_values values;
        ct_port_read(&ports[i], &values);
        if (ct_values_have(&values, CT_GAUGE_SENT) && count++ <= MAX_PORTS_NAMED)
            add_word(names, sizeof names, count <= MAX_PORTS_NAMED ? ports[i].instrument.name : "and more");
    }
    arrfree(ports);
    if (count > 0)
        ct_doctor_say(CT_GRADE_OK, "ports", "a job on several hosts gets the counters of %s", names);
    else
        ct_doctor_say(CT_GRADE_NOTE, "ports", "no network port in " CT_PORTS_ROOT " is up and shows its counters");
}

void ct_doctor_check_hardware(void)
{
    if (!ct_options()->hardware) {
        ct_doctor_say(CT_GRADE_NOTE, "NVML", "GPUs and ports are not read, as COMMTRACE_HARDWARE is off");
        return;
    }
    check_nvml();
    check_ports();
}
