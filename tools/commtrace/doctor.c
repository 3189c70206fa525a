/* commtrace doctor: what can be traced here, and how to mend the rest. */
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/parse.h"
#include "lib/doctor/doctor.h"
#include "lib/run/owner.h"
#include "tools/commtrace/command.h"
#include "tools/commtrace/install.h"
#include "tools/commtrace/settings.h"

/* Launchers have hundreds of flags, so the program is told by its looks: a word that can be run, and that has a path or
 * is Python where it might be a flag's value, as `test` is in `srun -p test ./app`. */
static const char *find_launched(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char path[PATH_MAX];
        bool may_be_value = argv[i - 1][0] == '-' && strchr(argv[i - 1], '=') == NULL;
        if (may_be_value && !ct_parse_patterns_match("*/* python python[0-9]* torchrun", argv[i]))
            continue;
        if (!ct_parse_patterns_match("env numactl taskset time", argv[i]) && ct_doctor_find_program(argv[i], path) &&
            access(path, X_OK) == 0)
            return argv[i];
    }
    return NULL;
}

static void check_preload(void)
{
    char library[PATH_MAX];
    struct ct_error error;
    if (ct_install_find_preload(library, &error)) {
        ct_doctor_say(CT_GRADE_OK, "preload", "%s", library);
    } else {
        ct_doctor_say(CT_GRADE_PROBLEM, "preload", "%s", error.message);
        ct_doctor_advise("Without it, this commtrace only reads traces.");
    }
}

static int run(int argc, char **argv)
{
    int status = ct_settings_read_flags(&ct_command_doctor, argc, argv);
    if (status != CT_SETTINGS_GO_ON)
        return status;
    const char *program = argv[optind];
    if (program != NULL && ct_owner_role(1, argv + optind) == CT_OWNER_LAUNCHER) {
        program = find_launched(argc - optind, argv + optind);
        if (program == NULL)
            return ct_command_misuse(&ct_command_doctor,
                                     "name the program that %s starts, as in: commtrace doctor ./app", argv[optind]);
    }
    check_preload();
    ct_doctor_check_settings();
    ct_doctor_check_program(program);
    ct_doctor_check_output();
    ct_doctor_check_spool();
    return ct_doctor_conclude() ? CT_EXIT_OK : CT_EXIT_FAILURE;
}

const struct ct_command ct_command_doctor = {
    .name = "doctor",
    .summary = "say what can be traced here, and how to mend the rest",
    .help =
        "Usage: commtrace doctor [-o DIR] [SETTING...] [--] [PROGRAM [ARGUMENT...]]\n\n"
        "Says which MPI, NCCL, cuBLAS, NVSHMEM and CUPTI a program would use, what its trace would lack, and\n"
        "whether the settings, the output folder and shared memory will do. It never runs PROGRAM. Without one, it\n"
        "looks at the libraries of this environment. Run it where the job runs, with the job's modules loaded.\n"
        "It takes the command line of `commtrace run`, and exits with 1 if it finds a problem.\n\n"
        "Options:\n"
        "  -o, --output DIR   the output folder to check\n\n"
        "Examples:\n"
        "  commtrace doctor\n"
        "  commtrace doctor python3\n"
        "  commtrace doctor -o trace -- mpirun -n 4 ./app\n",
    .print_more_help = ct_settings_print_help,
    .takes_program = true,
    .run = run,
};
