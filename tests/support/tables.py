"""Random designs that mix the kinds of column that real tables have."""

from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    kinds: list[str]


def _factor(rng, m):
    levels = rng.integers(2, 7)
    return np.eye(levels)[rng.choice(levels, m, p=rng.dirichlet(np.ones(levels)))].T


def _stamps(rng, m):
    unit, span = rng.choice([1, 1e3, 1e6]), 10.0 ** rng.integers(3, 8)
    return np.floor(unit * (1.7e9 + span * rng.random(m)))


def _start_end(rng, m):
    start, duration = _stamps(rng, m), rng.integers(1, 10 ** rng.integers(2, 8), m)
    return start, start + duration, duration


def _cents(rng, m):
    net, tax = np.floor(rng.lognormal([[12], [8]], 1, (2, m)))
    return net, tax, net + tax


def _rounded_sum(rng, m):
    net, tax = rng.lognormal([[6], [3]], 1, (2, m)).round(2)
    return net, tax, (net + tax).round(2)


def _near_copy(rng, m):
    base = rng.standard_normal(m)
    return base, base + 10.0 ** -rng.integers(2, 9) * rng.standard_normal(m)


def _powers(rng, m, degrees):
    return rng.uniform(0, rng.choice([0.1, 1, 10, 500]), m) ** np.arange(1, degrees)[:, None]


# Each gives some columns. Any dependency among these holds exactly.
EXACT_KINDS = {
    "ones": lambda rng, m: [np.ones(m)],
    "flag": lambda rng, m: [rng.random(m) < rng.choice([0.02, 0.5])],
    "factor": _factor,
    "empty": lambda rng, m: [np.zeros(m)],
    "count": lambda rng, m: [rng.poisson(10.0 ** rng.integers(0, 6), m)],
    "year": lambda rng, m: [rng.integers(1990, 2030, m)],
    "measure": lambda rng, m: [10.0 ** rng.integers(-3, 9) * rng.standard_normal(m)],
    "offset": lambda rng, m: [10.0 ** rng.integers(1, 6) + rng.random(m)],
    "stamps": lambda rng, m: [_stamps(rng, m)],
    "two units": lambda rng, m: np.outer([1, 1024], _stamps(rng, m)),
    "start, end": _start_end,
    "cents": _cents,
    "near copy": _near_copy,
    "cubic": lambda rng, m: _powers(rng, m, 4),
}
# These lie beyond the promise of twelve digits.
ROUGH_KINDS = {
    "rounded sum": _rounded_sum,
    "two scales": lambda rng, m: [c := rng.normal(15, 8, m), 1.8 * c + 32],
    "noise": lambda rng, m: [np.sin(np.pi * np.arange(1, m + 1))],
    "tiny": lambda rng, m: [10.0 ** -rng.integers(6, 30) * rng.standard_normal(m)],
    "delay": lambda rng, m: [t := _stamps(rng, m), t + 10],
    "powers": lambda rng, m: _powers(rng, m, rng.integers(8, 25)),
    "decays": lambda rng, m: np.exp(-np.outer(np.geomspace(0.1, 100, 30), rng.uniform(0.1, 9, m))),
    "bumps": lambda rng, m: np.exp(-9 * (rng.random(m) - np.linspace(0, 1, 25)[:, None]) ** 2),
}


def random_table(rng, rough):
    """Tall or wide, with a target that some of the columns explain, closely or not."""
    m = int(rng.choice([4, 9, 25, 60, 200, 700]))
    makers = EXACT_KINDS | ROUGH_KINDS
    kinds = list(rng.choice(list(EXACT_KINDS), rng.integers(1, 9)))
    kinds += list(rng.choice(list(ROUGH_KINDS), rng.integers(1, 3) * rough))
    x = np.array([column for kind in kinds for column in makers[kind](rng, m)], float).T
    if m < 30 and rng.random() < 0.3:
        x = np.c_[x, rng.random((m, 4 * m)) < 0.3]
    x = rng.permutation(x, axis=1)
    spread = np.where(x.std(0) > 0, x.std(0), 1)
    slopes = rng.standard_normal(x.shape[1]) * (rng.random(x.shape[1]) < 0.6)
    y = (x - x.mean(0)) / spread @ slopes + rng.choice([0, 1e3])
    return Table(x, y + rng.choice([1e-9, 0.1, 1]) * rng.standard_normal(m), kinds)
