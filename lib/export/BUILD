load("//tools/rules:cc.bzl", "ct_cc_library")

# In the order in which they need each other's constants.
SCRIPTS = ["page/%s.js" % name for name in [
    "figures",
    "widgets",
    "spans",
    "timeline",
    "navigation",
    "matrix",
    "bandwidth",
    "tables",
    "main",
]]

genrule(
    name = "script",
    srcs = SCRIPTS,
    outs = ["page.js"],
    cmd = "cat $(SRCS) > $@",
)

# The whole page, as the bytes of a C array.
genrule(
    name = "page",
    srcs = [
        "page.js",
        "page/page.html",
        "page/style.css",
    ],
    outs = ["page.inc"],
    cmd = """
        sed -e '/^@STYLE@/{r $(location page/style.css)' -e 'd}' -e '/^@SCRIPT@/{r $(location page.js)' -e 'd}' \
            $(location page/page.html) | od -An -v -tx1 | sed 's/ \\(..\\)/0x\\1,/g' > $@
    """,
)

ct_cc_library(
    name = "json_path",
    srcs = ["json_path.c"],
    hdrs = ["json_path.h"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/symbols",
        "@jansson",
    ],
)

ct_cc_library(
    name = "export",
    srcs = glob(
        ["*.c"],
        exclude = ["json_path.c"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["json_path.h"],
    ),
    textual_hdrs = ["page.inc"],
    visibility = ["//lib:offline"],
    deps = [
        ":json_path",
        "//lib/table",
        "@jansson",
    ],
)
