"""Dask arrays and memory maps."""

import os
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from distributed import Client
from support import exact

import pinvkit
from pinvkit import _dask
from pinvkit.study import designs

DESIGNS = {
    "one-hot": designs.one_hot(1000),
    "near copy": designs.near_copy(1000, 1e-8),
    "mixed units": designs.mixed_units(1000),
}
X, Y = DESIGNS["one-hot"].X, DESIGNS["one-hot"].y
TRUTH = {name: exact.solution(design.X, design.y) for name, design in DESIGNS.items()}
RIDGE = {name: exact.solution(design.X, design.y, 1e-8) for name, design in DESIGNS.items()}
CHUNKS = {
    "one": -1,
    "many": (112, -1),
    "uneven": ((0, 3, 600, 0, 1, 396, 0), -1),
    "columns": (400, 8),
}


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize("name", DESIGNS)
def test_as_exact_as_in_memory(name, chunks):
    design = DESIGNS[name]
    x, y = da.from_array(design.X, CHUNKS[chunks]), da.from_array(design.y, 170)
    result = pinvkit.lstsq(x, y)
    assert result.rank == design.rank
    assert exact.digits(result.x, TRUTH[name]) >= 12
    assert result.residuals == pytest.approx(pinvkit.lstsq(design.X, design.y).residuals, rel=1e-9)
    assert exact.digits(pinvkit.solve_normal(x, y), RIDGE[name]) >= 12


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("unit", [1, 2.0**-100])
def test_weights_and_several_targets(name, unit):
    design, rng = DESIGNS[name], np.random.default_rng(1)
    y, weights = np.column_stack([design.y, rng.random(1000)]), unit * rng.integers(0, 4, 1000)
    weights[:300] = 0  # a whole chunk
    x = da.from_array(design.X, (300, -1))
    found = pinvkit.lstsq(
        x, da.from_array(y, (400, 1)), weights=da.from_array(weights, ((0, 250, 750),))
    )
    truth = exact.solution(design.X, y, 0, weights)
    assert min(exact.digits(found.x[:, k], truth[:, k]) for k in range(2)) >= 12
    expected = pinvkit.lstsq(design.X, y, weights=weights).residuals
    np.testing.assert_allclose(found.residuals, expected, rtol=1e-9)


def test_an_ill_conditioned_matrix_merges_triangles_and_only_small_answers_travel(monkeypatch):
    shapes, merge = set(), _dask._merge

    def record(request, answers):
        shapes.update(answer.shape for answer in answers)
        return merge(request, answers)

    monkeypatch.setattr(_dask, "_merge", record)
    design = designs.near_copy(20_000, 1e-8)
    n = design.X.shape[1]
    assert pinvkit.lstsq(da.from_array(design.X, (10_000, -1)), design.y).rank == design.rank
    assert (2, n * n) in shapes and max(map(np.prod, shapes)) < 4 * n * n


def test_threads_give_the_same_bits():
    x = da.from_array(DESIGNS["near copy"].X, (100, -1))
    expected = pinvkit.lstsq(x, Y).x
    with dask.config.set(scheduler="threads"):
        assert (pinvkit.lstsq(x, Y).x == expected).all()


@pytest.mark.parametrize(("name", "chunks"), [("one-hot", "columns"), ("near copy", "uneven")])
def test_sparse_chunks(name, chunks):
    design = DESIGNS[name]
    x = da.from_array(design.X, CHUNKS[chunks]).map_blocks(scipy.sparse.csr_matrix)
    assert exact.digits(pinvkit.lstsq(x, design.y).x, TRUTH[name]) >= 12


@pytest.mark.parametrize(
    "x", [X.astype("f4"), X[:, 3:].astype(bool), X + 1j * X[::-1], X * 1e200, X[:9], X[:0]]
)
def test_other_types_and_shapes(x):
    y = Y[: len(x)].astype(np.result_type(x, "f4"))
    found, expected = pinvkit.lstsq(da.from_array(x, (300, -1)), y), pinvkit.lstsq(x, y)
    assert (found.x.dtype, found.rank) == (expected.x.dtype, expected.rank)
    error = np.abs(found.x - expected.x).max()
    assert error <= max(1e-12, np.finfo(found.x.dtype).eps) * np.abs(expected.x).max()


