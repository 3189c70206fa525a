#include "lib/agent/enlist.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/agent/detach.h"
#include "lib/agent/mailbox.h"
#include "lib/base/descriptors.h"

#define TRIES 3

/* Returns false if it has met an agent that was just ending. */
static bool post(const char *program, const char *folder, const struct ct_letter *letter)
{
    int mailbox = ct_descriptors_move_high(ct_mailbox_open(folder));
    if (mailbox < 0)
        return false;
    bool is_posted = write(mailbox, letter, sizeof *letter) == sizeof *letter;
    bool has_taken = ct_mailbox_take(mailbox);
    if (has_taken && !(is_posted && ct_detach((char *[]){(char *)program, "agent", NULL}, mailbox)))
        ct_mailbox_remove(mailbox);
    bool is_settled = has_taken || !ct_mailbox_is_removed(mailbox);
    close(mailbox);
    return is_settled;
}

void ct_agent_enlist(const char *program, const char *folder, const char *name)
{
    struct ct_letter letter = {.pid = getpid()};
    snprintf(letter.name, sizeof letter.name, "%s", name);
    for (int i = 0; i < TRIES && !post(program, folder, &letter); i++)
        continue;
}
