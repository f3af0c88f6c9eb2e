"""Pictures of sweeps and spectra. Each function returns a matplotlib figure, and shows nothing."""

from collections import Counter
from typing import Any

import numpy as np

from pinvkit._inputs import MatrixLike
from pinvkit._operands import EPSILON
from pinvkit.study import extras
from pinvkit.study.bars import plot_comparison
from pinvkit.study.contenders import FORMS
from pinvkit.study.figures import COLOURS, add_key, label_rows, new_figure
from pinvkit.study.matrices import design_matrix, real_targets
from pinvkit.study.rank_rule import CLEAR, apply_rule
from pinvkit.study.report import Comparison
from pinvkit.study.sweeps import Row, Sweep

CURVES = [
    *[(m, "textbook") for m in ("cholesky", "cgs", "mgs", "householder", "givens", "jacobi")],
    ("lstsq", "guarded"),
]
MARKERS = "os^vDx*"
SLOPES = {0: r"$\epsilon$", 1: r"$\epsilon\,\kappa$", 2: r"$\epsilon\,\kappa^2$"}


def _draw_medians(axes: Any, result: Sweep, rows: list[Row], measure: str) -> None:
    """The median is of the seeds that ran to their end. A mark at the top shows any other."""
    stops = []
    for i, row in enumerate(rows):
        medians, stopped = [], []
        for value, trials in result.trials[row].items():
            found = [number for t in trials if (number := getattr(t, measure)) is not None]
            medians.append(max(np.median(found), 1e-17) if found else np.nan)
            stopped += [value] * any(trial.error is None for trial in trials)
        if stopped or not np.isnan(medians).all():
            style = {"marker": MARKERS[i % len(MARKERS)], "color": f"C{i}", "fillstyle": "none"}
            axes.plot(result.values, medians, label=f"{row[1]} {row[0]}", **style)
        if stopped:
            stops.append((stopped, f"C{i}", f"{row[1]} {row[0]} broke down"))
    axes.set(xscale="log", yscale="log", ymargin=0.1 + 0.05 * len(stops))
    for level, (values, colour, label) in enumerate(stops):
        heights, across = [0.96 - 0.04 * level] * len(values), axes.get_xaxis_transform()
        axes.plot(values, heights, "X", color=colour, markersize=9, label=label, transform=across)


def _curves(result: Sweep) -> list[Row]:
    return [row for row in CURVES if row in result.trials] or list(result.trials)


