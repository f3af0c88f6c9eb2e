"""Least squares on one-hot rows that no worker can hold, beside dask.array.linalg.lstsq.

    python bench/out_of_core.py [--rows 20000000]

Each solver gets a fresh cluster of local worker processes. The chunks are generated where they are
needed, once for each pass, and that counts in the time. The rows come in pairs with opposite noise,
and no sum rounds, so the exact least-norm solution is known at any size.
"""

import argparse
import resource
import sys
import tempfile
import time

import dask.array as da
import numpy as np
from distributed import Client

import pinvkit

NUMERIC, LEVELS = 4, (5, 10, 30)
FIRSTS = 1 + NUMERIC + np.cumsum((0, *LEVELS))  # of each factor's columns, and the end
COLUMNS = int(FIRSTS[-1])


def true_weights():
    """Orthogonal to the null space: each factor's weights add up to the intercept's."""
    w = np.random.default_rng(0).integers(-8, 9, COLUMNS) / 8
    for first, count in zip(FIRSTS, LEVELS, strict=False):
        w[first] += w[0] - w[first : first + count].sum()
    return w


def draw(number, rows):
    """The numeric columns, the columns that hold a 1, and the noise of one chunk."""
    rng, half = np.random.default_rng([1, number]), rows // 2
    numbers = rng.integers(0, 2**20, (half, NUMERIC)) / 2**20
    hot = FIRSTS[:-1] + rng.integers(0, LEVELS, (half, len(LEVELS)))
    noise = rng.integers(0, 2**20, half) / 2**20
    return np.tile(numbers, (2, 1)), np.tile(hot, (2, 1)), np.concatenate([noise, -noise])


def x_chunk(block_info=None):
    place = block_info[None]
    numbers, hot, _ = draw(place["chunk-location"][0], place["chunk-shape"][0])
    x = np.zeros(place["chunk-shape"])
    x[:, 0], x[:, 1 : 1 + NUMERIC] = 1, numbers
    np.put_along_axis(x, hot, 1, axis=1)
    return x


def y_chunk(block_info=None):
    place, w = block_info[None], true_weights()
    numbers, hot, noise = draw(place["chunk-location"][0], place["chunk-shape"][0])
    return w[0] + numbers @ w[1 : 1 + NUMERIC] + w[hot].sum(1) + noise


def problem(rows, chunk_rows):
    (heights,) = da.core.normalize_chunks(chunk_rows, (rows,))
    x = da.map_blocks(x_chunk, chunks=(heights, (COLUMNS,)), meta=np.empty((0, 0)))
    return x, da.map_blocks(y_chunk, chunks=(heights,), meta=np.empty(0))


SOLVERS = {
    "pinvkit.lstsq": lambda x, y: pinvkit.lstsq(x, y).x,
    "pinvkit.solve_normal": lambda x, y: pinvkit.solve_normal(x, y, ridge=0),
    "dask.array.linalg.lstsq": lambda x, y: da.linalg.lstsq(x, y)[0].compute(),
}


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def measure(solve, options, folder):
    with Client(
        n_workers=options.workers,
        threads_per_worker=1,
        memory_limit=options.memory_limit,
        local_directory=folder,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as client:
        pinvkit.lstsq(*problem(8000, 1000))  # the workers' imports
        workers = set(client.run(peak_bytes))
        start = time.perf_counter()
        try:
            w = solve(*problem(options.rows, options.chunk_rows))
        except Exception as error:
            return f"failed after {time.perf_counter() - start:.1f} s: {error!r:.200}"
        seconds = time.perf_counter() - start
        peaks = client.run(peak_bytes)
    error = np.linalg.norm(w - true_weights()) / np.linalg.norm(true_weights())
    memory = ", ".join(f"{peak / 1e9:.2f}" for peak in peaks.values())
    lost = "" if set(peaks) == workers else " (a worker was restarted)"
    return f"{seconds:8.1f} {error:15.1e}  {memory}{lost}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--chunk-rows", type=int, default=250_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory-limit", default="2GB", help="for each worker")
    parser.add_argument("--solver", choices=SOLVERS, action="append", help="by default, all")
    options = parser.parse_args()
    if any(count < 1000 or count % 2 for count in (options.rows, options.chunk_rows)):
        parser.error("--rows and --chunk-rows must be even, and at least 1000")
    size = 8 * options.rows * COLUMNS / 1e9
    print(f"{options.rows:,} x {COLUMNS} ({size:.1f} GB) on {options.workers} workers")
    print(f"{'':<24} {'seconds':>8} {'relative error':>15}  peak GB of each worker")
    for name in options.solver or SOLVERS:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name:<24} {measure(SOLVERS[name], options, folder)}", flush=True)


if __name__ == "__main__":
    main()
