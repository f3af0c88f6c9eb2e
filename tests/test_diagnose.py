"""diagnose names each dependency, from left to right, in the same way on every sample."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.linalg
import scipy.sparse

import pinvkit
from pinvkit.study import designs


def equations(found):
    return {d.column: d.terms for d in found.dependencies}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [np.array, np.float32, scipy.sparse.csr_array])
def test_people(form, seed):
    people = designs.people(seed=seed)
    found = pinvkit.diagnose(form(people.X), people.names)
    assert [str(d) for d in found.dependencies] == [
        "tall = intercept - short - medium",
        "illinois = intercept - arkansas - colorado - delaware",
        "liberal = intercept - conservative - moderate",
    ]
    assert found.dependencies[0].terms == {"intercept": 1, "short": -1, "medium": -1}
    assert not found.near_dependencies


@pytest.mark.parametrize("name", designs.DESIGNS)
def test_the_equations_hold_and_the_rest_has_full_rank(name):
    design = designs.DESIGNS[name](seed=1)
    x, found = design.X, pinvkit.diagnose(design.X)
    assert found.rank == design.rank == x.shape[1] - len(found.redundant)
    assert pinvkit.matrix_rank(np.delete(x, found.redundant, 1)) == design.rank
    assert sorted(found.independent + found.redundant) == list(range(x.shape[1]))
    for column, terms in equations(found).items():
        assert all(j < column for j in terms)
        np.testing.assert_array_equal(x[:, list(terms)] @ list(terms.values()), x[:, column])
    assert equations(pinvkit.diagnose(designs.DESIGNS[name](seed=2).X)) == equations(found)


def test_conditions_match_lapack():
    x = designs.people().X
    found = pinvkit.diagnose(x)
    for value, a in [(found.condition, x), (found.scaled_condition, x / np.linalg.norm(x, axis=0))]:
        s = scipy.linalg.svdvals(a)
        assert value == pytest.approx(s[0] / s[9], rel=1e-9)


def test_timestamps_beside_flags():
    design = designs.mixed_units()
    order = [0, 1, 3, 6, 7, 8, 2]
    found = pinvkit.diagnose(design.X[:, order], [design.names[j] for j in order])
    assert equations(found) == {
        "a=2": {"intercept": 1, "a=0": -1, "a=1": -1},
        "duration": {"start": -1, "end": 1},
    }
    assert [d.column for d in found.near_dependencies] == ["end"]


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_a_dependency_up_to_rounding(rng, unit):
    celsius = rng.normal(15, 8, 300)
    x = np.column_stack([np.ones(300), celsius, celsius + 273.15, 1.8 * celsius + 32]) * unit
    assert equations(pinvkit.diagnose(x)) == {2: {0: 273.15, 1: 1}, 3: {0: 32, 1: 1.8}}


def test_a_near_copy_is_named_and_stays_out_of_other_equations(rng):
    a, b, wobble = rng.standard_normal((3, 500))
    found = pinvkit.diagnose(np.column_stack([b, a, a + 1e-9 * wobble, a / 3 + b]))
    assert equations(found) == {3: pytest.approx({0: 1, 1: 1 / 3})}
    (near,) = found.near_dependencies
    assert (near.column, near.terms) == (2, pytest.approx({1: 1}))
    assert near.gap == pytest.approx(1e-9, rel=0.2)
    assert "x2 ~ x1" in str(found)
    assert not pinvkit.diagnose(np.column_stack([a, a + 1e-9 * wobble]), near=0).near_dependencies


def test_zero_and_noise_columns(rng):
    a, b = rng.random((2, 50))
    found = pinvkit.diagnose(np.column_stack([0 * a, a, np.cos(np.pi / 2) * b, a + 1]))
    assert (found.rank, found.zero_columns, found.noise_columns) == (2, [0, 2], [2])
    assert equations(found) == {0: {}, 2: {}}
    assert "x2 = 0  (only rounding noise)" in str(found)


def test_rank_zero():
    found = pinvkit.diagnose(np.zeros((3, 2)))
    assert (found.rank, found.redundant, found.independent) == (0, [0, 1], [])
    assert np.isnan(found.condition)


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csc_array])
@pytest.mark.parametrize("columns", [9, 40])
def test_wide(rng, form, columns):
    x = rng.standard_normal((6, columns))
    x[:, 2] = 2 * x[:, 0]
    found = pinvkit.diagnose(form(x))
    assert found.independent == [0, 1, 3, 4, 5, 6]
    assert found.dependencies[0].terms == {0: 2}
    for column, terms in equations(found).items():
        np.testing.assert_allclose(x[:, list(terms)] @ list(terms.values()), x[:, column], 1e-9)


def test_planted_dependencies_are_found_in_small_matrices(rng):
    for _ in range(300):
        rows, columns = rng.integers(3, 12), rng.integers(4, 20)
        x, planted = rng.standard_normal((rows, columns)), rng.integers(2, min(rows, columns))
        x[:, planted] = 2 * x[:, 0] - x[:, 1]
        found = pinvkit.diagnose(x)
        assert found.independent == [j for j in range(columns) if j != planted][:rows]
        assert equations(found)[planted] == {0: 2, 1: -1}


def test_a_spectrum_with_no_gap_still_leaves_full_rank():
    x = scipy.linalg.hilbert(20)
    found = pinvkit.diagnose(x)
    assert pinvkit.matrix_rank(x[:, found.independent]) == found.rank == len(found.independent)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_come_from_a_frame(frame):
    table = frame({"net": [1.0, 2, 4, 7], "tax": [1, 0, 1, 3], "gross": [2, 2, 5, 10]})
    assert equations(pinvkit.diagnose(table)) == {"gross": {"net": 1, "tax": 1}}


def test_repeated_names_gain_their_position():
    table = pd.DataFrame([[1, 0, 1], [0, 1, 1], [2, 5, 7]], columns=["a", "a", "b"])
    assert equations(pinvkit.diagnose(table)) == {"b": {"a[0]": 1, "a[1]": 1}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(2), ["a"]), "2 columns, but there are 1 names"),
        ((np.eye(2), "ab"), "not one string"),
        (([[1, np.nan]],), r"X\[0, 1\] is NaN"),
        (([1, 2],), "two dimensions"),
        ((np.zeros((0, 2)),), "rows and columns"),
        (([[1j]],), "complex"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pinvkit.diagnose(*arguments)
