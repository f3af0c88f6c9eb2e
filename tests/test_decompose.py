"""A decomposition is a value that answers many questions."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from support import exact, ratios
from support.matrices import METHODS, design, integers_of_rank
from support.ratios import THRESHOLD

import pinvkit
from pinvkit import decompose
from pinvkit.study import designs

pytestmark = pytest.mark.kernel
SHAPES = [(41, 9, 9), (41, 9, 5), (9, 41, 9), (9, 41, 5), (9, 9, 9), (9, 12, 4), (1, 1, 1)]


def check_every_question(kept, a, rank, root=1.0):
    weighted = a * np.reshape(root, (-1, 1))
    p, condition = ratios.lapack_pinv(weighted, rank), ratios.condition(weighted, rank)
    b = np.cos(np.arange(2 * len(a))).reshape(-1, 2).astype(a.dtype)
    assert (kept.shape, kept.rank) == (a.shape, rank)
    assert kept.condition == pytest.approx(condition, rel=1e-4)
    assert ratios.error(kept.pinv(), p * root, condition) < THRESHOLD
    assert ratios.error(kept.solve(b), (p * root) @ b, condition) < THRESHOLD
    assert ratios.error(kept.covariance(), p @ p.conj().T, condition) < THRESHOLD
    assert ratios.error(kept.leverage(), np.diag(weighted @ p).real, condition) < THRESHOLD
    z = kept.null_space()
    assert z.shape == (a.shape[1], a.shape[1] - rank) and ratios.orthogonality(z) < THRESHOLD
    assert ratios.norm(p.conj().T @ z) <= THRESHOLD * ratios.norm(p) * condition * ratios.epsilon(z)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_question(rng, method, dtype, shape):
    a = integers_of_rank(rng, *shape, dtype)
    check_every_question(decompose(a, method=method), a, shape[2])


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csc_array])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("unit", [1, 1e40])
def test_weights(each_kernel, rng, form, shape, unit):
    a, weights = integers_of_rank(rng, *shape), unit * rng.uniform(0.2, 5, shape[0])
    check_every_question(decompose(form(a), weights=weights), a, shape[2], np.sqrt(weights))


@pytest.mark.parametrize("rank", [7, 4])
def test_a_symmetric_matrix(rng, rank):
    half = integers_of_rank(rng, 7, rank, rank)
    check_every_question(decompose(half @ half.T), half @ half.T, rank)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(60, 9), (9, 60)])
def test_a_cutoff(method, shape):
    a = designs.conditioned(*shape, 1e4).X
    kept, (u, s, vh) = decompose(a, method=method, rtol=2e-3), np.linalg.svd(a, full_matrices=False)
    check_every_question(kept, a, 6)
    ridged = vh[:6].T @ (s[:6] / (s[:6] ** 2 + 1e-3) * u[0, :6])
    assert ratios.error(kept.solve(np.eye(len(a))[0], 1e-3), ridged, s[0] / s[5]) < THRESHOLD


@pytest.mark.parametrize("name", ["people", "near copy", "mixed units"])
@pytest.mark.parametrize("rows", [None, 9])
def test_new_targets_and_ridges_get_twelve_digits(each_kernel, rng, name, rows):
    x = design(name).X[:rows]
    kept = decompose(x)
    for ridge, size in [(0, 1), (2.5, 1e-200), (1e-8, 1), (0, 1e200)]:
        y = size * rng.standard_normal(len(x))
        assert exact.digits(kept.solve(y, ridge), exact.solution(x, y, ridge)) >= 12


@pytest.mark.parametrize("x", [designs.one_hot(5000, (9, 30)).X, designs.one_hot(60, (50, 40)).X])
def test_it_is_a_value(x, rng):
    mine, y = x.copy(), rng.standard_normal(len(x))
    kept = decompose(mine)
    mine[:] = 7

    def ask(_):
        answers = kept.solve(y), kept.solve(y, 3), kept.pinv(), kept.null_space(), kept.leverage()
        return tuple(answer.tobytes() for answer in answers)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(ask, range(8)))) == 1
    assert exact.digits(kept.solve(y), pinvkit.lstsq(x, y).x) >= 12
    assert (pickle.loads(pickle.dumps(kept)).solve(y) == kept.solve(y)).all()
    with pytest.raises(AttributeError):
        kept.rank = 0


def test_it_prints_its_shape_rank_and_route():
    expected = "<Decomposition of a 2 x 1 matrix, rank 1: Gram matrix -> pivoted Cholesky>"
    assert repr(decompose([[1], [2]])) == expected


@pytest.mark.parametrize("shape", [(3, 2), (2, 3)])
def test_rank_zero(shape):
    kept = decompose(np.zeros(shape))
    assert kept.rank == 0 and np.isnan(kept.condition)
    answers = kept.solve(np.ones(shape[0]), 1), kept.pinv(), kept.leverage(), kept.covariance()
    assert not any(answer.any() for answer in answers)
    assert (kept.null_space() == np.eye(shape[1])).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: decompose(np.ones((2, 3, 2))), r"one matrix.*\(2, 3, 2\)"),
        (lambda: decompose([[1, np.nan]]), r"a\[0, 1\] is NaN"),
        (lambda: decompose(np.eye(3)).solve([1, np.inf, 0]), r"b\[1\] is infinite"),
        (lambda: decompose(np.eye(2, 5)).solve([1, np.nan]), r"b\[1\] is NaN"),
        (lambda: decompose(np.eye(3)).solve([1, 2]), r"\(3, 3\).*\(2,\)"),
        (lambda: decompose(np.eye(3)).solve([1, 2, 3], -1), "ridge.*-1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_arguments_of_numpy_and_scipy():
    a, b = designs.conditioned(8, 12, 1e6).X, np.ones(8)
    for options in ({"tol": 3e-3}, {"rtol": 3e-3}):
        assert pinvkit.matrix_rank(a, **options) == np.linalg.matrix_rank(a, **options) < 8
    z, theirs = pinvkit.null_space(a, 3e-3), scipy.linalg.null_space(a, 3e-3)
    assert ratios.error(z @ z.T, theirs @ theirs.T, 1e3) < THRESHOLD
    found = pinvkit.lstsq(a, b, cond=3e-3, check_finite=False, overwrite_a=True).x
    assert ratios.error(found, scipy.linalg.lstsq(a, b, 3e-3)[0], 1e3) < THRESHOLD
    for lower in (True, False):
        p, rank = pinvkit.pinvh(a[:, :8], rtol=0.05, lower=lower, return_rank=True)
        truth, expected = scipy.linalg.pinvh(a[:, :8], rtol=0.05, lower=lower, return_rank=True)
        assert rank == expected and ratios.error(p, truth, 20) < THRESHOLD
    assert pinvkit.matrix_rank(np.tri(4), hermitian=True) == 1
