#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "lib/base/command_line.h"

static const char *joined(const char *words, char separator, bool shows_values)
{
    static char out[128];
    size_t length = ct_command_line_join(words, strlen(words), separator, shows_values, sizeof out, out);
    assert_int_equal(length, strlen(out));
    return out;
}

static void only_the_program_and_the_names_of_options_stay(void **state)
{
    (void)state;
    assert_string_equal(joined("./app|--key=s|--lr|0.1|-v|-ps|key=s|-7|--|s", '|', false),
                        "./app --key=*** --lr *** -v -p*** *** *** -- ***");
    assert_string_equal(joined("/bin/python3|-u|a/train.py|s.py", '|', false), "/bin/python3 -u a/train.py ***");
    assert_string_equal(joined("./app|s --s|-----BEGIN KEY-----|--Zx9", '|', false), "./app *** *** ***");
}

static void hiding_twice_changes_nothing(void **state)
{
    (void)state;
    const char *hidden = "python train.py --key=*** --lr *** -p*** ***";
    assert_string_equal(joined(hidden, ' ', false), hidden);
}

static void values_stay_if_asked_for(void **state)
{
    (void)state;
    assert_string_equal(joined("./app|--key=s|a b", '|', true), "./app --key=s a b");
}

static void a_long_line_is_cut(void **state)
{
    (void)state;
    char out[8];
    assert_int_equal(ct_command_line_join("./app a b c", 11, ' ', false, sizeof out, out), 7);
    assert_string_equal(out, "./app *");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_program_and_the_names_of_options_stay),
        cmocka_unit_test(hiding_twice_changes_nothing),
        cmocka_unit_test(values_stay_if_asked_for),
        cmocka_unit_test(a_long_line_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