def plot_condition(result: Sweep) -> Any:
    """Draw the error and the loss of orthogonality against the condition number.

    Parameters
    ----------
    result : Sweep
        From ``sweep("condition")``. The theory's slopes are drawn beside its medians.

    Examples
    --------
    >>> from pinvkit import study
    >>> result = study.sweep("condition", [1e2, 1e5], seeds=1, progress=False)
    >>> len(study.plot_condition(result).axes)
    2
    """
    if isinstance(result, Comparison):
        raise ValueError("plot_condition needs a sweep; plot_comparison draws a comparison")
    if result.over != "condition":
        raise ValueError(f"plot_condition needs a sweep over condition, not over {result.over}")
    figure = new_figure(10, 4.6)
    titles = {"error": "Error of the weights", "orthogonality": "Loss of orthogonality, |Q'Q - I|"}
    for axes, (measure, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        _draw_medians(axes, result, _curves(result), measure)
        for slope, label in SLOPES.items():
            last = min(max(result.values), (1e2 / EPSILON) ** (1 / slope) if slope else np.inf)
            ends = np.array([min(result.values), last], float)
            axes.loglog(ends, EPSILON * ends**slope, "--", color="0.55", linewidth=1, zorder=0)
            place = (last, EPSILON * last**slope)
            axes.annotate(label, place, (4, -3), textcoords="offset points", color="0.3")
        axes.set(title=title, xlabel=r"condition number $\kappa$", ylim=(3e-18, 1e9))
        axes.margins(x=0.08)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def plot_errors(result: Sweep | Comparison) -> Any:
    """Draw the median error along a sweep.

    Parameters
    ----------
    result : Sweep or Comparison
        Over the condition, rows, levels or ridge. A comparison goes to `plot_comparison`.

    Examples
    --------
    >>> from pinvkit import study
    >>> result = study.sweep("ridge", [1e-8, 1e-4], seeds=1, progress=False)
    >>> study.plot_errors(result).axes[0].get_xlabel()
    'ridge'
    """
    if isinstance(result, Comparison):
        return plot_comparison(result)
    if isinstance(result.values[0], str):
        raise ValueError(f"a sweep over {result.over} has no numeric axis; use plot_failures")
    figure = new_figure(6.4, 4.2)
    axes = figure.subplots()
    _draw_medians(axes, result, _curves(result), "error")
    axes.set(title=f"Error of the weights, median of {len(result.seeds)} seeds", xlabel=result.over)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def plot_spectrum(
    X: MatrixLike, title: str = "Singular values and the cut", *, y: MatrixLike | None = None
) -> Any:
    """Draw the singular values on which the default rule decides the rank, and its cut.

    They are those of the scaled columns, unless some fall in the band above the cut. Then there is
    no gap, and the matrix is cut as given if that loses no plain signal.

    Parameters
    ----------
    X : (m, n) array_like or data frame
        Taken as in `compare`.
    title : str
        Shown as it is written.
    y : (m,) array_like, optional
        Show a solver's decision, in which the target has a say, and not that of `pinv`.

    Examples
    --------
    >>> from pinvkit import study
    >>> axes = study.plot_spectrum(study.designs.people().X).axes[0]
    >>> axes.get_legend_handles_labels()[1]
    ['kept (10)', 'dropped (3)', 'cut', 'empty if there is a gap']
    """
    figure, x = new_figure(6.4, 4), design_matrix(X)[0]
    ruling = apply_rule(x, None if y is None else real_targets(y, x))
    s = np.maximum(ruling.spectrum, 1e-18)  # an exact zero has no place on a log scale
    rank, places = ruling.rank, np.arange(1, len(s) + 1)
    axes = figure.subplots()
    axes.semilogy(places[:rank], s[:rank], "o", label=f"kept ({rank})")
    axes.semilogy(places[rank:], s[rank:], "x", color="C3", label=f"dropped ({len(s) - rank})")
    axes.axhline(ruling.cut, ls="--", color="0.4", label="cut")
    axes.axhspan(ruling.cut, CLEAR, color="0.9", zorder=0, label="empty if there is a gap")
    notes = ["scaled columns" if ruling.is_scaled else "columns as given"]
    notes += ["no gap"] * (not ruling.has_gap) + ["the target decides"] * ruling.by_target
    if noise := np.count_nonzero(x.any(0) & (ruling.scale == 0)):
        notes.append(f"noise columns set to zero: {noise}")
    axes.set_title(title, parse_math=False)
    axes.set(xlabel=f"index ({'; '.join(notes)})", ylabel="singular value over the largest")
    axes.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def plot_failures(result: Sweep | Comparison) -> Any:
    """Draw a map of methods against the values of a sweep.

    A cell has the colour of its commonest outcome, and shows the median of the correct digits.

    Parameters
    ----------
    result : Sweep or Comparison
        A comparison goes to `plot_comparison`.

    Examples
    --------
    >>> from pinvkit import study
    >>> result = study.sweep("encoding", seeds=1, methods=["cgs"], progress=False)
    >>> [label.get_text() for label in study.plot_failures(result).axes[0].get_yticklabels()]
    ['textbook cgs']
    """
    if isinstance(result, Comparison):
        return plot_comparison(result)
    rows = sorted(result.trials, key=lambda row: FORMS.index(row[1]))
    figure = new_figure(max(7.0, 2.6 + 0.72 * len(result.values)), 1.7 + 0.22 * len(rows))
    patches, axes = extras.require("matplotlib.patches", "plots"), figure.subplots()
    for i, row in enumerate(rows):
        for j, trials in enumerate(result.trials[row].values()):
            colour = COLOURS[Counter(t.outcome for t in trials).most_common(1)[0][0]]
            axes.add_patch(patches.Rectangle((j - 0.5, i - 0.5), 1, 1, fc=colour, ec="white"))
            digits = np.median([trial.digits or 0 for trial in trials])
            axes.text(j, i, int(digits), ha="center", va="center", fontsize=8)
    labels = [f"{v:.3g}" if isinstance(v, float) else str(v) for v in result.values]
    labels = [label.replace(" ", "\n") for label in labels]
    axes.set_xticks(range(len(labels)), labels, parse_math=False, fontsize=9)
    label_rows(axes, [f"{form} {method}" for method, form in rows], [form for _, form in rows])
    axes.set_xlim(-0.5, len(labels) - 0.5)
    axes.set_title(f"Correct digits by {result.over}, median of {len(result.seeds)} seeds")
    add_key(figure, COLOURS)
    return figure
