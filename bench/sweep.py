"""Look for slow corners: pinv and lstsq against NumPy over shapes, layouts, densities and targets.

    python bench/sweep.py [--threads 1] [--methods] [--most-entries 2e7]

It prints NumPy's time over ours for each case, then the slowest cases and the growth with the rows.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import pinvkit

ROWS = [2, 7, 30, 128, 1000, 4096, 30_000, 262_144, 10_000_000]
COLUMNS = [1, 2, 3, 6, 16, 21, 64, 150, 512]
SIDES = [5, 20, 48, 128, 300, 1024, 3000]
ASPECTS = [0.2, 0.5, 0.9, 1, 1.4, 1.6, 2, 5]
DENSITIES = [0.01, 0.05, 0.15, 0.24, 0.26, 0.5]
Call = Callable[[], Any]


def seconds(call: Call, budget: float = 0.03) -> float:
    times: list[float] = []
    while sum(times) < budget or len(times) < 2 or (len(times) < 3 and sum(times) < 0.5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def matrices(rng: np.random.Generator, most: float) -> Iterator[tuple[str, Any]]:
    shapes = {(m, n) for m in ROWS for n in COLUMNS}
    shapes |= {(round(n * aspect), n) for n in SIDES for aspect in ASPECTS}
    for m, n in sorted(shapes):
        if m * n <= most and m * n * min(m, n) <= 1500 * most:
            a = rng.standard_normal((m, n))
            yield f"{m}x{n}", a
            if min(m, n) > 1 and m * n <= most / 4:
                yield f"{m}x{n} F", np.asfortranarray(a)
    for (m, n), density in itertools.product([(2000, 40), (30_000, 200)], DENSITIES):
        yield f"{m}x{n} {density:.0%}", rng.random((m, n)) * (rng.random((m, n)) < density)
    for m, n in [(12, 12), (100, 100), (600, 600), (20_000, 60), (60, 20_000)]:
        rank = min(m, n) // 2
        yield (
            f"{m}x{n} rank {rank}",
            rng.standard_normal((m, rank)) @ rng.standard_normal((rank, n)),
        )


def weighted_by_numpy(a: Any, y: Any, weights: Any) -> Any:
    root = np.sqrt(weights)
    return np.linalg.lstsq(a * root[:, None], y * root)


def pairs(rng: np.random.Generator, a: Any, methods: bool) -> Iterator[tuple[str, Call, Call]]:
    """Our call and NumPy's, by name."""
    y, several, weights = (rng.random((len(a), *k)) for k in [(), (8,), ()])
    if methods:
        for name in pinvkit.METHODS[1:]:
            yield name, partial(pinvkit.pinv, a, method=name), partial(np.linalg.pinv, a)
        for name in ["qr", "matrix_rank"]:
            yield name, partial(getattr(pinvkit, name), a), partial(getattr(np.linalg, name), a)
        yield "svd", partial(pinvkit.svd, a), partial(np.linalg.svd, a, False)
        return
    yield "pinv", partial(pinvkit.pinv, a), partial(np.linalg.pinv, a)
    yield "lstsq", partial(pinvkit.lstsq, a, y), partial(np.linalg.lstsq, a, y)
    yield "8 targets", partial(pinvkit.lstsq, a, several), partial(np.linalg.lstsq, a, several)
    ours = partial(pinvkit.lstsq, a, y, weights=weights)
    yield "weights", ours, partial(weighted_by_numpy, a, y, weights)


def growth(rng: np.random.Generator) -> None:
    print("\nTime at ten times the rows:")
    for cols, function in itertools.product([12, 50], ["pinv", "lstsq"]):
        times = []
        for rows in [12_000_000 // cols, 120_000_000 // cols]:
            arguments = [rng.random((rows, cols)), rng.random(rows)][: 1 + (function == "lstsq")]
            times.append(seconds(partial(getattr(pinvkit, function), *arguments)))
        print(f"  {function} with {cols} columns, to {rows:,} rows: {times[1] / times[0]:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--methods", action="store_true", help="named methods, qr, svd and rank")
    parser.add_argument("--most-entries", type=float, default=2e7)
    options = parser.parse_args()
    rng, ratios = np.random.default_rng(0), {}
    with threadpool_limits(options.threads):
        for label, a in matrices(rng, options.most_entries):
            calls = list(pairs(rng, a, options.methods))
            time.sleep(0.12)  # for NumPy's BLAS threads to stop spinning
            ours = [seconds(call) for _, call, _ in calls]
            row = {name: seconds(peer) / t for (name, _, peer), t in zip(calls, ours, strict=True)}
            ratios |= {f"{name} {label}": ratio for name, ratio in row.items()}
            print(f"{label:20}", *(f"{name} {ratio:5.1f} " for name, ratio in row.items()))
        slower = sum(ratio < 1 for ratio in ratios.values())
        print(f"\n{slower} of {len(ratios)} cases are slower than NumPy. The slowest:")
        for label in sorted(ratios, key=ratios.__getitem__)[:15]:
            print(f"  {ratios[label]:5.2f}x {label}")
        growth(rng)


if __name__ == "__main__":
    main()
