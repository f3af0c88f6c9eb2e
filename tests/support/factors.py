"""Small designs of factors and numeric columns, both as a matrix and as codes."""

import numpy as np

from pinvkit._levels import Coded


def compact(codes):
    return np.unique(codes, return_inverse=True)[1]


def crossed(rng, rows, *levels):
    return [compact(rng.integers(0, count, rows)) for count in levels]


def careers(rng, workers, firms, years=4, movers=0.2):
    """Worker, firm and year. Workers move only to the next firm: chains, and islands."""
    steps = rng.random((workers, years)) < movers
    firm = (rng.integers(0, firms, (workers, 1)) + steps.cumsum(1)) % firms
    worker, year = np.divmod(np.arange(workers * years), years)
    return [worker, compact(firm.ravel()), year]


def nested(rng, rows=90):
    school, year = crossed(rng, rows, 24, 3)
    return [school // 3, school, year]


def age_and_year(rng, workers=20):
    """Age is the year plus a constant for each worker, which no pair of factors shows."""
    worker, _, year = careers(rng, workers, 2)
    return [worker, year, compact(year + rng.integers(0, 5, workers)[worker])]


SHAPES = {
    "one": lambda rng: crossed(rng, 60, 25),
    "wide and narrow": lambda rng: crossed(rng, 80, 25, 3, 2),
    "two wide": lambda rng: crossed(rng, 120, 20, 12),
    "dense links": lambda rng: crossed(rng, 500, 24, 8),
    "four": lambda rng: crossed(rng, 150, 18, 12, 9, 4),
    "levels seen once": lambda rng: crossed(rng, 48, 34, 16, 12),
    "careers": lambda rng: careers(rng, 30, 16),
    "nested": nested,
    "age and year": age_and_year,
}


def coded(factors, numbers=(), intercept=True, dropped=0):
    """The intercept, the numbers, and then all but the first `dropped` levels of each factor."""
    width, fields = intercept + len(numbers), []
    for codes in factors:
        places = np.arange(codes.max() + 1) - dropped
        fields.append((codes.astype(np.intc), np.where(places < 0, -1, width + places)))
        width += np.count_nonzero(places >= 0)
    columns = [(intercept + j, np.array(values, float)) for j, values in enumerate(numbers)]
    return Coded((len(factors[0]), int(width)), 0 if intercept else None, columns, fields)


def matrix(design):
    x = np.zeros((design.shape[0], design.shape[1] + 1))
    for codes, places in design.factors:
        x[np.arange(len(x)), places[codes]] = 1
    for column, values in design.numbers:
        x[:, column] = values
    if design.intercept is not None:
        x[:, design.intercept] = 1
    return x[:, :-1]
