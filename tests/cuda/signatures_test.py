"""Compares the table of cuBLAS functions with the installed header. A wrong row would corrupt the program's calls."""

import re

from tests.support import built, run

# Not BLAS: LAPACK's factorizations, the set-up of a rotation from four numbers, changes of format, plain copies.
LEFT_OUT = r"cublas(.(get|geqr|gels|matinv|rotm?g|tpttr|trttp)|Rotm?gEx|Uint8|[GS]et|Create|Destroy|Logger|Xerbla)"


def parameters(text):
    """The name of each, and its size in bytes."""
    for parameter in text.split(","):
        name = re.search(r"(\w+)\s*(\[\w*\])?\s*$", parameter)[1].lower().replace("_", "")
        name = name.removesuffix("array").replace("batchcount", "batch")
        is_wide = re.search(r"[*\[]|int64_t|long|size_t|Handle_t", parameter)
        yield name, 8 if is_wide else 4


def declarations(text):
    found = re.findall(r"(?:^int|cublasStatus_t CUBLASWINAPI)\s+(cublas\w+)\s*\(([^)]+)\)", text, re.MULTILINE)
    return {symbol: list(parameters(listed)) for symbol, listed in found}


def test_the_table_matches_the_header():
    header = built("../cuda/include/cublas_api.h")
    theirs = declarations(re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL))
    ours = declarations(run([built("tests/cuda/signatures")]).stdout)
    assert len(ours) > 400
    # Older releases lack a few of the functions.
    assert ours.keys() - theirs.keys() <= {name for name in ours if "Grouped" in name}
    assert {name: theirs[name] for name in theirs if not re.match(LEFT_OUT, name)} == {
        name: ours[name] for name in ours if name in theirs
    }
