"""See how each algorithm fails on collinear designs."""

from pinvkit.study import designs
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
    "BreakdownError",
    "Comparison",
    "Sweep",
    "Trial",
    "compare",
    "designs",
    "plot_condition",
    "plot_errors",
    "plot_failures",
    "plot_spectrum",
    "sweep",
    "textbook_pinv",
    "textbook_qr",
    "textbook_solve_normal",
]
