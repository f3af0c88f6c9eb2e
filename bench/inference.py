"""What robust and clustered standard errors add to the time of a fit.

    python bench/inference.py [--rows 1000000] [--repeats 5]

Each time covers the fit and reading `stderr_`, and is the least of the repeats. The kinds of error
take turns, so that a change in the machine's speed touches them alike.
"""

import argparse
import time

import numpy as np
import pandas as pd

from pinvkit.regression import LinearRegression


def designs(rows):
    """The number of numeric columns, and the levels of each factor."""
    return {
        "20 numbers": (20, []),
        "narrow factors": (3, [5, 10, 30]),
        "one wide factor": (3, [rows // 10]),
        "wide and narrow": (3, [rows // 10, 10]),
        "two wide factors": (3, [rows // 10, rows // 100]),
    }


def problem(rng, rows, numbers, levels):
    table = pd.DataFrame({f"x{j}": rng.standard_normal(rows) for j in range(numbers)})
    y = table.sum(axis=1).to_numpy() + table["x0"].abs().to_numpy() * rng.standard_normal(rows)
    for j, count in enumerate(levels):
        codes = rng.integers(0, count, rows)
        table[f"f{j}"] = pd.Categorical(codes)
        y += rng.standard_normal(count)[codes]
    return table, y


def kinds(rng, rows):
    """`errors`, and the clusters."""
    return {
        "classical": ("classical", None),
        "robust": ("robust", None),
        "few clusters": ("classical", rng.integers(0, 50, rows)),
        "many clusters": ("classical", rng.integers(0, rows // 10, rows)),
    }


def seconds(table, y, errors, clusters):
    start = time.perf_counter()
    stderr = LinearRegression(errors=errors).fit(table, y, clusters=clusters).stderr_
    elapsed = time.perf_counter() - start
    if not stderr[0] > 0:
        raise SystemExit(f"the first slope has the standard error {stderr[0]}")
    return elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.rows < 200 or options.repeats < 1:
        parser.error("it takes at least 200 rows and one repeat")
    rng = np.random.default_rng(0)
    ways = kinds(rng, options.rows)
    print("| Design |", " | ".join(ways), "|\n| --- |" + " --: |" * len(ways))
    for name, shape in designs(options.rows).items():
        table, y = problem(rng, options.rows, *shape)
        runs = [[seconds(table, y, *way) for way in ways.values()] for _ in range(options.repeats)]
        plain, *others = np.min(runs, 0)
        ratios = " | ".join(f"{other / plain:.2f}x" for other in others)
        print(f"| {name} | {1000 * plain:.1f} ms | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
