exports_files([
    ".bazelversion",
    ".clang-tidy",
    "LICENSE",
    "NOTICE",
    "pyproject.toml",
])

filegroup(
    name = "manual",
    srcs = glob(["docs/*.md"]),
    visibility = ["//tools/package:__pkg__"],
)
