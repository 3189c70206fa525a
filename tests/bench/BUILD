load("//tools/rules:pytest.bzl", "ct_pytest")

ct_pytest(
    name = "bench_test",
    srcs = ["bench_test.py"],
    data = ["//bench:commtrace-bench"],
)

ct_pytest(
    name = "traced_test",
    srcs = ["traced_test.py"],
    data = [
        "//bench:commtrace-bench",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)
