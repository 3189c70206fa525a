#include "lib/base/squeeze.h"

#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void words_of_every_width_come_back_and_take_only_their_bytes(void **state)
{
    (void)state;
    for (unsigned bits = 0; bits <= 64; bits++) {
        uint64_t word = bits > 0 ? UINT64_MAX >> (64 - bits) : 0, words[] = {word, UINT64_MAX, word - word / 2},
                 back[3];
        uint8_t squeezed[CT_SQUEEZE_ROOM(sizeof words) + CT_SQUEEZE_MARGIN];
        memset(squeezed, 0xff, sizeof squeezed);
        uint8_t *end = ct_squeeze(words, sizeof words, squeezed);
        assert_int_equal(end - squeezed, 3 + 8 + 2 * ((bits + 7) / 8));
        assert_ptr_equal(ct_unsqueeze(squeezed, sizeof back, back), end);
        assert_memory_equal(back, words, sizeof words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(words_of_every_width_come_back_and_take_only_their_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
