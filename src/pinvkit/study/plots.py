"""Pictures of sweeps and spectra. Each function returns a matplotlib figure, and shows nothing."""

from collections import Counter
from typing import Any

import numpy as np

import pinvkit
from pinvkit._core.entry.solvers import default_cut
from pinvkit._inputs import MatrixLike
from pinvkit.study import extras
from pinvkit.study.contenders import FORMS
from pinvkit.study.sweeps import Row, Sweep
from pinvkit.study.textbook import real_matrix
from pinvkit.study.truth import EPSILON

# From Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = {
    "right": "#bfe5d9",
    "inaccurate": "#f0e442",
    "blown up": "#e69f00",
    "broke down": "#d55e00",
    "refused": "#56b4e9",
}
CURVES = [
    *[(m, "textbook") for m in ("cholesky", "cgs", "mgs", "householder", "givens", "jacobi")],
    ("lstsq", "guarded"),
]
MARKERS = "os^vDx*"
SLOPES = {0: r"$\epsilon$", 1: r"$\epsilon\,\kappa$", 2: r"$\epsilon\,\kappa^2$"}


def _figure(width: float, height: float) -> Any:
    return extras.require("matplotlib.figure", "plots").Figure(
        (width, height), layout="constrained"
    )


def _draw_medians(axes: Any, result: Sweep, rows: list[Row], measure: str) -> None:
    """A curve has a gap where the method stopped on every seed."""
    for i, row in enumerate(rows):
        medians = []
        for trials in result.trials[row].values():
            found = [value for t in trials if (value := getattr(t, measure)) is not None]
            medians.append(max(np.median(found), 1e-17) if found else np.nan)
        if not np.isnan(medians).all():
            style = {"marker": MARKERS[i % len(MARKERS)], "color": f"C{i}", "fillstyle": "none"}
            axes.loglog(result.values, medians, label=f"{row[1]} {row[0]}", **style)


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
    if result.over != "condition":
        raise ValueError(f"plot_condition needs a sweep over condition, not over {result.over}")
    figure = _figure(10, 4.6)
    titles = {"error": "Error of the weights", "orthogonality": "Loss of orthogonality, |Q'Q - I|"}
    for axes, (measure, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        _draw_medians(axes, result, _curves(result), measure)
        for slope, label in SLOPES.items():
            last = min(max(result.values), (1e2 / EPSILON) ** (1 / slope) if slope else np.inf)
            ends = np.array([min(result.values), last], float)
            axes.loglog(ends, EPSILON * ends**slope, "--", color="0.55", linewidth=1, zorder=0)
            place = (last, EPSILON * last**slope)
            axes.annotate(label, place, (4, -3), textcoords="offset points", color="0.3")
        axes.set(title=title, xlabel=r"condition number $\kappa$", ylim=(3e-18, 1e4))
        axes.margins(x=0.08)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def plot_errors(result: Sweep) -> Any:
    """Draw the median error along a sweep.

    Parameters
    ----------
    result : Sweep
        Over the condition, rows, levels or ridge.

    Examples
    --------
    >>> from pinvkit import study
    >>> result = study.sweep("ridge", [1e-8, 1e-4], seeds=1, progress=False)
    >>> study.plot_errors(result).axes[0].get_xlabel()
    'ridge'
    """
    if result.over in ("encoding", "design"):
        raise ValueError(f"a sweep over {result.over} has no numeric axis; use plot_failures")
    figure = _figure(6.4, 4.2)
    axes = figure.subplots()
    _draw_medians(axes, result, _curves(result), "error")
    axes.set(title=f"Error of the weights, median of {len(result.seeds)} seeds", xlabel=result.over)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def plot_spectrum(X: MatrixLike, title: str = "Singular values of the scaled columns") -> Any:
    """Draw the singular values of X with columns of unit length, and the default cut.

    Parameters
    ----------
    X : (m, n) array_like
    title : str
        Shown as it is written.

    Examples
    --------
    >>> from pinvkit import study
    >>> axes = study.plot_spectrum(study.designs.people().X).axes[0]
    >>> axes.get_legend_handles_labels()[1]
    ['kept (10)', 'dropped (3)', 'cut']
    """
    figure, x = _figure(6.4, 4), real_matrix(X, "X")
    found = pinvkit.diagnose(x)
    x = np.delete(x, np.array(found.zero_columns, int), axis=1)
    x /= np.abs(x).max(0)
    s = pinvkit.svd(x / np.linalg.norm(x, axis=0), compute_uv=False)
    s = np.pad(s, (0, min(found.shape) - len(s)))
    largest, rank, places = s[0] or 1.0, found.rank, np.arange(1, len(s) + 1)
    s = np.maximum(s, 1e-18 * largest)  # an exact zero has no place on a log scale
    axes = figure.subplots()
    axes.semilogy(places[:rank], s[:rank], "o", label=f"kept ({rank})")
    axes.semilogy(places[rank:], s[rank:], "x", color="C3", label=f"dropped ({len(s) - rank})")
    axes.axhline(largest * default_cut(found.shape, EPSILON), ls="--", color="0.4", label="cut")
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="index", ylabel="singular value")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(loc="center left")
    return figure


def plot_failures(result: Sweep) -> Any:
    """Draw a map of methods against the values of a sweep.

    A cell has the colour of its commonest outcome, and shows the median of the correct digits.

    Parameters
    ----------
    result : Sweep

    Examples
    --------
    >>> from pinvkit import study
    >>> result = study.sweep("encoding", seeds=1, methods=["cgs"], progress=False)
    >>> [label.get_text() for label in study.plot_failures(result).axes[0].get_yticklabels()]
    ['textbook cgs']
    """
    rows = sorted(result.trials, key=lambda row: FORMS.index(row[1]))
    figure = _figure(max(7.0, 2.6 + 0.72 * len(result.values)), 1.7 + 0.22 * len(rows))
    patches, axes = extras.require("matplotlib.patches", "plots"), figure.subplots()
    for i, row in enumerate(rows):
        for j, trials in enumerate(result.trials[row].values()):
            colour = COLOURS[Counter(t.outcome for t in trials).most_common(1)[0][0]]
            axes.add_patch(patches.Rectangle((j - 0.5, i - 0.5), 1, 1, fc=colour, ec="white"))
            digits = np.median([trial.digits or 0 for trial in trials])
            axes.text(j, i, int(digits), ha="center", va="center", fontsize=8)
        if i and row[1] != rows[i - 1][1]:
            axes.axhline(i - 0.5, color="black", linewidth=1)
    labels = [f"{v:.3g}" if isinstance(v, float) else str(v) for v in result.values]
    labels = [label.replace(" ", "\n") for label in labels]
    axes.set_xticks(range(len(labels)), labels, parse_math=False, fontsize=9)
    axes.set_yticks(range(len(rows)), [f"{form} {method}" for method, form in rows], fontsize=9)
    axes.set(xlim=(-0.5, len(labels) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.set_title(f"Correct digits by {result.over}, median of {len(result.seeds)} seeds")
    key = [patches.Patch(color=colour, label=outcome) for outcome, colour in COLOURS.items()]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    return figure
