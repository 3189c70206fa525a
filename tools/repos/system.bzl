"""Finds an ordinary C library, and links it statically where its archive is installed."""

load(
    ":find.bzl",
    "SEARCH_VARIABLES",
    "flag_values",
    "folder_linkopts",
    "header_folder",
    "header_library",
    "library_folder",
    "link_archive",
    "link_headers",
    "output_words",
    "program_path",
    "target",
    "variable",
    "write_absent",
    "write_found",
)

_PARTS_OF_LIBC = ["dl", "m", "pthread", "rt"]

def _configured_flags(ctx):
    if ctx.attr.config_program:
        program = variable(ctx, ctx.attr.config_variable) or ctx.attr.config_program
        return [word for query in ["--cflags", "--ldflags", "--libs"] for word in output_words(ctx, [program, query])]
    if ctx.attr.pkg_config:
        return output_words(ctx, ["pkg-config", "--cflags", "--libs", "--static", ctx.attr.pkg_config])
    return []

def _link(ctx, names, folders):
    """The archives and flags that link the named libraries, or None if one is missing."""
    archives, linkopts = [], []

    # A library that is named twice keeps its last place, after everything that needs it.
    for name in reversed({name: None for name in reversed(names)}.keys()):
        static = library_folder(ctx, "lib%s.a" % name, folders)
        shared = library_folder(ctx, "lib%s.so" % name, folders)
        if name in _PARTS_OF_LIBC:
            linkopts.append("-l" + name)
        elif static and (static in folders or shared not in folders):
            archives.append(link_archive(ctx, static, "lib%s.a" % name))
        elif shared:
            linkopts += folder_linkopts(ctx, shared) + ["-l" + name]
        else:
            return None
    return struct(archives = archives, linkopts = linkopts)

def _system_library_impl(ctx):
    name = ctx.attr.target or ctx.name
    flags = _configured_flags(ctx)
    headers = header_folder(ctx, ctx.attr.header, flag_values(flags, "-I"))
    link = _link(ctx, flag_values(flags, "-l") + ctx.attr.libraries, flag_values(flags, "-L"))
    programs = {program: program_path(ctx, program) for program in ctx.attr.programs}
    if not headers or not link or not all(programs.values()):
        write_absent(ctx, [name] + ctx.attr.programs, "run tools/setup")
        return

    link_headers(ctx, headers, [ctx.attr.header.partition("/")[0]] + ctx.attr.more_headers)
    sources = []
    if ctx.attr.implementation:
        ctx.file("implementation.c", "#define %s\n#include <%s>\n" % (ctx.attr.implementation, ctx.attr.header))
        sources.append("implementation.c")
    targets = [header_library(
        name,
        srcs = sources + link.archives,
        copts = ["-O2", "-g", "-w", "-fPIC", "-fvisibility=hidden", "-ffunction-sections"],
        defines = ctx.attr.defines,
        linkopts = link.linkopts,
    )]
    for program, path in programs.items():
        ctx.symlink(path, "bin/" + program)
        targets.append(target("filegroup", name = program, srcs = ["bin/" + program]))
    write_found(ctx, targets)

system_library = repository_rule(
    implementation = _system_library_impl,
    attrs = {
        "config_program": attr.string(doc = "A program that prints the library's flags."),
        "config_variable": attr.string(doc = "The variable that names another such program."),
        "defines": attr.string_list(),
        "header": attr.string(mandatory = True, doc = "The main header, as it is included."),
        "implementation": attr.string(doc = "The macro that turns a single-header library into its code."),
        "libraries": attr.string_list(doc = "Names as -l takes them."),
        "more_headers": attr.string_list(doc = "Prefixes of other headers beside the main one."),
        "pkg_config": attr.string(doc = "The library's name in pkg-config."),
        "programs": attr.string_list(doc = "Programs that come with the library. Each becomes a target."),
        "target": attr.string(doc = "The target's name, if it is not the repository's."),
    },
    configure = True,
    environ = SEARCH_VARIABLES + ["OTF2_CONFIG"],
    local = True,
)
