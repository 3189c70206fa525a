/* Short names, and the rule that picks a site. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/compiler.h"
#include "lib/symbols/rule.h"
#include "lib/symbols/short_name.h"

static void names_lose_their_parameters_and_template_arguments(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {"_ZNK4Foam3PCG5solveERNS_5FieldIdEE", "Foam::PCG::solve"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"},
        {"_ZN4GridIdElsEi", "Grid::operator<<"},
        {"_ZN12_GLOBAL__N_14haloEv", "halo"},
        {"__ocean_MOD_pressure.constprop.0", "ocean::pressure"},
        {"ocean_mp_pressure_", "ocean::pressure"},
        {"exchange.part.0", "exchange"},
    };
    for (size_t i = 0; i < CT_LENGTH(names); i++) {
        char name[CT_SHORT_NAME_BYTES];
        ct_short_name(names[i][0], name);
        assert_string_equal(name, names[i][1]);
    }
}

static enum ct_code_kind kind_of(const char *file, const char *own_code, const char *library_code)
{
    const struct ct_frame frame = {.function = "step", .file = file, .line = 1, .is_python = true};
    return ct_rule_classify(&(struct ct_site_rule){own_code, library_code}, &frame, "");
}

static void python_files_are_told_apart_by_where_they_lie(void **state)
{
    (void)state;
    static const char installed[] = "/venv/lib/python3.12/site-packages/megatron/core/mappings.py";
    assert_int_equal(kind_of("/home/a/torch/train.py", "", ""), CT_CODE_OWN);
    assert_int_equal(kind_of("/venv/lib/python3.12/site-packages/torch/_tensor.py", "", ""), CT_CODE_FRAMEWORK);
    assert_int_equal(kind_of("/usr/lib/python3.12/threading.py", "", ""), CT_CODE_FRAMEWORK);
    assert_int_equal(kind_of(installed, "", ""), CT_CODE_INSTALLED);
    assert_int_equal(kind_of(installed, "x, megatron/", ""), CT_CODE_OWN);
    assert_int_equal(kind_of(installed, "mega", ""), CT_CODE_INSTALLED);
    assert_int_equal(kind_of(installed, "megatron", "core/map*"), CT_CODE_FRAMEWORK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_parameters_and_template_arguments),
        cmocka_unit_test(python_files_are_told_apart_by_where_they_lie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
