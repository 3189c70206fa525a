"""The project's C rules. Every compiler flag is set here and nowhere else."""

_COPTS = [
    "-g",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-fPIC",
    "-fvisibility=hidden",
    "-ffunction-sections",
    "-fdata-sections",
    "-D_GNU_SOURCE",
    "-pthread",
] + select({Label(":debug"): ["-O0"], "//conditions:default": ["-O2"]})

# Every event of a trace goes through these packages. The flags make a report 4% faster.
_HOT_PACKAGES = ("lib/analysis", "lib/match", "lib/resolve")
_HOT_COPTS = select({Label(":debug"): [], "//conditions:default": ["-O3", "-fomit-frame-pointer"]})

_LINKOPTS = ["-pthread", "-Wl,--gc-sections", "-Wl,--build-id"]

# Symbols are hidden, so Bazel's habit of linking tests against one shared object per library cannot work.
def _compiled(copts = [], conlyopts = [], **attributes):
    hot = _HOT_COPTS if native.package_name().startswith(_HOT_PACKAGES) else []
    return dict(attributes, copts = _COPTS + hot + copts, conlyopts = ["-std=gnu11"] + conlyopts, linkstatic = True)

def _linked(linkopts = [], **attributes):
    return _compiled(linkopts = _LINKOPTS + linkopts, **attributes)

def ct_cc_library(name, **attributes):
    """A cc_library with the project's flags."""
    native.cc_library(name = name, **_compiled(**attributes))

def ct_cc_binary(name, **attributes):
    """A cc_binary with the project's flags. With `linkshared = True`, a shared library."""
    native.cc_binary(name = name, **_linked(**attributes))

def ct_cc_test(name, deps = [], size = "small", timeout = "moderate", **attributes):
    """A unit test with the project's flags and cmocka."""
    native.cc_test(name = name, **_linked(deps = deps + [Label("@cmocka")], size = size, timeout = timeout, **attributes))

def ct_cc_fuzzer(name, **attributes):
    """A libFuzzer program. Every build compiles it, so that it keeps up; only --config=fuzz links it."""
    ct_cc_library(name = name + "_main", alwayslink = True, **attributes)
    ct_cc_binary(
        name = name,
        linkopts = ["-fsanitize=fuzzer"],
        target_compatible_with = select({Label(":fuzzing"): [], "//conditions:default": [Label(":config_fuzz")]}),
        deps = [name + "_main"],
    )
