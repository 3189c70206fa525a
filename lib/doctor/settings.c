/* Says which settings are in effect, and which variables are wrong. */
#include <stdlib.h>

#include "lib/base/options.h"
#include "lib/doctor/doctor.h"

#define TOPIC "settings"

static void complain(const char *message)
{
    ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "%s", message);
    ct_doctor_advise("Correct it or unset it: `commtrace run` does not start with it.");
}

void ct_doctor_check_settings(void)
{
    int count = ct_options_check_environment(complain);
    for (const struct ct_option *option = ct_option_table; option != ct_option_table + ct_option_count; option++) {
        const char *value = getenv(option->name);
        struct ct_error error;
        if (value != NULL && value[0] != '\0' && ct_option_check(option, value, &error)) {
            ct_doctor_say(CT_GRADE_OK, TOPIC, "%s=%s", option->name, value);
            count++;
        }
    }
    if (count == 0)
        ct_doctor_say(CT_GRADE_OK, TOPIC, "all at their defaults");
}
