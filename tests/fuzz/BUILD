load("//tools/rules:cc.bzl", "ct_cc_fuzzer")

ct_cc_fuzzer(
    name = "journal_fuzzer",
    srcs = ["journal_fuzzer.c"],
    deps = [
        "//lib/base",
        "//lib/trace",
    ],
)

sh_binary(
    name = "fuzz",
    srcs = ["fuzz.sh"],
    data = [":journal_fuzzer"],
)
