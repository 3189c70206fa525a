#include "tools/commtrace/settings.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/options.h"
#include "lib/base/parse.h"

#define FLAG_SIZE 48
#define HELP_COLUMNS 94

enum {
    FIRST_SETTING = UCHAR_MAX + 1
};

static void name_flag(const struct ct_option *setting, char flag[FLAG_SIZE])
{
    snprintf(flag, FLAG_SIZE, "%s", setting->name + strlen("COMMTRACE_"));
    for (char *letter = flag; *letter != '\0'; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower(*letter));
}

static void print_indented(const char *text, FILE *out)
{
    while (*text != '\0') {
        const char *blank = strlen(text) > HELP_COLUMNS ? memrchr(text, ' ', HELP_COLUMNS + 1) : NULL;
        size_t length = blank != NULL ? (size_t)(blank - text) : strlen(text);
        fprintf(out, "      %.*s\n", (int)length, text);
        text += length + (blank != NULL);
    }
}

void ct_settings_print_help(FILE *out)
{
    fputs("\nSettings:\n", out);
    for (const struct ct_option *setting = ct_option_table; setting != ct_option_table + ct_option_count; setting++) {
        char flag[FLAG_SIZE];
        name_flag(setting, flag);
        fprintf(out, setting->is_switch ? "  --%s[=%s]" : "  --%s %s", flag, setting->words);
        fprintf(out, ", %s\n", setting->name);
        char text[512];
        snprintf(text, sizeof text, setting->fallback[0] != '\0' ? "%s Default: %s." : "%s", setting->help,
                 setting->fallback);
        print_indented(text, out);
    }
}

static int next_flag(int argc, char **argv, const struct option *flags)
{
    if (optind < argc)
        argv[optind] = ct_command_retype_dashes(argv[optind]);
    return getopt_long(argc, argv, "+:ho:", flags, NULL);
}

int ct_settings_read_flags(const struct ct_command *command, int argc, char **argv)
{
    char names[ct_option_count][FLAG_SIZE];
    struct option flags[ct_option_count + 3];
    for (size_t i = 0; i < ct_option_count; i++) {
        name_flag(&ct_option_table[i], names[i]);
        int argument = ct_option_table[i].is_switch ? optional_argument : required_argument;
        flags[i] = (struct option){names[i], argument, NULL, FIRST_SETTING + (int)i};
    }
    flags[ct_option_count] = (struct option){"help", no_argument, NULL, 'h'};
    flags[ct_option_count + 1] = (struct option){"output", required_argument, NULL, 'o'};
    flags[ct_option_count + 2] = (struct option){0};

    for (int flag = 0; (flag = next_flag(argc, argv, flags)) != -1;) {
        if (flag == 'h') {
            ct_command_print_help(command, stdout);
            return CT_EXIT_OK;
        }
        if (flag != 'o' && flag < FIRST_SETTING)
            return ct_command_bad_flag(command, flag, argv);
        const char *name = flag == 'o' ? "COMMTRACE_DIR" : ct_option_table[flag - FIRST_SETTING].name;
        const char *value = optarg != NULL ? optarg : "on";
        /* "--quiet off" means what it says, although a value after a switch is optional. */
        if (optarg == NULL && optind + 1 < argc && ct_parse_switch(argv[optind], &(bool){false}))
            value = argv[optind++];
        /* As in "-o $OUT -- mpirun" with OUT unset. */
        if (optarg != NULL && optarg == argv[optind - 1] && strncmp(optarg, "--", 2) == 0)
            return ct_command_misuse(command, "%s needs a value before %s", argv[optind - 2], optarg);
        setenv(name, value, 1);
    }
    return CT_SETTINGS_GO_ON;
}
