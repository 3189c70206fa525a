/* Says of each traced library which copy the program would use, and what the trace would have of it. */
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/options.h"
#include "lib/doctor/checks.h"
#include "lib/doctor/probe.h"
#include "lib/locate/mpi.h"
#include "lib/locate/soname.h"

#define FIRST_NCCL_WITH_PLUGIN 22700
#define FIRST_NCCL_WITH_TIMES 22800

static ct_question_fn *const questions[] = {
    [CT_VENDOR_MPI] = ct_ask_mpi,
    [CT_VENDOR_NCCL] = ct_ask_nccl,
    [CT_VENDOR_CUBLAS] = ct_ask_cublas,
    [CT_VENDOR_NVSHMEM] = ct_ask_nvshmem,
};

static void check_nccl_plugin(const struct ct_answer *answer)
{
    const char *plugin = getenv("NCCL_PROFILER_PLUGIN");
    bool wants_times = ct_options()->nccl_times || ct_options()->gpu == CT_GPU_COMM;
    const char *loss = wants_times ? "algorithms, protocols and its own GPU times" : "algorithms and protocols";
    if (answer->number != 0 && answer->number < FIRST_NCCL_WITH_PLUGIN) {
        ct_doctor_say(wants_times ? CT_GRADE_WARNING : CT_GRADE_NOTE, "NCCL", "this release does not tell its %s",
                      loss);
        ct_doctor_advise(wants_times ? "They need NCCL 2.28 or later." : "They need NCCL 2.27 or later.");
    } else if (wants_times && answer->number != 0 && answer->number < FIRST_NCCL_WITH_TIMES) {
        ct_doctor_say(CT_GRADE_WARNING, "NCCL",
                      "this release is not asked for its own GPU times, which can fail a job");
        ct_doctor_advise("They need NCCL 2.28 or later. COMMTRACE_GPU=full times its kernels.");
    } else if (plugin != NULL && strcasecmp(plugin, "none") == 0) {
        ct_doctor_say(CT_GRADE_WARNING, "NCCL", "its profiler plugin is set to \"%s\", so the trace lacks its %s",
                      plugin, loss);
        ct_doctor_advise("Unset NCCL_PROFILER_PLUGIN.");
    }
}

static void say_answer(enum ct_vendor vendor, const struct ct_answer *answer, const char *whence)
{
    const char *topic = ct_library_name(vendor);
    if (answer->failure[0] != '\0') {
        ct_doctor_say(CT_GRADE_WARNING, topic, "%s%s does not tell its version: %s", answer->path, whence,
                      answer->failure);
        ct_doctor_advise("Check LD_LIBRARY_PATH and the loaded modules. If the program runs, its calls are traced.");
    } else if (vendor == CT_VENDOR_MPI && answer->number == CT_MPI_UNKNOWN) {
        ct_doctor_say(CT_GRADE_WARNING, topic, "%s%s is not recognised, so its calls have times only", answer->path,
                      whence);
        ct_doctor_advise("To see messages, use Open MPI, an MPI of the MPICH family, or one with the standard ABI.");
    } else {
        ct_doctor_say(CT_GRADE_OK, topic, "%s in %s%s", answer->version, answer->path, whence);
    }
    if (vendor == CT_VENDOR_NCCL)
        check_nccl_plugin(answer);
    if (vendor == CT_VENDOR_NVSHMEM)
        ct_doctor_advise("Puts and gets inside kernels count only if built with -include commtrace/nvshmem_count.h.");
}

static void say_static(const struct ct_copy *copy)
{
    static const char *const losses[] = {
        [CT_VENDOR_MPI] = "none of its calls is traced",
        [CT_VENDOR_NCCL] = "only its profiler plugin sees its operations, from NCCL 2.27 on, and without host times",
        [CT_VENDOR_CUBLAS] = "its kernels are timed, but its calls are missing",
        [CT_VENDOR_NVSHMEM] = "its kernels are timed, but its calls are missing",
    };
    ct_doctor_say(copy->vendor == CT_VENDOR_MPI ? CT_GRADE_PROBLEM : CT_GRADE_WARNING, ct_library_name(copy->vendor),
                  "linked statically into %s, so %s", copy->path, losses[copy->vendor]);
    ct_doctor_advise("Use a build that links the shared library.");
    if (copy->vendor == CT_VENDOR_NCCL)
        check_nccl_plugin(&(struct ct_answer){0});
}

static void say_copy(const struct ct_copy *copy)
{
    char whence[64] = "";
    struct ct_answer answer;
    if (copy->user != NULL || copy->linkage == CT_LINKAGE_INSTALLED)
        snprintf(whence, sizeof whence, " (%s %s)", copy->user ? "for" : "from", copy->user ? copy->user : "pip");
    if (copy->linkage == CT_LINKAGE_STATIC) {
        say_static(copy);
    } else if (ct_vendor_names(copy->vendor, copy->path)) {
        ct_probe(copy->path, questions[copy->vendor], &answer);
        say_answer(copy->vendor, &answer, whence);
    } else {
        ct_doctor_say(CT_GRADE_WARNING, ct_library_name(copy->vendor),
                      "a part of %s%s, whose own calls to it may be missing; those from other files are traced",
                      copy->path, whence);
        ct_doctor_advise("To be sure of all calls, use a build that links the vendor's shared library.");
    }
}

static int say_inventory(const struct ct_inventory *inventory, enum ct_vendor vendor)
{
    int count = 0;
    for (ptrdiff_t i = 0; i < arrlen(inventory->copies); i++) {
        if (inventory->copies[i].vendor == vendor) {
            say_copy(&inventory->copies[i]);
            count++;
        }
    }
    if (vendor == CT_VENDOR_MPI && count > 1 && inventory->is_linked) {
        ct_doctor_say(CT_GRADE_WARNING, "MPI", "the program needs %d MPI libraries, and its calls reach the first",
                      count);
        ct_doctor_advise("Build it and its libraries with one MPI.");
    }
    return count;
}

static int say_library_path(enum ct_vendor vendor)
{
    int count = 0;
    const char *soname = NULL;
    for (size_t i = 0; (soname = ct_locate_soname((enum ct_library)vendor, i)) != NULL; i++) {
        struct ct_answer answer;
        ct_probe(soname, questions[vendor], &answer);
        if (ct_answer_is_present(&answer)) {
            say_answer(vendor, &answer, " (on the library path)");
            count++;
        }
    }
    return count;
}

bool ct_doctor_check_libraries(const struct ct_inventory *inventory)
{
    bool uses_gpu = false;
    for (enum ct_vendor vendor = 0; vendor < CT_LENGTH(questions); vendor++) {
        const char *topic = ct_library_name(vendor);
        if (!(ct_options()->libraries & 1U << vendor)) {
            ct_doctor_say(CT_GRADE_NOTE, topic, "left out by COMMTRACE_LIBRARIES");
            continue;
        }
        int count = say_inventory(inventory, vendor);
        if (count == 0 && !inventory->is_linked)
            count = say_library_path(vendor);
        if (count == 0)
            ct_doctor_say(CT_GRADE_NOTE, topic, "%s", inventory->is_linked ? "not linked" : "not found");
        uses_gpu |= count > 0 && vendor != CT_VENDOR_MPI;
    }
    return uses_gpu;
}
