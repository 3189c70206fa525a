load("//tools/rules:pytest.bzl", "ct_pytest")

_DATA = [
    "//tests/otf2:journals",
    "//tests/report:jobs.py",
    "//tools/commtrace",
]

ct_pytest(
    name = "made_up_test",
    srcs = [
        "findings_test.py",
        "gpu_test.py",
        "samples_test.py",
        "steps_test.py",
    ],
    data = _DATA + ["loops.py"],
)

ct_pytest(
    name = "causes_test",
    srcs = ["causes_test.py"],
    data = _DATA + [
        "untidy.py",
        "//bench/slow:job.py",
        "//interpose:libcommtrace.so",
    ],
)
