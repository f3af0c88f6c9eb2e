"""Properties that hold over shape, rank, scaling, layout, type and method.

`--hypothesis-profile long` tries many more examples, and new ones each time.
"""

from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import exact, ratios
from support.matrices import LAYOUTS, METHODS, integers_of_rank
from support.ratios import FITTED_THRESHOLD, THRESHOLD

from pinvkit import lstsq, matrix_rank, pinv, solve_normal

TYPES = (np.float64, np.float32, np.complex128, np.complex64)
methods = st.sampled_from(METHODS)


class Case(NamedTuple):
    a: np.ndarray
    y: np.ndarray
    rank: int
    rng: np.random.Generator


@st.composite
def cases(draw, types=TYPES):
    """Scaled by a power of two, which keeps the rank exact."""
    rows, cols = draw(st.integers(1, 40)), draw(st.integers(1, 20))
    rank, dtype = draw(st.integers(0, min(rows, cols))), draw(st.sampled_from(types))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    reach = np.finfo(dtype).maxexp // 2
    a = integers_of_rank(rng, rows, cols, rank, dtype) * 2.0 ** draw(st.integers(-reach, reach))
    layout = LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))]
    return Case(layout(a), rng.standard_normal(rows).astype(dtype), rank, rng)


@given(cases(), methods)
def test_the_penrose_conditions(case, method):
    p, rank = pinv(case.a, method=method, return_rank=True)
    assert rank == case.rank
    assert ratios.penrose(case.a, p, ratios.condition(case.a, rank)).max() < THRESHOLD


@given(cases(), methods, methods)
def test_methods_agree(case, first, second):
    one, other = pinv(case.a, method=first), pinv(case.a, method=second)
    assert ratios.error(one, other, ratios.condition(case.a, case.rank)) < 2 * THRESHOLD


@given(cases(), methods)
def test_the_order_of_the_rows_does_not_matter(case, method):
    order = case.rng.permutation(len(case.a))
    p, shuffled = pinv(case.a, method=method), pinv(case.a[order], method=method)
    assert ratios.error(shuffled, p[:, order], ratios.condition(case.a, case.rank)) < 2 * THRESHOLD


@given(cases(), st.sampled_from([m for m in METHODS if m != "cholesky"]))
def test_column_units_change_neither_the_rank_nor_the_fit(case, method):
    # The spread stays short of 1 / epsilon, beyond which a column is noise beside the others.
    reach = np.finfo(case.y.dtype).nmant // 4
    units = 2.0 ** case.rng.integers(-reach, reach + 1, case.a.shape[1])
    a = (case.a * units).astype(case.y.dtype)
    truth = ratios.lapack_fitted(case.a, case.y, case.rank)
    x, _, rank, _ = lstsq(a, case.y, method=method)
    assert rank == matrix_rank(a) == case.rank
    unit = ratios.scaled_condition(a, rank) * ratios.epsilon(x) * ratios.norm(case.y)
    assert ratios.norm(a @ x - truth) < FITTED_THRESHOLD * unit


@given(cases([np.float64]), st.sampled_from([0.0, 1e-8, 1.0]), st.booleans())
def test_solve_normal_is_exact(case, ridge, weighted):
    weights = case.rng.uniform(0.1, 10, len(case.a)) if weighted else None
    found = solve_normal(case.a, case.y, ridge, weights=weights)
    assert exact.digits(found, exact.solution(case.a, case.y, ridge, weights)) >= 12
