"""What every repository rule here shares: searching the machine, and writing the repository.

Each repository has a `:present` config_setting. When the dependency is absent its targets still exist, but are
incompatible with every platform, so Bazel skips whatever depends on them.
"""

SEARCH_VARIABLES = ["CC", "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "PATH", "PKG_CONFIG_PATH"]

_SYSTEM_LIBRARY_FOLDERS = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]

_BUILD = """\
load("{settings}", "ct_presence")

package(default_visibility = ["//visibility:public"])

ct_presence(name = "present", found = {found})

"""

_ABSENT = """\
constraint_setting(name = "installed")

constraint_value(name = "{name}_is_installed", constraint_setting = ":installed")

[cc_library(name = name, target_compatible_with = [":{name}_is_installed"]) for name in {targets}]
"""

def variable(ctx, name):
    return ctx.os.environ.get(name, "")

def _exists(ctx, path):
    """Whether a file exists. If it does not, Bazel looks again once it has been installed."""
    if not ctx.path(path).exists:
        ctx.watch(path)
    return ctx.path(path).exists

def program_path(ctx, name):
    """The path of a program that is named by its path or is on PATH, or None."""
    paths = [name] if "/" in name else [folder + "/" + name for folder in variable(ctx, "PATH").split(":")]
    return ([path for path in paths if path.startswith("/") and _exists(ctx, path)] + [None])[0]

def output_words(ctx, argv):
    """The words that a program prints, or none if it is missing or fails."""
    program = program_path(ctx, argv[0])
    if not program:
        return []
    result = ctx.execute([program] + argv[1:])
    words = result.stdout.replace("\n", " ").split(" ") if result.return_code == 0 else []
    return [word.strip("\"") for word in words if word]

def flag_values(words, flag):
    return [word[len(flag):] for word in words if word.startswith(flag)]

def first_folder_with(ctx, folders, name):
    """The first of the folders that holds the named file, or None."""
    return ([f for f in folders if f.startswith("/") and _exists(ctx, f + "/" + name)] + [None])[0]

def header_folder(ctx, header, folders):
    """The first folder that holds a header: one of those given, or one that the compiler searches."""
    searched = variable(ctx, "CPATH").split(":") + variable(ctx, "C_INCLUDE_PATH").split(":")
    return first_folder_with(ctx, folders + searched + ["/usr/local/include", "/usr/include"], header)

def library_folder(ctx, file, folders):
    """The first folder that holds a library: one of those given, or one that the compiler searches."""
    known = output_words(ctx, [variable(ctx, "CC") or "cc", "-print-file-name=" + file])
    return first_folder_with(ctx, folders + ["/usr/local/lib"] + [p.rpartition("/")[0] for p in known], file)

def link_headers(ctx, folder, prefixes):
    """Links the entries of a folder whose names begin with one of the prefixes into include/."""
    for entry in ctx.path(folder).readdir():
        link = "include/" + entry.basename
        if entry.basename.startswith(tuple(prefixes)) and not ctx.path(link).exists:
            ctx.symlink(entry, link)

def link_archive(ctx, folder, file):
    ctx.symlink(folder + "/" + file, "lib/" + file)
    return "lib/" + file

def folder_linkopts(ctx, folder):
    """Flags that find a folder's shared libraries at link time and, wherever the program is moved, at run time."""
    real = str(ctx.path(folder).realpath)
    if real in _SYSTEM_LIBRARY_FOLDERS or real.endswith("-linux-gnu"):
        return []
    return ["-L" + folder, "-Wl,-rpath," + folder]

def target(kind, **attributes):
    return "%s(\n%s)\n\n" % (kind, "".join(["    %s = %r,\n" % item for item in attributes.items()]))

def header_library(name, includes = ["include"], **attributes):
    """A cc_library whose headers are everything under include/."""
    text = target("cc_library", name = name, includes = includes, linkstatic = True, **attributes)
    return text.removesuffix(")\n\n") + '    textual_hdrs = glob(["include/**"]),\n)\n\n'

def write_found(ctx, targets):
    ctx.file("BUILD", _BUILD.format(settings = Label("//tools/rules:settings.bzl"), found = True) + "".join(targets))

def write_absent(ctx, targets, remedy):
    # buildifier: disable=print
    print("%s was not found, so the targets that need it are skipped. To build them, %s." % (ctx.name, remedy))
    header = _BUILD.format(settings = Label("//tools/rules:settings.bzl"), found = False)
    ctx.file("BUILD", header + _ABSENT.format(name = ctx.name, targets = targets))

def cache_folder(ctx):
    """Where tools/setup keeps what it installs."""
    return (variable(ctx, "XDG_CACHE_HOME") or variable(ctx, "HOME") + "/.cache") + "/commtrace"
