"""Bad input gets an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from support.matrices import METHODS, QR_METHODS, SVD_METHODS

import pinvkit
from pinvkit import IllConditionedError, lstsq, pinv, solve_normal
from pinvkit.study import designs

pytestmark = pytest.mark.kernel
A, B = np.eye(5, 3), np.ones(5)
CALLS = {
    **{f"pinv {m}": lambda a, m=m: pinv(a, method=m, check_finite=False) for m in METHODS},
    **{f"lstsq {m}": lambda a, m=m: lstsq(a, np.ones(a.shape[0]), method=m) for m in METHODS},
    **{f"qr {m}": lambda a, m=m: pinvkit.qr(a, method=m) for m in QR_METHODS},
    **{f"svd {m}": lambda a, m=m: pinvkit.svd(a, method=m) for m in SVD_METHODS},
    "pinv with a cutoff": lambda a: pinv(a, rtol=1e-3),
    "solve_normal": lambda a: solve_normal(a, np.ones(a.shape[0])),
    "matrix_rank": pinvkit.matrix_rank,
    "null_space": pinvkit.null_space,
}
NON_FINITE = [(np.nan, "NaN"), (np.inf, "infinite"), (-np.inf, "infinite")]


@pytest.mark.parametrize("call", CALLS)
def test_non_finite_entries_are_placed(each_kernel, rng, call):
    for shape in [(3, 3), (70, 9), (9, 70)]:
        for value, word in NON_FINITE:
            for a in (rng.random(shape), np.eye(*shape), np.eye(*shape, dtype=np.float32)):
                a[-1, 1] = value
                for given in (a, scipy.sparse.csc_array(a)):
                    with pytest.raises(ValueError, match=rf"\[{shape[0] - 1}, 1\] is {word}"):
                        CALLS[call](given)


@pytest.mark.parametrize(("value", "word"), NON_FINITE)
class TestNonFinite:
    @pytest.mark.parametrize("method", METHODS)
    @pytest.mark.parametrize("a", [A, np.eye(5, 9), np.zeros((5, 3))], ids=["tall", "wide", "zero"])
    def test_in_targets_and_weights(self, value, word, method, a):
        bad = np.array([1, 1, 1, 1, value])
        with pytest.raises(ValueError, match=rf"b\[4\] is {word}"):
            lstsq(a, bad, method=method)
        with pytest.raises(ValueError, match=rf"weights\[4\] is {word}"):
            lstsq(a, B, method=method, weights=bad)

    @pytest.mark.parametrize("function", [pinv, pinvkit.cholesky, pinvkit.cholesky_inverse])
    def test_in_a_stack(self, value, word, function):
        stack = np.tile(np.eye(3), (20, 1, 1))
        stack[13, 2, 0] = value
        with pytest.raises(ValueError, match=rf"a\[13, 2, 0\] is {word}"):
            function(stack)

    def test_in_an_imaginary_part(self, value, word):
        with pytest.raises(ValueError, match=rf"a\[0, 1\] is {word}"):
            pinv([[1, complex(1, value)]])


@pytest.mark.parametrize("solver", [lstsq, solve_normal])
def test_mismatched_shapes_are_both_given(solver):
    with pytest.raises(ValueError, match=r"\(5, 3\).*\(4,\)"):
        solver(A, np.ones(4))
    with pytest.raises(ValueError, match=r"\(2, 5, 3\).*\(3, 5, 1\)"):
        solver([A, A], np.ones((3, 5, 1)))
    with pytest.raises(ValueError, match=r"\(4,\).*\(5, 3\)"):
        solver(A, B, weights=np.ones(4))


@pytest.mark.parametrize(
    ("call", "valid"),
    [
        (pinv, METHODS),
        (lambda a, method: lstsq(a, B, method=method), METHODS),
        (pinvkit.qr, QR_METHODS),
        (pinvkit.svd, SVD_METHODS),
    ],
)
def test_an_unknown_method_gets_the_valid_ones(call, valid):
    with pytest.raises(ValueError, match="'lu'") as caught:
        call(A, method="lu")
    assert all(method in str(caught.value) for method in valid)


REFUSALS = {
    "rtol and rcond": lambda: pinv(A, rcond=0.1, rtol=0.1),
    "rtol must be zero or more": lambda: pinv(A, rtol=-1),
    "atol must be zero or more": lambda: pinv(A, atol=np.nan),
    r"rtol of shape \(3,\).*\(2, 5, 3\)": lambda: pinv([A, A], rtol=[1, 2, 3]),
    r"two dimensions.*\(5,\)": lambda: pinv(B),
    r"hermitian.*\(5, 3\)": lambda: pinv(A, hermitian=True),
    r"square.*\(5, 3\)": lambda: pinvkit.cholesky(A),
    "not symmetric": lambda: pinvkit.cholesky_inverse([[2, 1], [0, 2]]),
    "mode 'raw'.*reduced": lambda: pinvkit.qr(A, mode="raw"),
    "ridge.*-1": lambda: solve_normal(A, B, -1),
    "ridge.*nan": lambda: solve_normal(A, B, np.nan),
    r"weights\[2\].*negative": lambda: solve_normal(A, B, weights=[1, 1, -1, 1, 1]),
    r"a has masked entries.*\(0, 0\)": lambda: pinv(np.ma.masked_equal(A, 1)),
    "b has masked entries": lambda: lstsq(A, np.ma.masked_equal(B, 1)),
    r"a\[1, 0\] is NaN": lambda: pinv(pd.DataFrame({"n": [1, None]}, dtype="Int64")),
    "a holds text": lambda: pinv([["1", "2"]]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_arguments(message):
    with pytest.raises(ValueError, match=message):
        REFUSALS[message]()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_text_column_is_named(frame):
    with pytest.raises(ValueError, match=r"'city'.*text"):
        pinv(frame({"age": [30, 40], "city": ["Oslo", "Lima"]}))


def test_types_without_a_kernel():
    with pytest.raises(TypeError, match="float16"):
        pinv(A.astype(np.float16))
    with pytest.raises(TypeError, match="real input"):
        pinvkit.qr(A * 1j)


def test_cholesky_refuses_with_the_cause_and_a_method_to_use():
    with pytest.raises(IllConditionedError, match="condition") as caught:
        pinv(designs.conditioned(60, 9, 1e11).X, method="cholesky")
    assert isinstance(caught.value, np.linalg.LinAlgError)
    assert any(method in str(caught.value) for method in METHODS if method != "cholesky")
