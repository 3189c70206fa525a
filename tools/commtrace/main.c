/* Hands the command line to a subcommand. */
#include <errno.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/version.h"
#include "lib/format/format.h"
#include "tools/commtrace/command.h"

static const struct ct_command *const commands[] = {
#define CT_COMMAND(name) &ct_command_##name,
#include "tools/commtrace/commands.def"
#undef CT_COMMAND
};

static void print_overview(FILE *out)
{
    fputs("Usage: commtrace COMMAND [ARGUMENT...]\n\n"
          "Traces the MPI, NCCL, cuBLAS and NVSHMEM calls of a job, and tells why it is slow or hung.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < CT_LENGTH(commands); i++) {
        if (commands[i]->summary != NULL)
            fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\nOptions:\n"
          "  -h, --help   show this help; after a command, that command's\n"
          "  --version    show the release, and the newest journal format that it reads\n\n"
          "Examples:\n"
          "  commtrace run -o trace -- mpirun -n 4 ./app\n"
          "  commtrace report trace\n"
          "  commtrace hang trace\n\n"
          "Exit status:\n"
          "  0 on success, 1 when the work could not be done, 2 for a wrong command line,\n"
          "  3 when `diff --fail-above` finds the second run too slow.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return CT_EXIT_USAGE;
    }
    argv[1] = ct_command_retype_dashes(argv[1]);
    if (strcmp(argv[1], "--version") == 0) {
        printf("commtrace %s (journal format %d)\n", CT_VERSION, CT_JOURNAL_VERSION);
        return CT_EXIT_OK;
    }
    bool help = ct_command_asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0;
    if (help && argc == 2) {
        print_overview(stdout);
        return CT_EXIT_OK;
    }
    const char *name = argv[help ? 2 : 1];
    for (size_t i = 0; i < CT_LENGTH(commands); i++) {
        if (strcmp(name, commands[i]->name) != 0)
            continue;
        if (!help)
            return ct_command_prepare(commands[i], argc - 1, argv + 1) ? CT_EXIT_OK
                                                                       : commands[i]->run(argc - 1, argv + 1);
        ct_command_print_help(commands[i], stdout);
        return CT_EXIT_OK;
    }
    ct_log("there is no command \"%s\" (see `commtrace --help`)", name);
    return CT_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    /* A subcommand that has failed has said why. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CT_EXIT_OK) {
        ct_log("cannot write the output: %s", strerror(errno));
        return CT_EXIT_FAILURE;
    }
    return status;
}
