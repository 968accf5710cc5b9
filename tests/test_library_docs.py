import doctest
from pathlib import Path

import pytest

from coderung import library
from coderung.files import cells, nesting

PAGE = Path(__file__).parents[1] / "docs" / "library.md"


def test_the_examples_in_the_manual_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("module", [library, cells, nesting])
def test_the_examples_in_docstrings_give_what_they_show(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)
