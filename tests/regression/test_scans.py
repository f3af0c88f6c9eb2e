"""The compiled passes over codes and targets, on enough rows for several pieces."""

import numpy as np
import pytest

from pinvkit._core.entry.scans import scan_codes, scan_targets

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("dtype", ["i1", "i2", ">i2", "i4", "i8"])
@pytest.mark.parametrize("low", [0, -3])
def test_codes(each_kernel, rng, dtype, low):
    integers = rng.choice([-5, -1, 0, 2, 4, 100], 140_001).astype(dtype)
    integers[-1] = 1
    before = integers.copy()
    codes, used = scan_codes(integers, low, 6)
    expected = np.where((low <= integers) & (integers < low + 6), integers - low, 6)
    assert codes.dtype == np.intc and (codes == expected).all() and (integers == before).all()
    assert used.tolist() == (np.bincount(expected) > 0).tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_targets(each_kernel, rng, weighted):
    y = np.c_[1e9 + np.arange(7001.0), rng.random(7001), np.full(7001, 0.1)]
    weights = rng.integers(0, 3, 7001) * (np.arange(7001) > 2500) * 1.0 if weighted else None
    w = np.ones(7001) if weights is None else weights
    rows, mass, squares = scan_targets(y, weights)
    assert (rows, mass, squares[2]) == (np.count_nonzero(w), w.sum(), 0)
    near = y[:, :2] - y[0, :2]
    assert squares[:2] == pytest.approx(w @ (near - np.average(near, 0, w)) ** 2, rel=1e-13)