def test_unknown_chunk_sizes():
    x, y = da.from_array(X, (300, -1)), da.from_array(Y, 300)
    found = pinvkit.lstsq(x[y > 0], y[y > 0]).x
    assert exact.digits(found, exact.solution(X[Y > 0], Y[Y > 0])) >= 12


@pytest.mark.parametrize("chunks", CHUNKS)
def test_nan_is_reported_with_its_position(chunks):
    x, y = X.copy(), Y.copy()
    x[777, 11], y[603] = np.nan, np.inf
    with pytest.raises(ValueError, match=r"a\[777, 11\] is NaN"):
        pinvkit.lstsq(da.from_array(x, CHUNKS[chunks]), Y)
    with pytest.raises(ValueError, match=r"y\[603\] is infinite"):
        pinvkit.solve_normal(da.from_array(X, CHUNKS[chunks]), da.from_array(y, 100))


def test_bad_input():
    x = da.from_array(X, (300, -1))
    with pytest.raises(ValueError, match=r"\(1000, 24\) but b has shape \(5,\)"):
        pinvkit.lstsq(x, Y[:5])
    with pytest.raises(ValueError, match=r"weights\[999\] is -1"):
        pinvkit.lstsq(x, Y, weights=np.arange(998, -2, -1))
    with pytest.raises(TypeError, match="weights must be real"):
        pinvkit.lstsq(x, Y, weights=np.ones(1000, complex))
    with pytest.raises(ValueError, match="only the default method"):
        pinvkit.lstsq(x, Y, method="jacobi")
    with pytest.raises(ValueError, match="masked entries"):
        pinvkit.lstsq(x, da.ma.masked_greater(da.from_array(Y), 0))


def test_an_error_in_a_chunk_reaches_the_caller():
    def unreadable(chunk):
        raise OSError("no such file")

    with pytest.raises(OSError, match="no such file"):
        pinvkit.lstsq(da.from_array(X, (300, -1)).map_blocks(unreadable, meta=X[:0]), Y)


def test_a_cluster_that_loses_a_worker(tmp_path):
    design, marker = DESIGNS["near copy"], tmp_path / "lost"

    def die_once(chunk, block_id=None):
        if block_id[0] == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return chunk

    x = da.from_array(design.X, (100, -1))
    expected = pinvkit.lstsq(x, design.y).x
    cluster = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    cluster["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **cluster) as client:
        before = set(client.run(os.getpid).values())
        assert len(before) == 2 and os.getpid() not in before
        found = pinvkit.lstsq(x.map_blocks(die_once, meta=design.X[:0]), design.y)
        assert len(before & set(client.run(os.getpid).values())) == 1
    assert found.rank == design.rank and (found.x == expected).all()
    assert exact.digits(found.x, exact.solution(design.X, design.y)) >= 12


# The limit on private memory, which does not count a mapped file, leaves no room for a copy.
STREAM = """
import resource, sys
import numpy as np, pinvkit

x, y = (np.load(f"{sys.argv[1]}/{name}.npy", mmap_mode="r") for name in "xy")
pinvkit.lstsq(x[:5000], y[:5000])
used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + x.nbytes // 2,) * 2)
np.save(f"{sys.argv[1]}/w.npy", [pinvkit.lstsq(x, y).x, pinvkit.solve_normal(x, y, 0)])
"""


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux")
@pytest.mark.parametrize(("name", "dtype"), [("one-hot", "f4"), ("near copy", "f8")])
def test_a_memory_map_is_streamed(tmp_path, name, dtype):
    x, y = DESIGNS[name].X.astype(dtype), DESIGNS[name].y
    np.save(tmp_path / "x.npy", np.tile(x, (400, 1)))
    np.save(tmp_path / "y.npy", np.tile(y, 400))
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", STREAM, tmp_path], check=True, env=environment)
    for w in np.load(tmp_path / "w.npy"):
        assert exact.digits(w, exact.solution(x, y)) >= 12
