"""Every type, layout and container gives the same answer, and is left as it was."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from support import ratios
from support.matrices import LAYOUTS, METHODS, integers_of_rank
from support.ratios import THRESHOLD

from pinvkit import lstsq, matrix_rank, pinv, qr, solve_normal, svd

pytestmark = pytest.mark.kernel
FLOATS = [np.float32, np.float64, np.complex64, np.complex128]
INTEGERS = [bool, "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
SHAPES = [(23, 6), (6, 23)]
RANK = 4


def contents(given):
    """The values and their types, and for a sparse matrix the order in which they are stored."""
    if scipy.sparse.issparse(given):
        stored = [getattr(given, name, None) for name in ("data", "indices", "indptr", "coords")]
        return contents(given.toarray()), [np.asarray(part).tolist() for part in stored]
    return repr(getattr(given, "dtypes", None)), np.asarray(given).dtype, np.asarray(given).tolist()


def check_same_answer(given, a, rank, dtype=np.float64, methods=METHODS):
    """`given` holds the numbers of the array `a`."""
    before = contents(given)
    truth, condition = ratios.lapack_pinv(a, rank), ratios.condition(a, rank)
    y = (a @ np.arange(1, a.shape[1] + 1)).astype(dtype)
    y.flags.writeable = False
    for method in methods:
        p, w = pinv(given, method=method), lstsq(given, y, method=method).x
        assert isinstance(p, np.ndarray)
        assert p.dtype == w.dtype == dtype
        assert ratios.error(p, truth, condition) < THRESHOLD
        assert ratios.error(w, truth @ y, condition) < THRESHOLD
    assert ratios.error(solve_normal(given, y, 0), truth @ y, condition) < THRESHOLD
    assert matrix_rank(given) == rank
    if a.dtype.kind != "c":
        u, s, vh = svd(given)
        assert ratios.reconstruction(a, u * s, vh) < THRESHOLD
        assert ratios.reconstruction(a, *qr(given)) < THRESHOLD
    assert contents(given) == before


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_floats_keep_their_type_in_any_layout(rng, layout, dtype, shape):
    a = integers_of_rank(rng, *shape, RANK, dtype)
    check_same_answer(LAYOUTS[layout](a), a, RANK, dtype)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("layout", ["by rows", "by columns", "reversed"])
def test_bool_and_integers_give_float64(rng, dtype, layout):
    if dtype is bool:
        a = rng.random((23, 6)) < 0.4
    else:
        a = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (23, 6), dtype)
    check_same_answer(LAYOUTS[layout](a), a.astype(float), 6)


def test_broadcast_arrays():
    for line in (np.arange(1.0, 6), np.arange(1.0, 10)[:, None]):
        a = np.broadcast_to(line, (9, 5))
        check_same_answer(a, a.copy(), 1)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "objects": lambda a: a.astype(object),
    "nothing masked": np.ma.masked_array,
    "pandas": pd.DataFrame,
    "nullable pandas": lambda a: pd.DataFrame(a).convert_dtypes(),
    "mixed pandas": lambda a: pd.DataFrame(a).astype({0: bool, 1: "int16", 2: "boolean"}),
    "polars": pl.DataFrame,
    "mixed polars": lambda a: pl.DataFrame(a).cast({"column_0": pl.Boolean}),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_lists_and_data_frames(rng, container):
    a = np.column_stack([np.eye(3)[np.arange(20) % 3], np.ones(20), rng.random(20)])
    check_same_answer(CONTAINERS[container](a), a, 4)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_np_matrix_is_answered_as_numpy_does():
    a, b = np.matrix([[1.0, 2], [3, 4], [5, 7]]), np.matrix([[1.0], [2], [4]])
    for found, truth in [(pinv(a), np.linalg.pinv(a)), (lstsq(a, b).x, np.linalg.lstsq(a, b)[0])]:
        assert type(found) is type(truth) is np.matrix
        assert ratios.error(found, truth, ratios.condition(a)) < THRESHOLD


def test_memory_maps(rng, tmp_path):
    a = integers_of_rank(rng, 23, 6, RANK)
    np.save(tmp_path / "a.npy", a)
    check_same_answer(np.load(tmp_path / "a.npy", mmap_mode="r"), a, RANK)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.coo_matrix])
@pytest.mark.parametrize("shape", SHAPES)
def test_sparse_formats(rng, form, kind, shape):
    a = np.kron(np.eye(2), integers_of_rank(rng, *shape, RANK))
    check_same_answer(kind(a).asformat(form), a, 2 * RANK)


@pytest.mark.parametrize("dtype", FLOATS)
def test_sparse_types(rng, dtype):
    a = integers_of_rank(rng, 23, 6, RANK, dtype)
    check_same_answer(scipy.sparse.csr_array(a), a, RANK, dtype)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_sparse_duplicates_unsorted_indices_and_stored_zeros(index_type):
    columns, starts = (
        np.array([2, 0, 2, 1, 0, 1, 2], index_type),
        np.array([0, 3, 3, 5, 7], index_type),
    )
    given = scipy.sparse.csr_array(([1.0, 2, 3, 4, 0, 5, 6], columns, starts), shape=(4, 3))
    check_same_answer(given, np.array([[2.0, 0, 4], [0, 0, 0], [0, 4, 0], [0, 5, 6]]), 3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(3, 3), (9, 4), (4, 9)])
def test_stacks_have_a_rank_for_each_matrix(rng, method, dtype, shape):
    ranks = np.array([[3, 1, 0], [2, 3, 3]])
    stack = np.array([[integers_of_rank(rng, *shape, r, dtype) for r in row] for row in ranks])
    b = rng.standard_normal((2, 3, shape[0], 2)).astype(dtype)
    for layout in ("by rows", "by columns", "reversed"):
        given = LAYOUTS[layout](stack)
        p, found = pinv(given, method=method, return_rank=True)
        result = lstsq(given, b, method=method)
        assert found.tolist() == result.rank.tolist() == ranks.tolist()
        assert p.dtype == result.x.dtype == dtype
        for i in np.ndindex(2, 3):
            truth = ratios.lapack_pinv(stack[i], ranks[i])
            condition = ratios.condition(stack[i], ranks[i])
            assert ratios.error(p[i], truth, condition) < THRESHOLD
            assert ratios.error(result.x[i], truth @ b[i], condition) < THRESHOLD


def test_complex_targets_beside_a_real_matrix(rng):
    a, b = integers_of_rank(rng, 23, 6, RANK), rng.standard_normal((23, 2)) @ [1, 1j]
    truth, condition = ratios.lapack_pinv(a, RANK) @ b, ratios.condition(a, RANK)
    x, residuals, _, _ = lstsq(a, b)
    assert ratios.error(x, truth, condition) < THRESHOLD
    assert ratios.error(residuals, [ratios.norm(a @ truth - b) ** 2], condition) < THRESHOLD


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (0, 3, 2), (2, 0, 3)], ids=str)
def test_empty_shapes(method, shape):
    *stack, m, n = shape
    a = np.empty(shape, np.float32)
    p, rank = pinv(a, method=method, return_rank=True)
    assert (p.shape, p.dtype, np.shape(rank)) == ((*stack, n, m), np.float32, tuple(stack))
    result = lstsq(a, np.ones((*stack, m, 2)), method=method)
    np.testing.assert_array_equal(result.x, np.zeros((*stack, n, 2)), strict=True)
    np.testing.assert_array_equal(result.residuals, np.full((*stack, 2), float(m)), strict=True)
