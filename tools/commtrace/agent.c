/* commtrace agent: started by the preload, and not by users. */
#include <sys/stat.h>
#include <unistd.h>

#include "lib/agent/agent.h"
#include "lib/journal/spool.h"
#include "tools/commtrace/command.h"

static bool has_mailbox(void)
{
    struct stat input;
    struct stat memory;
    return fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode) && stat(CT_SPOOL_FOLDER, &memory) == 0 &&
           input.st_dev == memory.st_dev;
}

static int run(int argc, char **argv)
{
    (void)argv;
    if (argc != 1 || !has_mailbox())
        return ct_command_misuse(&ct_command_agent, "a traced job starts its agent itself");
    ct_agent_serve(STDIN_FILENO);
    /* Tasks that were not waited for may still be running, so nothing may be taken down. */
    _exit(CT_EXIT_OK);
}

const struct ct_command ct_command_agent = {
    .name = "agent",
    .help = "Usage: commtrace agent\n\n"
            "Looks after the traced processes of one run on one host: notes their deaths, saves their last records,\n"
            "and sums up their journals. The first of them starts it, unless COMMTRACE_AGENT is off.\n",
    .run = run,
};
