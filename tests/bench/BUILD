load("//tools/rules:pytest.bzl", "ct_pytest")

ct_pytest(
    name = "bench_test",
    srcs = ["bench_test.py"],
    data = ["//bench:commtrace-bench"],
)
