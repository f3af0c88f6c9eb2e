"""Comparisons, their reports, sweeps and plots."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from threadpoolctl import threadpool_info

import pinvkit
from pinvkit import study
from pinvkit.study import designs, measures


@pytest.fixture(scope="module")
def report():
    people = designs.people()
    return study.compare(people.X, people.y, names=[*people.names[:-1], "<b>$x_$</b>"])


def test_outcomes_on_one_hot(report):
    for method in pinvkit.METHODS:
        trial = report[method, "guarded"]
        assert (trial.outcome, trial.rank, trial.cause) == ("right", 10, "")
        assert trial.digits > 12 and max(trial.penrose) < 1e-12
        assert trial.fit == pytest.approx(report.best_fit)
    assert report["mgs", "textbook"].orthogonality > 0.1
    assert report["householder", "textbook"].orthogonality < 1e-13
    assert report["householder", "textbook"].outcome == "blown up"
    assert report["normal", "textbook"].outcome == "inaccurate"
    assert report["normal", "guarded"].digits > 12
    assert report["sgd", "guarded"].fit_error < 1e-3
    assert all(trial.cause for trial in report if trial.outcome != "right")


def test_each_guarded_method_shows_its_route(report):
    shown = " ".join(str(report).split())
    for method in pinvkit.METHODS:
        route = pinvkit.decompose(designs.people().X, method=method).route
        assert report[method, "guarded"].route == route and " > ".join(route) in shown
    assert report["mgs", "guarded"].route != report["cholesky", "guarded"].route
    assert not any(trial.route for trial in report if trial.form != "guarded")


def test_the_report_in_each_form(report):
    assert max(map(len, str(report).splitlines())) <= 100
    assert "tall = intercept - short - medium" in str(report)
    assert "decimal arithmetic" in str(report)
    assert "<b>" not in report._repr_html_() and "&lt;b&gt;$x_$" in report._repr_html_()
    table = pd.DataFrame(report.records()).set_index(["method", "form"])
    assert table.loc[("jacobi", "guarded"), "penrose4"] == report["jacobi", "guarded"].penrose[3]


def test_breakdown_refusal_and_a_wrong_cut():
    design = designs.empty_level(100)
    report = study.compare(design.X, methods="cholesky")
    assert report["cholesky", "textbook"].column == report["cholesky", "LAPACK"].column == 2
    assert "broke down at column 2" in str(report)
    report = study.compare(designs.near_copy(100, 1e-10).X, methods="cholesky")
    assert report["cholesky", "guarded"].outcome == "refused"
    assert ".." not in report["cholesky", "guarded"].cause
    report = study.compare(designs.mixed_units(100).X, methods=["scipy.pinv", "auto"])
    assert "drops a direction" in report["scipy.pinv", "LAPACK"].cause
    assert report["auto", "guarded"].outcome == "right"


@pytest.mark.parametrize("x", [np.zeros((3, 2)), [[2]], [[1, 2, 3]], 1e200 * np.eye(3, 2)])
def test_odd_matrices(x):
    limits = [library["num_threads"] for library in threadpool_info()]
    assert study.compare(x, np.ones(len(x)))["lstsq", "guarded"].outcome == "right"
    assert limits == [library["num_threads"] for library in threadpool_info()]


def test_a_doubtful_rank_is_called_so():
    assert "choice" in str(study.compare(scipy.linalg.hilbert(20), methods="auto"))


def test_each_penrose_residual_sees_its_own_fault():
    a = np.diag([1.0, 0, 0])[:, :2]
    for place, broken in [((0, 0), [0, 1]), ((1, 1), [1]), ((0, 1), [2]), ((1, 0), [3])]:
        p = a.T.copy()
        p[place] += 1
        assert np.flatnonzero(measures.penrose_residuals(a, p)).tolist() == broken


def test_sweeps():
    result = study.sweep("ridge", [1e-12, 1e-2], seeds=2, progress=False)
    assert result.failure_rates() == {
        ("normal", "textbook"): {1e-12: 1, 1e-2: 0},
        ("normal", "guarded"): {1e-12: 0, 1e-2: 0},
    }
    assert [(r["ridge"], r["seed"]) for r in result.records()[:2]] == [(1e-12, 0), (1e-12, 1)]
    for over, value in [("rows", 50), ("levels", 3)]:
        for encoding, rate in [("one_hot", 1), ("drop_first", 0)]:
            result = study.sweep(over, [value], seeds=[4], encoding=encoding, methods="cgs")
            assert result.failure_rates() == {("cgs", "textbook"): {value: rate}}


def test_plots_hold_the_data():
    result = study.sweep("condition", [1e2, 1e6], seeds=1, methods="cgs", progress=False)
    trials = [runs[0] for runs in result.trials["cgs", "textbook"].values()]
    curves, chart = study.plot_condition(result), study.plot_failures(result)
    assert list(curves.axes[0].lines[0].get_ydata()) == [t.error for t in trials]
    assert list(curves.axes[1].lines[0].get_ydata()) == [t.orthogonality for t in trials]
    assert [text.get_text() for text in chart.axes[0].texts] == [str(int(t.digits)) for t in trials]
    spectrum = study.plot_spectrum(designs.empty_level(50).X, r"$\not_mathtext{$")
    kept, dropped, cut = (line.get_ydata() for line in spectrum.axes[0].lines)
    assert len(dropped) == 3 and dropped.max() < cut[0] < kept.min()
    for figure in (curves, chart, spectrum, study.plot_spectrum(np.zeros((2, 2)))):
        figure.savefig(io.BytesIO(), dpi=30)


def test_a_comparison_is_plotted(report):
    for plot in (study.plot_comparison, study.plot_failures, study.plot_errors):
        axes = plot(report).axes[0]
        rows = [tuple(label.get_text().split()[::-1]) for label in axes.get_yticklabels()]
        ends = [bar.get_x() + bar.get_width() for bar in axes.patches]
        assert len(rows) == len(report.trials)
        assert ends == pytest.approx([report[row].digits or 0 for row in rows])
    with pytest.raises(ValueError, match="plot_comparison"):
        study.plot_condition(report)


def test_a_breakdown_is_marked():
    x = np.full((64, 2), 2.0**30)  # either ridge is lost in X'X, whose second pivot is exactly 0
    result = study.sweep("ridge", [1e-8, 1], X=x, y=np.arange(64), seeds=1)
    lines = {line.get_label(): line for line in study.plot_errors(result).axes[0].lines}
    stopped = [v for v, (t,) in result.trials["normal", "textbook"].items() if t.error is None]
    assert list(lines["textbook normal broke down"].get_xdata()) == stopped == [1e-8, 1]


def test_the_spectrum_shows_what_the_rule_did():
    def caption(design, **options):
        return study.plot_spectrum(design.X, **options).axes[0].get_xlabel()

    assert "as given; no gap" in caption(designs.heat())
    assert "scaled columns; noise columns set to zero: 1" in caption(designs.harmonics())
    tiny = designs.tiny_unit()
    assert "the target decides" in caption(tiny, y=tiny.y)


def test_sweeps_on_the_users_data():
    design = designs.one_hot(300, (3,))
    result = study.sweep("rows", X=design.X, y=design.y, seeds=2, methods="lstsq")
    assert result.values == [12, 35, 103, 300]
    drawn, whole = (result.trials["lstsq", "guarded"][rows] for rows in (35, 300))
    best = study.compare(design.X, design.y, methods="lstsq").best_fit
    assert [trial.fit for trial in whole] == pytest.approx([best, best])
    assert drawn[0].fit != drawn[1].fit


def test_a_table_with_text(rng):
    table = pd.DataFrame({"age": rng.random(30), "town": list("<>$") * 10})
    report = study.compare(table, rng.random(30), methods="auto")
    assert "one-hot encoded" in str(report)
    assert "town=> = intercept - town=$ - town=<" in str(report)
    assert report["auto", "guarded"].rank == 4


@pytest.mark.parametrize("name", ["noise column", "no gap", "cancelling weights"])
def test_traps_defeat_plain_scaling(name):
    design = designs.TRAPS[name]()
    trial = study.compare(design.X, design.y, methods="scaled.svd")["scaled.svd", "LAPACK"]
    assert trial.error > 0.01
    assert ("cancel" if name == "cancelling weights" else "Scaling") in trial.cause


def test_a_missing_extra_says_what_to_install(monkeypatch):
    for name in ("matplotlib", "matplotlib.figure", "tqdm"):
        monkeypatch.setitem(sys.modules, name, None)
    result = study.sweep("encoding", seeds=1, methods="cgs")
    with pytest.raises(ImportError, match=r"matplotlib: pip install 'pinvkit\[study\]'"):
        study.plot_failures(result)
    with pytest.raises(ImportError, match="tqdm: pip install"):
        study.sweep("encoding", progress=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: study.compare(np.eye(2), np.eye(2)), "one target"),
        (lambda: study.compare(np.eye(2), [1, np.nan]), r"y\[1.* is NaN"),
        (lambda: study.compare(np.eye(2), methods=["sgd"]), "without a target"),
        (lambda: study.sweep("colour"), "condition, rows"),
        (lambda: study.sweep("design", ["x"]), "people, balanced"),
        (lambda: study.sweep(seeds=0), "one seed"),
        (lambda: study.sweep("ridge", X=np.eye(2)), "both X and y"),
        (lambda: study.sweep("levels", X=np.eye(2), y=[1, 2]), "over rows or ridge"),
        (lambda: study.sweep("rows", [3], X=np.eye(2), y=[1, 2]), "3 rows from the 2"),
        (lambda: study.bench(budget=-1), "budget"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
