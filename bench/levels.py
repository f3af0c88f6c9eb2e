"""LinearRegression beside the fixed-effects solvers, on factors with very many levels.

    python bench/levels.py [--rows 1000000] [--repeats 3]

The peers are `within` (pip install within-py) and pyfixest; one that is not installed is left out.
They find the three slopes, and `within` is handed ready codes. Our time covers the whole fit, with
the rank and every level's coefficient. Each time is the least of the repeats.
"""

import argparse
import time
import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd

from pinvkit.regression import LinearRegression

NUMBERS = ["x0", "x1", "x2"]
YEARS = 10
PAUSE = 0.2  # seconds, for the threads of the previous contender to go to sleep


def uneven(rng, rows, *levels):
    """Independent factors, some of whose levels are ten times as common as others."""
    return [rng.choice(k, rows, p=(p := np.geomspace(10, 1, k)) / p.sum()) for k in levels]


def skewed(rng, rows, *levels):
    """Independent factors that follow Zipf's law, so that many levels are seen once."""
    return [np.exp(rng.uniform(0, np.log(k), rows)).astype(int) for k in levels]


def in_order(factors):
    order = np.argsort(factors[0])
    return [codes[order] for codes in factors]


def careers(rng, rows):
    """Worker, firm and year. One year in twenty a worker moves, to a firm nearby."""
    worker, year = np.divmod(np.arange(rows), YEARS)
    moves = np.cumsum(rng.integers(-5, 6, rows) * (rng.random(rows) < 0.05))
    first = rng.integers(0, rows // 100, rows)[worker]
    return [worker, (first + moves - moves[worker * YEARS]) % (rows // 100), year]


DESIGNS = {
    "one wide factor": lambda rng, m: uneven(rng, m, m // 10),
    "wide and narrow": lambda rng, m: uneven(rng, m, m // 10, 50),
    "two wide": lambda rng, m: uneven(rng, m, m // 10, m // 100),
    "two wide, sorted": lambda rng, m: in_order(uneven(rng, m, m // 10, m // 100)),
    "two wide, skewed": lambda rng, m: skewed(rng, m, m // 10, m // 100),
    "three wide": lambda rng, m: uneven(rng, m, m // 10, m // 100, m // 1000),
    "careers": careers,
}


def problem(rng, factors):
    """The numeric columns share the factors' effects, so that ignoring those biases the slopes."""
    effects = sum(rng.standard_normal(codes.max() + 1)[codes] for codes in factors)
    table = pd.DataFrame({name: rng.normal(effects) for name in NUMBERS})
    y = rng.normal(table.sum(axis=1) + effects)
    return table.assign(**{f"f{j}": pd.Categorical(codes) for j, codes in enumerate(factors)}), y


def contenders(table, y):
    """Calls that return the slopes."""
    factors = [name for name in table if name not in NUMBERS]
    calls = {"pinvkit": lambda: LinearRegression().fit(table, y).coef_[: len(NUMBERS)]}
    if find_spec("within"):
        import within

        codes = np.array([table[name].cat.codes for name in factors], np.uint32).T
        columns = np.asfortranarray(np.c_[table[NUMBERS], y])

        def by_within():
            left = within.solve_batch(codes, columns).demeaned
            gram = left.T @ left
            return np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])

        calls["within"] = by_within
    if find_spec("pyfixest"):
        import pyfixest

        formula, data = f"y ~ {' + '.join(NUMBERS)} | {' + '.join(factors)}", table.assign(y=y)
        calls["pyfixest"] = lambda: pyfixest.feols(formula, data, lean=True).coef().to_numpy()
    return calls


def best(call, repeats):
    """The least time in seconds, and the slopes."""
    time.sleep(PAUSE)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        slopes = call()
        times.append(time.perf_counter() - start)
    return min(times), slopes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.rows < 3000 or options.repeats < 1:
        parser.error("it takes at least 3,000 rows and one repeat")
    warnings.filterwarnings("ignore", ".*singleton")
    rng = np.random.default_rng(0)
    print("| Design | Solver | Time | Over ours | Difference in slopes |")
    print("| --- | --- | --: | --: | --: |")
    for name, draw in DESIGNS.items():
        ours = None
        for solver, call in contenders(*problem(rng, draw(rng, options.rows))).items():
            try:
                seconds, slopes = best(call, options.repeats)
            except ValueError as error:
                if ours is None:
                    raise
                print(f"| {name} | {solver} | failed: {error} | | |", flush=True)
                continue
            ours = ours or (seconds, slopes)
            ratio, difference = seconds / ours[0], np.abs(slopes - ours[1]).max()
            row = f"{1000 * seconds:.1f} ms | {ratio:.1f}x | {difference:.0e}"
            print(f"| {name} | {solver} | {row} |", flush=True)


if __name__ == "__main__":
    main()
