"""Chunks that are not what their Dask array declares are refused, never read."""

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse

import pinvkit

CHANGES = {"shorter": lambda b: b[1:], "longer": lambda b: np.concatenate([b, b])}


def altered(a, chunks, change):
    return da.from_array(a, chunks).map_blocks(change, meta=a[:0])


@pytest.mark.parametrize("shape", [(40, 4), (4, 40)], ids=["tall", "wide"])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["X", "y", "weights"])
def test_a_wrong_height(rng, shape, change, name):
    given = {"X": rng.random(shape), "y": rng.random(shape[0]), "weights": rng.random(shape[0])}
    given[name] = altered(given[name], 2, CHANGES[change])
    given["X"] = da.asarray(given["X"])
    with pytest.raises(ValueError, match=rf"chunk \(\d+,.*\) of {name} has shape .* declares \(2,"):
        pinvkit.solve_normal(**given)


def test_a_wrong_width_type_or_index(rng):
    def beyond(block):
        rows = scipy.sparse.csr_array(block)
        rows.indices[0] = 10**8
        return rows

    x, y = rng.random((40, 4)), rng.random(40)
    with pytest.raises(ValueError, match=r"has shape \(10, 3\), but .* declares \(10, 4\)"):
        pinvkit.lstsq(altered(x, (10, 4), lambda b: b[:, 1:]), y)
    with pytest.raises(TypeError, match="complex128, but the Dask array declares float64"):
        pinvkit.lstsq(altered(x, (10, 4), lambda b: 1j * b), y)
    with pytest.raises(ValueError, match=r"chunk .* is a malformed CSR"):
        pinvkit.lstsq(altered(x, (10, 4), beyond), y)


def test_rows_in_a_chunk_that_is_said_to_be_empty(rng):
    x = rng.random((20, 3))
    blocks = {("part", 0, 0): x, ("part", 1, 0): x}
    stated = da.Array(blocks, "part", ((20, 0), (3,)), float)
    with dask.config.set(scheduler="sync"), pytest.raises(ValueError, match=r"declares \(0, 3\)"):
        pinvkit.lstsq(stated, x[:, 0])
