"""Every example in a docstring, in the README and in docs/ runs."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path
from textwrap import dedent

import pytest

import pinvkit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(pinvkit.__path__, "pinvkit.")]
FENCE = re.compile(r"^ *```(python|pycon)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Examples may write files and draw plots."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("name", ["pinvkit", *(m for m in MODULES if "._core" not in m)])
def test_docstrings(name):
    assert not doctest.testmod(import_module(name), verbose=False, optionflags=FLAGS).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page):
    """The blocks of a page share their names. The output in a pycon block is checked."""
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        line, code = text.count("\n", 0, block.start(2)), dedent(block[2])
        if block[1] == "python":
            exec(compile("\n" * line + code, page, "exec"), names)
        else:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line)
            runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
            assert not runner.run(test, clear_globs=False).failed
            names = test.globs
