"""Stand-ins for the rule sets that Bazel's built-in packages load, and that it would otherwise download."""

def _forward(*rules):
    return "".join(["def {0}(**kwargs):\n    native.{0}(**kwargs)\n\n".format(rule) for rule in rules])

_FILES = {
    "bazel_skylib": {
        "bzl_library.bzl": "def bzl_library(name, **_kwargs):\n    native.filegroup(name = name)\n",
    },
    "rules_cc": {
        "cc/defs.bzl": _forward("cc_binary", "cc_import", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"),
    },
    "rules_python": {
        "python/defs.bzl": _forward("py_binary", "py_library", "py_runtime", "py_test"),
    },
}

def _forwarder_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(ctx.path(path).dirname.get_child("BUILD"))
        ctx.file(path, text)

_forwarder = repository_rule(implementation = _forwarder_impl, attrs = {"files": attr.string_dict()})

# buildifier: disable=unnamed-macro
def commtrace_forwarders():
    """Declares each stand-in, unless the workspace already has the real rule set."""
    for name, files in _FILES.items():
        if not native.existing_rule(name):
            _forwarder(name = name, files = files)
