"""The dependencies among many levels, as equations and in words."""

import numpy as np
import pytest
from support import exact, factors

import pinvkit
from pinvkit._levels import Eliminated

pytestmark = pytest.mark.kernel


def lines(codes, names, numbers=(), weights=None, **options):
    numbers = dict(numbers)
    design = factors.coded(codes, list(numbers.values()), **options)
    labels = ["intercept"] * (design.intercept is not None) + list(numbers)
    for name, (_, places) in zip(names, design.factors, strict=True):
        labels += [f"{name}={code}" for code in np.flatnonzero(places >= 0)]
    return Eliminated(design, weights).dependencies.lines(labels)


@pytest.mark.parametrize("shape", factors.SHAPES)
@pytest.mark.parametrize("dropped", [0, 1])
def test_the_equations_are_those_of_the_dense_code(rng, each_kernel, shape, dropped):
    codes = factors.SHAPES[shape](rng)
    u = rng.integers(-9, 10, len(codes[0]))
    design = factors.coded(codes, [u, 2 * u + codes[-1], 0 * u], dropped=dropped)
    ours = Eliminated(design).dependencies.equations(range(design.shape[1]))
    dense = pinvkit.diagnose(factors.matrix(design)).dependencies
    assert [d.column for d in ours] == [d.column for d in dense]
    for one, other in zip(ours, dense, strict=True):
        assert one.terms == pytest.approx(other.terms, 1e-9)


@pytest.mark.parametrize("dropped", [0, 1])
def test_skewed_factors_have_many_dependencies_that_no_pair_shows(rng, each_kernel, dropped):
    codes = [factors.compact((size ** rng.random(110)).astype(int)) for size in (900, 500, 300)]
    design = factors.coded([np.tile(c, 2) for c in codes], dropped=dropped)
    x, y = factors.matrix(design), rng.standard_normal((220, 1))
    found = Eliminated(design)
    assert found.rank == exact.rank(x)
    assert exact.digits(found.solve(y)[0], exact.solution(x, y)) >= 12
    assert "more dependencies that no pair" in found.dependencies.lines(range(x.shape[1]))[-1]


def test_many_dependencies_with_no_level_seen_once(rng, each_kernel):
    """Six cohorts, each with years and ages of its own."""
    parts = [factors.age_and_year(rng, 6) for _ in range(6)]
    codes = [
        factors.compact(np.concatenate([part[f] + 100 * k for k, part in enumerate(parts)]))
        for f in range(3)
    ]
    design = factors.coded(codes)
    x, y = factors.matrix(design), rng.standard_normal((design.shape[0], 1))
    found = Eliminated(design)
    assert found.rank == exact.rank(x)
    assert exact.digits(found.solve(y)[0], exact.solution(x, y)) >= 12


def test_islands_and_nesting_in_words(rng):
    worker, year = np.divmod(np.arange(60), 3)
    firm = 2 * (worker // 4) + (year == 2)
    assert lines([worker, firm], ["worker", "firm"]) == [
        "the levels of worker and firm each add up to intercept",
        "worker and firm fall into 5 groups that share no row",
    ]
    assert lines([worker // 4, worker], ["district", "school"], intercept=False) == [
        "the levels of school and district have the same sum",
        "each level of school lies within one level of district",
    ]


def test_a_dependency_among_three_factors_in_words(rng):
    found = lines(factors.age_and_year(rng), ["worker", "year", "age"])
    assert found[1:] == [
        "worker, age and year have 1 more dependency that no pair of factors shows"
    ]


def test_numeric_and_empty_columns_in_words(rng):
    worker, year = np.divmod(np.arange(60), 3)
    u = rng.integers(0, 99, 60)
    numbers = {"u": u, "born": np.sqrt(worker), "v": 2 * u + 5, "none": 0 * u}
    found = lines([worker, year], ["worker", "year"], numbers, 1.0 * (worker > 1))
    assert set(found[1:]) == {
        "born is a combination of the levels of worker",
        "v is a combination of u and a constant",
        "none = 0",
        "no row counts in worker=0 and worker=1",
    }
