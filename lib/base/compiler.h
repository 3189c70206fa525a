/* Hints to the compiler for code on the hot path. */
#pragma once

#define CT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define CT_INLINE static inline __attribute__((always_inline))
#define CT_EXPORT __attribute__((visibility("default")))
#define CT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define CT_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* One instruction per access. Safe because the library is loaded with the program, and keeps this storage small. */
#define CT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
