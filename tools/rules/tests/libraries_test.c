/* Calls each library that the repository rules find, so that a wrong header or link order shows up by itself. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <elfutils/libdwfl.h>
#include <jansson.h>
#include <libiberty/demangle.h>
#include <otf2/otf2.h>
#include <protobuf-c/protobuf-c.h>
#include <stb/stb_ds.h>
#include <uthash.h>
#include <xxhash.h>

static void test_each_library_links(void **state)
{
    (void)state;
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf};
    Dwfl *dwfl = dwfl_begin(&callbacks);
    assert_non_null(dwfl);
    dwfl_end(dwfl);

    json_t *number = json_integer(7);
    assert_int_equal(json_integer_value(number), 7);
    json_decref(number);

    char *name = cplus_demangle("_Z1fi", DMGL_PARAMS);
    assert_string_equal(name, "f(int)");
    free(name);

    int *numbers = NULL;
    arrput(numbers, 7);
    assert_int_equal(arrlen(numbers), 1);
    arrfree(numbers);

    assert_string_equal(OTF2_Error_GetName(OTF2_SUCCESS), "SUCCESS");
    assert_int_equal(protobuf_c_version_number(), PROTOBUF_C_VERSION_NUMBER);
    assert_int_equal(XXH32("", 0, 0), 0x02cc5d05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_library_links)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
