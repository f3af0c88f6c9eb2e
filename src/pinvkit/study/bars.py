"""Bar charts of a comparison and of a benchmark. Each returns a figure, and shows nothing."""

from math import log10
from typing import Any

from pinvkit.study import tables
from pinvkit.study.benchmark import Benchmark
from pinvkit.study.contenders import FORMS
from pinvkit.study.figures import COLOURS, add_key, label_rows, new_figure
from pinvkit.study.report import Comparison
from pinvkit.study.trial import RIGHT

LIBRARIES = {"pinvkit": "#0072b2", "NumPy and SciPy": "#bbbbbb"}
LABEL = {"padding": 3, "fontsize": 8, "bbox": {"color": "white", "pad": 0}}


def plot_comparison(report: Comparison) -> Any:
    """Draw the correct digits and the outcome of each row of a comparison.

    Parameters
    ----------
    report : Comparison

    Examples
    --------
    >>> from pinvkit import study
    >>> report = study.compare(study.designs.people().X, methods="mgs")
    >>> [label.get_text() for label in study.plot_comparison(report).axes[0].get_yticklabels()]
    ['textbook mgs', 'guarded mgs']
    """
    trials = sorted(report, key=lambda trial: FORMS.index(trial.form))
    figure = new_figure(7, 1.5 + 0.22 * len(trials))
    axes = figure.subplots()
    # A bar starts left of zero, so that a row with no correct digit still shows its colour.
    widths = [0.5 + (trial.digits or 0) for trial in trials]
    colours = [COLOURS[trial.outcome] for trial in trials]
    bars = axes.barh(range(len(trials)), widths, left=-0.5, color=colours)
    labels = [t.verdict if t.error is None else f"error {t.error:.0e}" for t in trials]
    axes.bar_label(bars, labels, **LABEL)
    axes.axvline(-log10(RIGHT), color="0.55", linestyle="--", linewidth=1, zorder=0)
    label_rows(axes, [f"{t.form} {t.method}" for t in trials], [t.form for t in trials])
    rows, cols = report.diagnosis.shape
    axes.set(xlim=(-0.5, 19), xticks=range(0, 17, 4), xlabel="correct digits")
    axes.set_title(f"Each method on {rows} x {cols}, of rank {report.truth.rank}")
    add_key(figure, COLOURS)
    return figure


def plot_benchmark(result: Benchmark) -> Any:
    """Draw the speed of each call beside the fastest peer, with its time and its error.

    Parameters
    ----------
    result : Benchmark
        From `bench`. Each matrix gets a panel.
    """
    groups = result.by_matrix()
    figure = new_figure(2.6 + 3.6 * len(groups), 1.5 + 0.22 * len(result.timings) / len(groups))
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (matrix, timings) in zip(panels, groups.items(), strict=True):
        speeds = [result.speed(timing) or 0 for timing in timings]
        colours = [list(LIBRARIES.values())[timing.is_peer] for timing in timings]
        bars = axes.barh(range(len(timings)), speeds, color=colours)
        labels = [
            "refused" if t.seconds is None else f"{tables.duration(t.seconds)}, {t.error:.0e}"
            for t in timings
        ]
        axes.bar_label(bars, labels, **LABEL)
        axes.axvline(1, color="0.55", linestyle="--", linewidth=1, zorder=0)
        label_rows(axes, [f"{t.task}: {t.method}" for t in timings], [t.task for t in timings])
        axes.set(xlim=(0, 1.45 * max(*speeds, 1)), xlabel="times as fast as the fastest peer")
        axes.set_title(matrix)
    figure.suptitle(f"Speed, with each call's time and error\n{result.machine}", fontsize=10)
    add_key(figure, LIBRARIES)
    return figure
