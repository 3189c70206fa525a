"""Lays files out as they are installed, and packs them."""

def _tarball_impl(ctx):
    arguments = ctx.actions.args().add(ctx.outputs.out).add(ctx.file._version)
    for target, folder in ctx.attr.folders.items():
        arguments.add_all(target.files, format_each = folder + "=%s")
    ctx.actions.run(
        executable = ctx.file._pack,
        arguments = [arguments],
        inputs = ctx.files.folders + ctx.files._scripts + [ctx.file._version],
        outputs = [ctx.outputs.out],
        env = {"PYTHONDONTWRITEBYTECODE": "1"},
        mnemonic = "Tarball",
        use_default_shell_env = True,
    )

ct_tarball = rule(
    implementation = _tarball_impl,
    attrs = {
        "folders": attr.label_keyed_string_dict(allow_files = True, doc = "The folder that each target's files go in."),
        "out": attr.output(mandatory = True),
        "_pack": attr.label(default = ":tarball.py", allow_single_file = True),
        "_scripts": attr.label(default = ":scripts"),
        "_version": attr.label(default = "//lib/base:version.h", allow_single_file = True),
    },
)
