"""Packs files, and what they need at run time, into an archive with the same shape as Bazel's runfiles."""

def _pair(file):
    # Libraries of other repositories are installed on the node.
    return None if file.short_path.startswith("../") else "%s=%s" % (file.short_path, file.path)

def _bundle_impl(ctx):
    infos = [target[DefaultInfo] for target in ctx.attr.srcs]
    files = depset(transitive = [info.files for info in infos] + [info.default_runfiles.files for info in infos])
    archive = ctx.actions.declare_file("commtrace-gpu-tests.tar.gz")
    ctx.actions.run(
        executable = ctx.file._pack,
        arguments = [ctx.actions.args().add(archive).add_all(files, map_each = _pair)],
        inputs = files,
        outputs = [archive],
        mnemonic = "Bundle",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([archive]))]

ct_gpu_bundle = rule(
    implementation = _bundle_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = True),
        "_pack": attr.label(default = ":pack.py", allow_single_file = True),
    },
)
