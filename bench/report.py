"""Run the benchmarks, and rewrite the measured part of docs/performance.md and its plot.

    python bench/report.py [--peer-python PATH]

PATH is a second environment, with pinvkit[test] installed, whose NumPy and SciPy use another BLAS.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse
from cases import CASES, OURS, Case
from sweep import seconds

from pinvkit._core.base import blas_threads, cpu
from pinvkit.study.tables import duration

BENCH = Path(__file__).parent
PAGE = BENCH.parent / "docs" / "performance.md"
START, END = "<!-- measured -->\n", "<!-- end of measured -->"


class Timing(NamedTuple):
    seconds: float
    contender: str
    error: float


class Limits(NamedTuple):
    flops: float
    read: float
    write: float


def run(python: str, suffix: str, *selection: str) -> tuple[dict[str, list[Timing]], Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "times.json")
        command = [python, "-m", "pytest", "-q", str(BENCH), f"--benchmark-json={path}"]
        subprocess.run([*command, *selection], check=True)
        report = json.loads(path.read_text())
    timings: dict[str, list[Timing]] = {}
    for entry in report["benchmarks"]:
        info = entry["extra_info"]
        timing = Timing(entry["stats"]["min"], info["contender"] + suffix, info["error"])
        timings.setdefault(entry["group"], []).append(timing)
    return timings, report["machine_info"]


def measure_limits() -> Limits:
    """dgemm's rate, and bytes a second read and written to fresh memory, on all threads."""
    threads = blas_threads.allowed()
    a = np.ones((2000, 2000))
    flops = 2 * len(a) ** 3 / seconds(lambda: a @ a, 1)
    time.sleep(0.3)
    parts = [np.ones(10**7 // threads) for _ in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        read = 8e7 / seconds(lambda: list(pool.map(np.max, parts)), 1)
        write = 8e7 / seconds(lambda: list(pool.map(np.ones_like, parts)), 1)
    return Limits(flops, read, write)


def least_seconds(case: Case, limits: Limits) -> float:
    """The time for the arithmetic at dgemm's rate, or for the memory traffic if that is longer."""
    a, y = case.problem()
    if scipy.sparse.issparse(a):
        return (a.data.nbytes + a.indices.nbytes) / limits.read
    size = a.nbytes if isinstance(a, np.ndarray) else a.memory_usage().sum()
    traffic = size / limits.read + case.job.writes * size / limits.write
    if case.packed:
        return traffic
    n, m = sorted(a.shape[-2:])
    count = a.size // (m * n) * (4 if a.dtype.kind == "c" else 1)
    flops = case.job.flops(m, n) + (2 * y.size * n if case.targets > 1 else 0)
    return max(traffic, count * flops / limits.flops)


def plot(ratios: dict[str, float]) -> None:
    figure, axes = plt.subplots(figsize=(8, 0.17 * len(ratios) + 0.8), layout="constrained")
    values = np.array(list(ratios.values()))
    colours = np.where(values < 1, "tab:red", "tab:blue")
    axes.barh(list(ratios), values - 1, left=1, color=colours)
    axes.set_xscale("log")
    ticks = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set(xlabel="the fastest peer's time over pinvkit's", ylim=(len(ratios) - 0.4, -0.6))
    axes.tick_params(axis="y", labelsize=8)
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(PAGE.parent / "figures" / "performance.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python")
    parser.add_argument("--peer-label", default="MKL")
    options = parser.parse_args()
    timings, machine = run(sys.executable, "")
    if options.peer_python:
        peers = "-k", f"not {OURS} and not scikit"
        for name, more in run(options.peer_python, f" ({options.peer_label})", *peers)[0].items():
            timings[name] += more
    limits, ratios = measure_limits(), {}
    lines = [
        f"{machine['cpu']['brand_raw']}, {blas_threads.allowed()} threads, {cpu.level()}; "
        f"NumPy {version('numpy')}, SciPy {version('scipy')}. The machine's limits: dgemm "
        f"{limits.flops / 1e9:.0f} GFLOP/s, reading {limits.read / 1e9:.0f} GB/s, writing fresh "
        f"memory {limits.write / 1e9:.0f} GB/s.\n",
        "| Case | pinvkit | Fastest peer | Ratio | Our error | Its error | Share of limit |",
        "| --- | --: | --- | --: | --: | --: | --: |",
    ]
    for case in CASES:
        ours = next(t for t in timings[case.name] if t.contender == OURS)
        peer = min(t for t in timings[case.name] if t is not ours)
        ratio = ratios[case.name] = peer.seconds / ours.seconds
        shown = f"{ratio:.1f}x" if ratio >= 1 else f"**{ratio:.2f}x**"
        lines.append(
            f"| {case.name} | {duration(ours.seconds)} | {peer.contender}, "
            f"{duration(peer.seconds)} | {shown} | {ours.error:.0e} | {peer.error:.0e} "
            f"| {least_seconds(case, limits) / ours.seconds:.0%} |"
        )
    plot(ratios)
    before, rest = PAGE.read_text().split(START)
    PAGE.write_text(before + START + "\n".join(lines) + "\n" + END + rest.split(END)[1])


if __name__ == "__main__":
    main()
