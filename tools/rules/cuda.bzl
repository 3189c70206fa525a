"""Compiles CUDA sources with nvcc into a library that C targets can depend on."""

load(":cc.bzl", "ct_cc_library")
load(":settings.bzl", "SettingInfo")

_NVCC_FLAGS = [
    "-std=c++17",
    "-O2",
    "-lineinfo",
    "-Xcompiler=-g,-Wall,-Werror,-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections",
]

def _architecture_flags(ctx):
    """Machine code for each architecture, and the last one's PTX for GPUs that are newer still."""
    archs = [arch.strip().removeprefix("sm_").replace(".", "") for arch in ctx.attr._archs[SettingInfo].value]
    if not archs:
        fail("--cuda_archs needs at least one architecture, as in --cuda_archs=80,90")
    machine_code = ["-gencode=arch=compute_{0},code=sm_{0}".format(arch) for arch in archs]
    return machine_code + ["-gencode=arch=compute_{0},code=compute_{0}".format(archs[-1])]

def _nvcc(ctx, name, arguments, inputs):
    output = ctx.actions.declare_file("_objs/%s/%s.pic.o" % (ctx.label.name, name))
    ctx.actions.run(
        executable = ctx.file._nvcc,
        arguments = _NVCC_FLAGS + _architecture_flags(ctx) + [arguments, "-o", output.path],
        inputs = inputs,
        outputs = [output],
        mnemonic = "Nvcc",
        progress_message = "Compiling %{output} with nvcc",
        use_default_shell_env = True,
    )
    return output

def _compile(ctx, source, context):
    arguments = ctx.actions.args().add("-dc" if ctx.attr.rdc else "-c").add(source).add_all(ctx.attr.copts)
    arguments.add("-I", ctx.label.workspace_root or ".")
    arguments.add_all(depset(transitive = [context.quote_includes, context.includes]), before_each = "-I")
    arguments.add_all(context.system_includes, before_each = "-isystem")
    arguments.add_all(context.defines, before_each = "-D")
    return _nvcc(ctx, source.basename, arguments, depset(ctx.files.srcs, transitive = [context.headers]))

def _device_link(ctx, objects, context):
    libraries = [library for entry in context.linker_inputs.to_list() for library in entry.libraries]
    archives = [library.pic_static_library or library.static_library for library in libraries]
    inputs = objects + [archive for archive in archives if archive]
    return _nvcc(ctx, "device_link", ctx.actions.args().add("-dlink").add_all(inputs), inputs)

def _cuda_objects_impl(ctx):
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    objects = [_compile(ctx, source, deps.compilation_context) for source in ctx.files.srcs if source.extension == "cu"]
    if ctx.attr.rdc:
        objects.append(_device_link(ctx, list(objects), deps.linking_context))
    return [DefaultInfo(files = depset(objects))]

_cuda_objects = rule(
    implementation = _cuda_objects_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "rdc": attr.bool(),
        "srcs": attr.label_list(allow_files = [".cu", ".cuh", ".h", ".def"]),
        "_archs": attr.label(default = ":cuda_archs"),
        "_nvcc": attr.label(default = "@cuda//:nvcc", allow_single_file = True),
    },
)

def ct_cuda_library(name, srcs, hdrs = [], deps = [], copts = [], rdc = False, **attributes):
    """A library of CUDA code, linked with the static CUDA runtime.

    Args:
      name: the library's name.
      srcs: .cu files and their private headers.
      hdrs: public headers.
      deps: C or CUDA libraries.
      copts: more flags for nvcc.
      rdc: compile relocatable device code, and link it with that of `deps`. NVSHMEM's device calls need this.
      **attributes: passed to the library.
    """
    deps = deps + [Label("@cuda//:cudart_static")]
    _cuda_objects(
        name = name + "_objects",
        srcs = srcs + hdrs,
        copts = copts,
        rdc = rdc,
        deps = deps,
        **{key: attributes[key] for key in ["tags", "testonly"] if key in attributes}
    )
    ct_cc_library(name = name, srcs = [name + "_objects"], hdrs = hdrs, deps = deps, **attributes)
