from tests.support import ROOT
from tools.reference.reference import fold, pages


def test_names_fold_without_loss():
    assert fold(["a", "a_c", "b", "d_c"], "(_c)?$") == ["a[_c]", "b", "d_c"]
    assert fold(["xSa", "xDa", "xSb", "y"], "[SD]") == ["xSb", "x{D,S}a", "y"]


def test_the_pages_are_current():
    for name, text in pages(ROOT).items():
        assert (ROOT / name).read_text() == text, "run: bazel run //tools/reference"
