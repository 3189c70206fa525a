workspace(name = "commtrace")

load("//tools/repos:dependencies.bzl", "commtrace_dependencies")
load("//tools/repos:forwarders.bzl", "commtrace_forwarders")

commtrace_forwarders()

commtrace_dependencies()
