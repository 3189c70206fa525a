#include "lib/base/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/parse.h"

static void sizes_are_read_as_users_type_them(void **state)
{
    (void)state;
    const char *same[] = {"64M", "64MiB", "64m", " 64 mb\r\n", "65536k", "0.0625G", "67108864", "67108864B"};
    for (size_t i = 0; i < CT_LENGTH(same); i++) {
        uint64_t bytes = 0;
        assert_true(ct_parse_size(same[i], &bytes));
        assert_int_equal(bytes, 64 << 20);
    }
    const char *wrong[] = {"", "M", "-1", "1,5G", "1.5", "64X", "0x40", "1e3", "inf", "99999999999T", "6 4M"};
    for (size_t i = 0; i < CT_LENGTH(wrong); i++)
        assert_false(ct_parse_size(wrong[i], &(uint64_t){0}));
}

static void switches_are_read_as_users_type_them(void **state)
{
    (void)state;
    const char *spellings[] = {"0", "1", "off", "on", "False", "true", "no", "YES "};
    for (size_t i = 0; i < CT_LENGTH(spellings); i++) {
        bool value = i % 2 == 0;
        assert_true(ct_parse_switch(spellings[i], &value));
        assert_int_equal(value, i % 2);
    }
    assert_false(ct_parse_switch("2", &(bool){false}));
}

static void rank_lists_name_exactly_their_ranks(void **state)
{
    (void)state;
    for (int rank = 0; rank < 10; rank++) {
        bool listed = false;
        assert_true(ct_parse_ranks(" 0, 4 - 6 9,", rank, &listed));
        assert_int_equal(listed, rank == 0 || (rank >= 4 && rank <= 6) || rank == 9);
    }
    const char *wrong[] = {"", "a", "3-1", "1-", "-1", "1.5", "99999999999"};
    for (size_t i = 0; i < CT_LENGTH(wrong); i++)
        assert_false(ct_parse_ranks(wrong[i], 0, &(bool){false}));
}

static char complaints[2048];

static void collect(const char *message)
{
    snprintf(complaints + strlen(complaints), sizeof complaints - strlen(complaints), "%s\n", message);
}

static void bad_settings_are_named_and_count_as_defaults(void **state)
{
    (void)state;
    setenv("COMMTRACE_SPOOL", "1K", 1);
    setenv("COMMTRACE_KEPP", "1M", 1);
    setenv("COMMTRACE_LIBRARIES", "MPI, cuBLAS", 1);
    setenv("COMMTRACE_CONVERT", "No", 1);
    setenv("COMMTRACE_GPU", "yes", 1);
    setenv("COMMTRACE_QUIET", "", 1);
    setenv(CT_INTERNAL_PREFIX "X", "1", 1);

    assert_int_equal(ct_options_check_environment(collect), 2);
    assert_non_null(strstr(complaints, "COMMTRACE_SPOOL is \"1K\", but must be from 512K to 1G"));
    assert_non_null(strstr(complaints, "COMMTRACE_KEPP is no setting; did you mean COMMTRACE_KEEP?"));
    assert_int_equal(ct_options()->spool, 2 << 20);
    assert_int_equal(ct_options()->keep, CT_SIZE_AUTO);
    assert_int_equal(ct_options()->libraries, 0x5);
    assert_int_equal(ct_options()->convert, CT_CONVERT_OFF);
    assert_int_equal(ct_options()->gpu, CT_GPU_FULL);
}

static void every_default_is_valid(void **state)
{
    (void)state;
    struct ct_error error;
    for (size_t i = 0; i < ct_option_count; i++)
        assert_true(ct_option_check(&ct_option_table[i], ct_option_table[i].fallback, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_users_type_them),
        cmocka_unit_test(switches_are_read_as_users_type_them),
        cmocka_unit_test(rank_lists_name_exactly_their_ranks),
        cmocka_unit_test(bad_settings_are_named_and_count_as_defaults),
        cmocka_unit_test(every_default_is_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
