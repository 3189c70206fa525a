exports_files([
    ".bazelversion",
    ".clang-tidy",
    "pyproject.toml",
])
