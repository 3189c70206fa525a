load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

exports_files(["agents.py"])

ct_cc_binary(
    name = "parent",
    srcs = ["parent.c"],
    linkopts = ["-ldl"],
    deps = ["@cuda//:headers"],
)

[
    ct_pytest(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = [
            "agents.py",
            ":parent",
            "//interpose:libcommtrace.so",
            "//tests/harm:scenes.py",
            "//tests/harm:script",
            "//tools/commtrace",
        ],
    )
    for source in glob(["*_test.py"])
]
