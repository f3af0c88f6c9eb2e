"""The command line, and what importing the package loads."""

import csv
import gzip

import numpy as np
import pytest
from support.processes import run_python

import pinvkit
from pinvkit.__main__ import main
from pinvkit._core.base import cpu
from pinvkit.study import sweeps

MARKET = (
    b"%%MatrixMarket matrix coordinate real general\n4 3 6\n"
    b"1 1 1\n1 3 2\n2 2 1\n3 1 3\n3 3 6\n4 2 5\n"
)
SAME = [[1, 0, 2], [0, 1, 0], [3, 0, 6], [0, 5, 0]]


def write(path, content):
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    return str(path)


def test_compare_needs_no_extra():
    shown = run_python("""
        import runpy, sys
        for name in ["matplotlib", "tqdm", "sklearn", "narwhals", "dask", "pandas"]:
            sys.modules[name] = None
        sys.argv[1:] = ["compare"]
        runpy.run_module("pinvkit", run_name="__main__")
    """)
    rows = [line.split()[:4] for line in shown.splitlines()]
    assert all([method, "guarded", "right", "10"] in rows for method in pinvkit.METHODS)
    assert ["mgs", "textbook", "blown", "up"] in rows
    assert "tall = intercept - short - medium" in shown
    assert max(map(len, shown.splitlines())) <= 100


def test_the_import_is_light():
    shown = run_python("""
        import sys, pinvkit
        print([m for m in ["matplotlib", "sklearn", "dask", "pinvkit.study"] if m in sys.modules])
        print(pinvkit.study.__name__, "matplotlib" in sys.modules, hasattr(pinvkit, "nothing"))
    """)
    assert shown.splitlines() == ["[]", "pinvkit.study False False"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.npy", SAME), ("a.mtx", MARKET), ("a.mtx.gz", gzip.compress(MARKET))],
    ids=["npy", "mtx", "gz"],
)
def test_each_format(tmp_path, capsys, name, content):
    target = write(tmp_path / "y.npy", [5, 1, 15, 5])
    assert main(["compare", write(tmp_path / name, content), "--target", target]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "4 x 3, rank 2" in shown and "x2 = 2 * x0" in shown
    assert "|w| 2.45" in shown  # w = (1, 1, 2)


BAD = {
    "missing.npy": (None, "no such file"),
    "a.csv": (b"1,2", "must end in .npy, .mtx or .mtx.gz"),
    "empty.npy": (b"", "cannot be read"),
    "text.mtx": (b"1 2\n3 4\n", "cannot be read"),
    "short.mtx": (MARKET[:-12], "cannot be read"),
    "short.mtx.gz": (gzip.compress(MARKET)[:-20], "cannot be read"),
    "objects.npy": ([[None]], "cannot be read"),
    "nan.npy": ([[1, np.nan]], "X[0, 1] is NaN"),
    "vector.npy": ([1, 2], "two dimensions"),
    "stack.npy": (np.ones((2, 2, 2)), "one matrix"),
    "complex.npy": ([[1j]], "complex"),
    "words.npy": ([["a"]], "text"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_gets_one_line(tmp_path, capsys, name):
    content, message = BAD[name]
    assert main(["compare", write(tmp_path / name, content)]) == 1
    shown = capsys.readouterr()
    assert message in shown.err and shown.err.count("\n") == 1 and not shown.out


def test_study_writes_figures_and_data(tmp_path, monkeypatch):
    for over, (values, make) in sweeps.AXES.items():
        monkeypatch.setitem(sweeps.AXES, over, (values[:2], make))
    assert main(["study", "--out", str(tmp_path / "new"), "--seeds", "1"]) == 0
    for name in [*sweeps.AXES, "spectrum"]:
        assert (tmp_path / "new" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    rows = csv.DictReader((tmp_path / "new" / "encoding.csv").read_text().splitlines())
    outcomes = {row["encoding"]: row["outcome"] for row in rows if row["method"] == "cgs"}
    assert outcomes == {"one_hot": "blown up", "drop_first": "right"}


def test_info_and_version(capsys):
    assert main(["info"]) == 0
    assert f"CPU      {cpu.level()}" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"pinvkit {pinvkit.__version__}\n"
