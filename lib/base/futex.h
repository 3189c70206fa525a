/* Waiting for a counter to change. It takes no lock, so a signal handler that calls exit() cannot deadlock on it. */
#pragma once

#include <stdint.h>

/* Returns when `word` is no longer `value`, when the time is up, or now and then for no reason. */
void ct_futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns);

/* Adds 1, and wakes all who wait. */
void ct_futex_advance(_Atomic uint32_t *word);
