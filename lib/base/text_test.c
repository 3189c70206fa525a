#include "lib/base/text.h"

#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static const char *clean(const char *text, size_t capacity)
{
    static char out[256];
    size_t length = ct_text_clean(text, strlen(text), capacity, out);
    assert_int_equal(length, strlen(out));
    return out;
}

static void keeps_text_and_spells_out_the_rest(void **state)
{
    (void)state;
    assert_string_equal(clean("halo é 世界 😀", 256), "halo é 世界 😀");
    assert_string_equal(clean("a\033[2J\n", 256), "a\\x1b[2J\\x0a");
    assert_string_equal(clean("\xff\xc0\xaf\xe4\xb8", 256), "\\xff\\xc0\\xaf\\xe4\\xb8");
    assert_string_equal(clean("\xc2\x9b\xed\xa0\x80", 256), "\\xc2\\x9b\\xed\\xa0\\x80");
}

static void stops_at_a_whole_character(void **state)
{
    (void)state;
    assert_string_equal(clean("a世界", 7), "a世");
    assert_string_equal(clean("a\n", 5), "a");
}

static void quotes_only_what_a_shell_would_misread(void **state)
{
    (void)state;
    char out[64];
    ct_text_quote("/tmp/run-1", sizeof out, out);
    assert_string_equal(out, "/tmp/run-1");
    ct_text_quote("it's $(x)", sizeof out, out);
    assert_string_equal(out, "'it'\\''s $(x)'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_text_and_spells_out_the_rest),
        cmocka_unit_test(stops_at_a_whole_character),
        cmocka_unit_test(quotes_only_what_a_shell_would_misread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
