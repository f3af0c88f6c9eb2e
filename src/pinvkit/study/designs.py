"""Seeded design matrices of known rank. The study, the tests and the benchmarks all use these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pinvkit._inputs import Array

ENCODINGS = ("one_hot", "drop_first")
Columns = dict[str, Array]


@dataclass(frozen=True)
class Design:
    """A matrix `X`, a target `y`, the true rank of `X`, and the names of its columns.

    The rank is None where the singular values have no gap to define it.
    """

    X: Array
    y: Array
    rank: int | None
    names: list[str]


def _codes(rng: np.random.Generator, rows: int, levels: int, skew: float = 0.0) -> Array:
    """Every level occurs; the chance of level k falls as k ** -skew."""
    if not 0 < levels <= rows:
        raise ValueError(f"{rows} rows cannot hold {levels} levels")
    chances = np.arange(1.0, levels + 1) ** -skew
    codes = rng.choice(levels, rows, p=chances / chances.sum())
    codes[rng.choice(rows, levels, replace=False)] = np.arange(levels)
    return codes


def _indicators(codes: Array, labels: Sequence[str], encoding: str = "one_hot") -> Columns:
    if encoding not in ENCODINGS:
        raise ValueError(
            f"unknown encoding {encoding!r}; the valid ones are {', '.join(ENCODINGS)}"
        )
    first = ENCODINGS.index(encoding)
    return {label: codes == k for k, label in enumerate(labels) if k >= first}


def _labels(name: str, levels: int) -> list[str]:
    return [f"{name}={k}" for k in range(levels)]


def _design(rng: np.random.Generator, columns: Columns, nullity: int) -> Design:
    """Put an intercept first, and draw a target that every column helps to explain."""
    rows = len(next(iter(columns.values())))
    x = np.column_stack([np.ones(rows), *columns.values()])
    weights = rng.standard_normal(x.shape[1]) / np.maximum(1, np.abs(x).max(0))
    y = x @ weights + 0.3 * rng.standard_normal(rows)
    return Design(x, y, min(rows, x.shape[1] - nullity), ["intercept", *columns])


def people(rows: int = 200, *, encoding: str = "one_hot", seed: int = 0) -> Design:
    """Sex, height, age, state and politics, with income in units of 100,000 as the target."""
    rng = np.random.default_rng(seed)
    factors = [
        ["short", "medium", "tall"],
        ["arkansas", "colorado", "delaware", "illinois"],
        ["conservative", "moderate", "liberal"],
    ]
    columns: Columns = {"male": _codes(rng, rows, 2), "age/100": rng.integers(18, 70, rows) / 100}
    for labels in factors:
        columns |= _indicators(_codes(rng, rows, len(labels)), labels, encoding)
    design = _design(rng, columns, len(factors) * (encoding == "one_hot"))
    income = np.round(0.25 + 0.6 * columns["age/100"] + 0.03 * design.y, 3)
    return Design(design.X, income, design.rank, design.names)


def one_hot(
    rows: int = 2000,
    levels: Sequence[int] = (4, 7, 10),
    *,
    numeric: int = 2,
    skew: float = 0.0,
    encoding: str = "one_hot",
    seed: int = 0,
) -> Design:
    """An intercept, uniform numeric columns, and independent factors; `skew` makes levels rare.

    The rank is the generic one, which holds when the rows far outnumber the levels.
    """
    rng = np.random.default_rng(seed)
    columns = {f"x{j}": rng.random(rows) for j in range(numeric)}
    for j, count in enumerate(levels):
        columns |= _indicators(_codes(rng, rows, count, skew), _labels(f"f{j}", count), encoding)
    return _design(rng, columns, len(levels) * (encoding == "one_hot"))


def nested(rows: int = 2000, groups: int = 5, members: int = 6, *, seed: int = 0) -> Design:
    """Cities within states: each state is the sum of its cities."""
    rng = np.random.default_rng(seed)
    city = _codes(rng, rows, groups * members)
    columns = _indicators(city // members, _labels("state", groups))
    return _design(rng, columns | _indicators(city, _labels("city", groups * members)), groups + 1)


def crossed(rows: int = 2000, first: int = 4, second: int = 5, *, seed: int = 0) -> Design:
    """Two factors and all their interactions."""
    rng = np.random.default_rng(seed)
    cell = _codes(rng, rows, first * second)
    columns = _indicators(cell // second, _labels("a", first))
    columns |= _indicators(cell % second, _labels("b", second))
    columns |= _indicators(cell, _labels("cell", first * second))
    return _design(rng, columns, first + second + 1)


def _beside_factors(rng: np.random.Generator, columns: Columns, nullity: int) -> Design:
    rows = len(next(iter(columns.values())))
    for name, count in [("a", 3), ("b", 6)]:
        columns |= _indicators(_codes(rng, rows, count), _labels(name, count))
    return _design(rng, columns, nullity + 2)


def empty_level(rows: int = 2000, *, seed: int = 0) -> Design:
    """A level that never occurs, and so a column of zeros."""
    rng = np.random.default_rng(seed)
    return _beside_factors(rng, {"x": rng.random(rows), "a=unseen": np.zeros(rows)}, 1)


def near_copy(rows: int = 2000, gap: float = 1e-7, *, seed: int = 0) -> Design:
    """A column and a copy that differs by `gap`; at zero, an exact duplicate."""
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    return _beside_factors(rng, {"x": x, "copy": x + gap * rng.standard_normal(rows)}, gap == 0)


def mixed_units(rows: int = 2000, *, seed: int = 0) -> Design:
    """Timestamps in microseconds with end = start + duration, money, and a small fraction."""
    rng = np.random.default_rng(seed)
    start = 1e6 * (1.7e9 + rng.integers(0, 30_000_000, rows))
    duration = 1e6 * rng.integers(60, 90_000, rows)
    columns = {"start": start, "duration": duration, "end": start + duration}
    columns |= {"price": np.round(rng.lognormal(11, 0.6, rows), 2), "rate": rng.random(rows) / 100}
    return _beside_factors(rng, columns, 1)


def conditioned(
    rows: int = 400,
    cols: int = 40,
    condition: float = 1e6,
    *,
    rank: int | None = None,
    seed: int = 0,
) -> Design:
    """A dense matrix whose `rank` singular values fall evenly, on a log scale, from 1."""
    rng = np.random.default_rng(seed)
    rank = min(rows, cols) if rank is None else rank
    u, v = (np.linalg.qr(rng.standard_normal((size, rank)))[0] for size in (rows, cols))
    x = (u * np.geomspace(1, 1 / condition, rank)) @ v.T
    y = x @ rng.standard_normal(cols) + 1e-3 * rng.standard_normal(rows)
    return Design(x, y, rank, [f"x{j}" for j in range(cols)])


def harmonics(rows: int = 600, period: int = 12, *, seed: int = 0) -> Design:
    """Every seasonal harmonic. At an even period the last is sin(pi t): zero, but for rounding."""
    t = np.arange(1.0, rows + 1)
    columns = {
        f"{wave.__name__}{k}": wave(2 * np.pi * k / period * t)
        for k in range(1, period // 2 + 1)
        for wave in (np.cos, np.sin)
    }
    return _design(np.random.default_rng(seed), columns, 1 - period % 2)


def heat(rows: int = 120, modes: int = 40, *, seed: int = 0) -> Design:
    """Find the first temperatures of a rod from later ones. The modes fade with no gap."""
    rng, k = np.random.default_rng(seed), np.arange(1, modes + 1)
    x = np.sin(np.pi * np.outer(rng.random(rows), k)) * np.exp(-0.05 * k**2)
    return Design(x, x @ (rng.standard_normal(modes) / k**3), None, [f"mode{j}" for j in k])


def fixed_delay(rows: int = 200, *, seed: int = 0) -> Design:
    """An hour of timestamps in milliseconds, with end = start + 10. The least norm cancels."""
    rng = np.random.default_rng(seed)
    elapsed, load = rng.integers(0, 3_600_000, rows), rng.standard_normal(rows)
    x = np.column_stack([np.ones(rows), 1.7e12 + elapsed, 1.7e12 + elapsed + 10, load])
    y = elapsed / 1e6 + load + 0.3 * rng.standard_normal(rows)
    return Design(x, y, 3, ["intercept", "start", "end", "load"])


def tiny_unit(rows: int = 2000, *, seed: int = 0) -> Design:
    """An energy in joules beside flags: as small as rounding noise, but the target follows it."""
    rng = np.random.default_rng(seed)
    electronvolts = rng.standard_normal(rows)
    columns = {"flag": _codes(rng, rows, 2), "joules": 1.602e-19 * electronvolts}
    design = _design(rng, columns, 0)
    return Design(design.X, design.y + electronvolts, design.rank, design.names)


# Ordinary designs on which something fails. Each is called as DESIGNS[name](seed=...).
DESIGNS: dict[str, Callable[..., Design]] = {
    "people": people,
    "balanced": one_hot,
    "rare levels": lambda seed=0: one_hot(5000, (3, 12, 20), skew=3, seed=seed),
    "empty level": empty_level,
    "nested": nested,
    "crossed": crossed,
    "duplicate": lambda seed=0: near_copy(gap=0, seed=seed),
    "near copy": near_copy,
    "mixed units": mixed_units,
}

# The other side: designs on which it does harm to scale every column to unit length, and one
# where pinvkit's caution about that has a price.
TRAPS: dict[str, Callable[..., Design]] = {
    "noise column": harmonics,
    "no gap": heat,
    "cancelling weights": fixed_delay,
    "tiny unit": tiny_unit,
}
