#include "lib/gpu/nvtx_names.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define MANY 200000

static size_t height(const struct ct_nvtx_name *name)
{
    size_t below = 0;
    for (size_t i = 0; name != NULL && i < 4; i++) {
        size_t child = height(name->children[i]);
        below = child > below ? child : below;
    }
    return name != NULL ? below + 1 : 0;
}

/* The first name is the root of the tree, so this test comes first. */
static void many_strings_are_all_found_in_a_few_steps(void **state)
{
    (void)state;
    static uintptr_t handles[MANY];
    char text[32];
    for (int i = 0; i < MANY; i++) {
        snprintf(text, sizeof text, "step %d", i);
        handles[i] = ct_nvtx_names_add(CT_NVTX_NAME_STRING, 0, text);
    }
    for (int i = 0; i < MANY; i++) {
        snprintf(text, sizeof text, "step %d", i);
        assert_string_equal(ct_nvtx_names_find(CT_NVTX_NAME_STRING, handles[i])->text, text);
    }
    assert_in_range(height(ct_nvtx_names_find(CT_NVTX_NAME_STRING, handles[0])), 9, 20);
}

static void a_reused_handle_means_its_newest_text(void **state)
{
    (void)state;
    char text[32];
    ct_nvtx_names_add(CT_NVTX_NAME_DOMAIN, 8, "domain");
    for (int i = 0; i < 100; i++) {
        snprintf(text, sizeof text, "text %d", i);
        ct_nvtx_names_add(CT_NVTX_NAME_STRING, 8, text);
        assert_string_equal(ct_nvtx_names_find(CT_NVTX_NAME_STRING, 8)->text, text);
    }
    assert_string_equal(ct_nvtx_names_find(CT_NVTX_NAME_DOMAIN, 8)->text, "domain");
    assert_null(ct_nvtx_names_find(CT_NVTX_NAME_STRING, 16));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_strings_are_all_found_in_a_few_steps),
        cmocka_unit_test(a_reused_handle_means_its_newest_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
