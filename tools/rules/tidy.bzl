"""Runs clang-tidy on C sources with the flags that build them. The output group `tidy:PATH` checks one file."""

_COMMAND = """
output=$1; shift
clang-tidy --quiet "$@" >"$output" 2>&1 || { grep -v ' generated.$' "$output" | sed "s|$PWD/||"; exit 1; }
"""

def _check(ctx, source, context):
    output = ctx.actions.declare_file("_tidy/%s/%s.txt" % (ctx.label.name, source.short_path))
    flags = ctx.rule.attr.copts + ctx.rule.attr.conlyopts
    arguments = ctx.actions.args().add(output).add(ctx.file._config, format = "--config-file=%s").add(source).add("--")

    # Other flags only steer code generation, and clang does not know all of GCC's.
    arguments.add_all([flag for flag in flags if flag.startswith(("-D", "-I", "-U", "-W", "-std="))])
    arguments.add("-Wno-unknown-warning-option").add("-Wno-error")
    arguments.add_all(context.defines, before_each = "-D").add_all(ctx.rule.attr.local_defines, before_each = "-D")
    arguments.add_all(context.quote_includes, before_each = "-iquote").add_all(context.includes, before_each = "-I")
    arguments.add_all(context.system_includes, before_each = "-isystem")
    ctx.actions.run_shell(
        command = _COMMAND,
        arguments = [arguments],
        inputs = depset([source, ctx.file._config], transitive = [context.headers]),
        outputs = [output],
        mnemonic = "ClangTidy",
        progress_message = "Checking %s with clang-tidy" % source.short_path,
        use_default_shell_env = True,
    )
    return output

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"]:
        return []
    infos = [dep[CcInfo] for dep in [target] + getattr(ctx.rule.attr, "implementation_deps", [])]
    context = cc_common.merge_cc_infos(cc_infos = infos).compilation_context
    sources = [source for source in ctx.rule.files.srcs if source.is_source and source.extension == "c"]
    return [OutputGroupInfo(**{"tidy:" + source.short_path: [_check(ctx, source, context)] for source in sources})]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
