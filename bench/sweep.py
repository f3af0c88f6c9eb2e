"""Look for slow corners: every public function against NumPy and SciPy, by kind of input.

    python bench/sweep.py [WORD ...] [--list] [--shapes] [--methods] [--threads 1]

It prints the fastest peer's time over ours, the worst first. With words, it runs only the cases
whose label has them all, as in `lstsq gapless large`. `--list` shows the labels.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import kinds
import numpy as np
from threadpoolctl import threadpool_limits

import pinvkit
from pinvkit.study import extras, measures, tables
from pinvkit.study.jobs import IDLE_SECONDS, Call


class Result(NamedTuple):
    ratio: float  # 0 if our call raised
    label: str
    detail: str


def seconds(call: Callable[[], Any], budget: float = 0.02) -> float:
    """Three calls at least: the first two of a new size both touch fresh memory."""
    return measures.timed(call, budget, least=3)[0]


def attempt(call: Call, a: Any, y: Any) -> float | Exception:
    try:
        return seconds(partial(call, a, y))
    except Exception as error:  # reported as the worst of the results
        return error


def race(label: str, make: Callable[..., Any], calls: kinds.Calls) -> Iterator[Result]:
    """All of ours first, and then the peers, whose threads go on spinning after a call."""
    rng = np.random.default_rng(0)
    a = make(rng)
    rows = a.shape[-2]
    targets = {k: rng.standard_normal((rows, k) if k > 1 else rows) for _, k in calls.values()}
    time.sleep(IDLE_SECONDS)
    times = {name: attempt(job.ours, a, targets[k]) for name, (job, k) in calls.items()}
    for name, (job, k) in calls.items():
        tried = {peer: attempt(call, a, targets[k]) for peer, call in job.peers.items()}
        finished = [(t, peer) for peer, t in tried.items() if not isinstance(t, Exception)]
        if isinstance(ours := times[name], Exception):
            yield Result(0, f"{name}: {label}", f"{type(ours).__name__}: {ours}"[:80])
        elif finished:
            best, peer = min(finished)
            detail = f"{tables.duration(ours)}; {peer} {tables.duration(best)}"
            yield Result(best / ours, f"{name}: {label}", detail)


def chosen(everything: Iterable[kinds.Kind], words: list[str], methods: bool) -> list[kinds.Kind]:
    picked = []
    for label, make, calls in everything:
        calls = kinds.named_methods(calls) if methods else calls
        calls = {k: call for k, call in calls.items() if {*words} <= {*f"{k} {label}".split()}}
        picked += [(label, make, calls)] * bool(calls)
    return picked


def growth() -> None:
    print("\nTime at ten times the rows:")
    rng = np.random.default_rng(0)
    for cols in (12, 50):
        times = []
        for rows in (12_000_000 // cols, 120_000_000 // cols):
            a, y = rng.random((rows, cols)), rng.random(rows)
            times.append([seconds(partial(pinvkit.pinv, a)), seconds(partial(pinvkit.lstsq, a, y))])
        inverse, solver = np.divide(times[1], times[0])
        print(f"  {cols} columns, to {rows:,} rows: pinv {inverse:.1f}x, lstsq {solver:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--list", action="store_true", help="print the labels, and time nothing")
    parser.add_argument("--shapes", action="store_true", help="a fine grid of shapes, not kinds")
    parser.add_argument("--most-entries", type=float, default=2e7, help="with --shapes")
    parser.add_argument("--methods", action="store_true", help="pinv by each named method")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    everything = kinds.by_shape(options.most_entries) if options.shapes else kinds.by_kind()
    picked = chosen(everything, options.words, options.methods)
    if not picked:
        parser.error("no label has all those words; see --list")
    if options.list:
        print(*(f"{name}: {label}" for label, _, calls in picked for name in calls), sep="\n")
        return
    with threadpool_limits(options.threads):
        steps = extras.with_progress(picked, "sweep", None)
        results = sorted(result for kind in steps for result in race(*kind))
        slower = sum(result.ratio < 1 for result in results)
        print(f"{slower} of {len(results)} cases are slower than their fastest peer, or raised.\n")
        for ratio, label, detail in results:
            print(f"{ratio:6.2f}x  {label:66} {detail}")
        if options.shapes and not options.words:
            growth()


if __name__ == "__main__":
    main()
