"""See how each algorithm fails on collinear designs, and how fast it runs on this machine."""

from pinvkit.study import designs
from pinvkit.study.bars import plot_benchmark, plot_comparison
from pinvkit.study.benchmark import Benchmark, Timing, bench
from pinvkit.study.comparison import compare
from pinvkit.study.plots import plot_condition, plot_errors, plot_failures, plot_spectrum
from pinvkit.study.report import Comparison
from pinvkit.study.sweeps import Sweep, sweep
from pinvkit.study.textbook import (
    TEXTBOOK_METHODS,
    BreakdownError,
    textbook_pinv,
    textbook_qr,
    textbook_solve_normal,
)
from pinvkit.study.trial import Trial

__all__ = [
    "TEXTBOOK_METHODS",
    "Benchmark",
    "BreakdownError",
    "Comparison",
    "Sweep",
    "Timing",
    "Trial",
    "bench",
    "compare",
    "designs",
    "plot_benchmark",
    "plot_comparison",
    "plot_condition",
    "plot_errors",
    "plot_failures",
    "plot_spectrum",
    "sweep",
    "textbook_pinv",
    "textbook_qr",
    "textbook_solve_normal",
]
