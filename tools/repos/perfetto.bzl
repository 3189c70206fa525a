"""Tells the tests where tools/setup puts Perfetto's Python package and the protobuf that it needs."""

load(":find.bzl", "cache_folder")

def _perfetto_impl(ctx):
    folders = [cache_folder(ctx) + "/" + package for package in ["perfetto", "protobuf"]]
    ctx.file("BUILD")
    ctx.file("defs.bzl", "PERFETTO_PATH = %r\n" % ":".join(folders).replace("$", "$$"))

perfetto_repository = repository_rule(implementation = _perfetto_impl, environ = ["HOME", "XDG_CACHE_HOME"])
