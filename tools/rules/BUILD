load(":settings.bzl", "ct_bool_flag", "ct_list_flag")

package(default_visibility = ["//visibility:public"])

exports_files(["pytest_main.py"])

ct_list_flag(
    name = "cuda_archs",
    build_setting_default = [
        "80",
        "90",
    ],
)

config_setting(
    name = "debug",
    values = {"compilation_mode": "dbg"},
)

ct_bool_flag(
    name = "fuzz",
    build_setting_default = False,
)

config_setting(
    name = "fuzzing",
    flag_values = {":fuzz": "true"},
)

constraint_setting(name = "config")

# No platform has this. Bazel names it when asked for a fuzzer without --config=fuzz.
constraint_value(
    name = "config_fuzz",
    constraint_setting = ":config",
)
