load("//tools/rules:cc.bzl", "ct_cc_library")

# In the order in which they need each other's constants.
SCRIPTS = ["page/%s.js" % name for name in [
    "figures",
    "widgets",
    "spans",
    "rows",
    "timeline",
    "navigation",
    "findings",
    "steps",
    "heat",
    "shares",
    "tree",
    "hardware",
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

TO_C_ARRAY = "od -An -v -tx1 | sed 's/ \\(..\\)/0x\\1,/g' > $@"

# The style sheet alone, for the page of a diff.
genrule(
    name = "style",
    srcs = ["page/style.css"],
    outs = ["style.inc"],
    cmd = "cat $< | " + TO_C_ARRAY,
)

# The whole page of a report.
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
            $(location page/page.html) | """ + TO_C_ARRAY,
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
    textual_hdrs = [
        "page.inc",
        "style.inc",
    ],
    visibility = ["//lib:offline"],
    deps = [
        ":json_path",
        "//lib/table",
        "@jansson",
    ],
)
