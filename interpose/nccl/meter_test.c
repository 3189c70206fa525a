#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "interpose/nccl/meter.h"

#include <cmocka.h>

static void a_senders_time_goes_to_the_furthest_of_its_channels(void **state)
{
    (void)state;
    struct ct_meter meter;
    struct ct_transfer_words words;
    ct_meter_open(&meter, true, 1000);
    ct_meter_offer(&meter, 0, 1100);
    ct_meter_give(&meter, 0, 500, 1120);
    ct_meter_offer(&meter, 63, 1120);
    ct_meter_give(&meter, 63, 700, 1120);
    ct_meter_give(&meter, 0, 300, 1120);
    ct_meter_finish(&meter, 0, 0, 1520);
    ct_meter_finish(&meter, 63, 0, 1540);
    ct_meter_finish(&meter, 0, 0, 1550);
    ct_meter_read(&meter, 1555, &words);
    assert_int_equal(words.bytes, 1500);
    assert_int_equal(words.waited[CT_TRANSFER_GPU], 100 + 5);
    assert_int_equal(words.waited[CT_TRANSFER_PEER], 20);
    assert_int_equal(words.waited[CT_TRANSFER_NETWORK], 430);
    assert_int_equal(words.fast_bytes, 700 + 300);
    assert_int_equal(words.fast_ticks, 210 + 20);
    assert_int_equal(words.first_bytes, 500);
    assert_int_equal(words.open_channels, 0);
}

static void a_receiver_waits_for_its_peer_until_the_first_chunk(void **state)
{
    (void)state;
    struct ct_meter meter;
    struct ct_transfer_words words;
    ct_meter_open(&meter, false, 1000);
    ct_meter_give(&meter, 1, 0, 1000);
    ct_meter_give(&meter, 2, 0, 1000);
    ct_meter_finish(&meter, 1, 64, 1900);
    ct_meter_finish(&meter, 1, 64, 1901); /* no buffer was given for this one */
    ct_meter_read(&meter, 1930, &words);
    assert_int_equal(words.bytes, 64);
    assert_int_equal(words.waited[CT_TRANSFER_PEER], 900);
    assert_int_equal(words.waited[CT_TRANSFER_NETWORK], 30);
    assert_int_equal(words.last_age, 30);
    assert_int_equal(words.open_channels, 0x6);
    assert_int_equal(words.network_channels, 0x4);
    ct_meter_release(&meter, 1);
    ct_meter_read(&meter, 1930, &words);
    assert_int_equal(words.open_channels, 0x4);
}

static void a_few_chunks_that_are_held_up_do_not_count(void **state)
{
    (void)state;
    struct ct_meter meter;
    struct ct_transfer_words words;
    uint64_t now = 1;
    ct_meter_open(&meter, true, now);
    for (int i = 0; i < 1000; i++) {
        ct_meter_give(&meter, 0, 100, now);
        ct_meter_finish(&meter, 0, 0, now += i % 16 == 0 ? 1000000 : 7);
    }
    ct_meter_read(&meter, now, &words);
    assert_int_equal(words.fast_ticks * 100, words.fast_bytes * 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_few_chunks_that_are_held_up_do_not_count),
                                       cmocka_unit_test(a_senders_time_goes_to_the_furthest_of_its_channels),
                                       cmocka_unit_test(a_receiver_waits_for_its_peer_until_the_first_chunk)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
