/* Says whether GPU work would be timed: by which driver, and through which CUPTI. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/options.h"
#include "lib/doctor/checks.h"
#include "lib/doctor/probe.h"

#define CUPTI_HAS_OTHER_CLIENT 39
#define TIMES_WITHOUT_CUPTI "or set COMMTRACE_GPU=comm to time NCCL's work alone."

struct search {
    const struct ct_copy *linked;
    ct_question_fn *ask;
    struct ct_answer answer; /* of the last copy that was found */
};

static bool check_driver(enum ct_grade grade_of_absence)
{
    struct ct_answer driver;
    bool has_answered = ct_probe(CT_DRIVER_SONAME, ct_ask_driver, &driver);
    if (has_answered && driver.status == 0) {
        ct_doctor_say(CT_GRADE_OK, "GPU", "%d, with a driver for CUDA %s", driver.device_count, driver.version);
        return true;
    }
    if (ct_answer_is_present(&driver))
        ct_doctor_say(grade_of_absence, "GPU", "the driver does not start: %s",
                      has_answered ? driver.remark : driver.failure);
    else
        ct_doctor_say(grade_of_absence, "GPU", "this host has no NVIDIA driver");
    if (grade_of_absence == CT_GRADE_WARNING)
        ct_doctor_advise(
            "Run the doctor where the job runs, on a node with a GPU, to check that CUPTI suits its driver.");
    return false;
}

/* As the preload does, goes on to the next copy if the driver refuses one. */
static bool try_cupti(void *context, const char *name, int flags)
{
    struct search *search = context;
    if (flags & RTLD_NOLOAD) {
        if (search->linked == NULL || strcmp(basename(search->linked->path), name) != 0)
            return false;
        name = search->linked->path;
    }
    struct ct_answer answer;
    bool has_answered = ct_probe(name, search->ask, &answer);
    if (ct_answer_is_present(&answer))
        search->answer = answer;
    return has_answered && (answer.status == 0 || answer.status == CUPTI_HAS_OTHER_CLIENT);
}

static void say_cupti(const struct ct_answer *answer)
{
    if (answer->status == CUPTI_HAS_OTHER_CLIENT) {
        ct_doctor_say(CT_GRADE_WARNING, "CUPTI", "another tool holds it, so kernels are not timed");
        ct_doctor_advise("Run without that tool, " TIMES_WITHOUT_CUPTI);
    } else if (answer->failure[0] != '\0' || answer->status != 0) {
        ct_doctor_say(CT_GRADE_WARNING, "CUPTI", "%s cannot be used, so kernels are not timed: %s", answer->path,
                      answer->status != 0 ? answer->remark : answer->failure);
        ct_doctor_advise("Set COMMTRACE_CUPTI to a libcupti no newer than the driver, " TIMES_WITHOUT_CUPTI);
    } else if (answer->number >= CT_CUPTI_FIRST_UNKNOWN_VERSION) {
        ct_doctor_say(CT_GRADE_WARNING, "CUPTI", "%s is newer than this commtrace knows, so GPU records may be wrong",
                      answer->path);
        ct_doctor_advise("Update commtrace, " TIMES_WITHOUT_CUPTI);
    } else {
        ct_doctor_say(CT_GRADE_OK, "CUPTI", "%s in %s", answer->version, answer->path);
    }
}

static void check_cupti(const struct ct_inventory *inventory, bool has_driver, enum ct_grade grade_of_absence)
{
    const char *chosen = ct_options()->cupti;
    struct search search = {.linked = ct_inventory_find(inventory, CT_VENDOR_CUPTI),
                            .ask = has_driver ? ct_ask_cupti_to_serve : ct_ask_cupti};
    if (search.linked != NULL && search.linked->linkage == CT_LINKAGE_STATIC) {
        ct_doctor_say(CT_GRADE_WARNING, "CUPTI",
                      "linked statically into %s, whose profiler gets nothing beside commtrace", search.linked->path);
        ct_doctor_advise("If the program profiles itself, set COMMTRACE_GPU=comm.");
    }
    if (chosen[0] != '\0')
        try_cupti(&search, chosen, 0);
    else
        ct_locate_cupti(&inventory->toolkit, try_cupti, &search);

    if (ct_answer_is_present(&search.answer)) {
        say_cupti(&search.answer);
    } else if (chosen[0] != '\0') {
        ct_doctor_say(CT_GRADE_WARNING, "CUPTI",
                      "COMMTRACE_CUPTI is %s, which does not exist, so kernels are not timed", chosen);
        ct_doctor_advise("Correct it or unset it.");
    } else {
        ct_doctor_say(grade_of_absence, "CUPTI", "not found, so kernels are not timed");
        if (grade_of_absence == CT_GRADE_WARNING)
            ct_doctor_advise("Set CUDA_HOME to a toolkit of CUDA 12 or 13, or COMMTRACE_CUPTI to its "
                             "libcupti, " TIMES_WITHOUT_CUPTI);
    }
}

static void check_injection(void)
{
    const char *tool = getenv("CUDA_INJECTION64_PATH");
    if (tool == NULL || strstr(tool, "libcommtrace") != NULL)
        return;
    ct_doctor_say(CT_GRADE_WARNING, "CUPTI", "CUDA starts the tool \"%s\", so some or all kernels are not timed", tool);
    ct_doctor_advise("Unset CUDA_INJECTION64_PATH.");
}

void ct_doctor_check_gpu(const struct ct_inventory *inventory, bool is_needed)
{
    if (ct_options()->gpu == CT_GPU_OFF) {
        ct_doctor_say(CT_GRADE_NOTE, "GPU", "not timed, as COMMTRACE_GPU is off");
        return;
    }
    enum ct_grade grade_of_absence = is_needed || inventory->toolkit.major != 0 ? CT_GRADE_WARNING : CT_GRADE_NOTE;
    bool has_driver = check_driver(grade_of_absence);
    if (ct_options()->gpu == CT_GPU_COMM) {
        ct_doctor_say(CT_GRADE_NOTE, "CUPTI", "not used, as COMMTRACE_GPU is comm");
        return;
    }
    check_cupti(inventory, has_driver, grade_of_absence);
    check_injection();
}
