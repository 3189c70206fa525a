"""Finds programs on PATH. The repository's one target is skipped, with all that depends on it, if one is missing."""

load(":find.bzl", "program_path", "target", "write_absent", "write_found")

def _system_programs_impl(ctx):
    if all([program_path(ctx, program) for program in ctx.attr.programs]):
        write_found(ctx, [target("filegroup", name = ctx.name)])
    else:
        write_absent(ctx, [ctx.name], "install " + " and ".join(ctx.attr.programs))

system_programs = repository_rule(
    implementation = _system_programs_impl,
    attrs = {"programs": attr.string_list()},
    configure = True,
    environ = ["PATH"],
    local = True,
)
