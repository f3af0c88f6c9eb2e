"""Run every method on one matrix, and hold each against the truth."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from time import perf_counter

import numpy as np

from pinvkit import decompose
from pinvkit._core.base import blas_libraries
from pinvkit._core.base.blas_threads import OneThread
from pinvkit._core.base.errors import IllConditionedError
from pinvkit._diagnose import diagnose, labels_for
from pinvkit._inputs import Array, MatrixLike, ShapeError
from pinvkit.study import measures
from pinvkit.study.contenders import Contender, contenders
from pinvkit.study.matrices import design_matrix, real_targets
from pinvkit.study.report import Comparison
from pinvkit.study.textbook import require_ridge
from pinvkit.study.trial import BLOWN_UP, Trial, cause_of, outcome_of
from pinvkit.study.truth import Truth, find_truth

COPIES = 10  # of X, at the peak of a comparison


def compare(
    X: MatrixLike,
    y: MatrixLike | None = None,
    *,
    names: Iterable[Hashable] | None = None,
    ridge: float = 1e-8,
    methods: Iterable[str] | None = None,
) -> Comparison:
    """Run each method in its textbook form, its guarded form and LAPACK's, on one matrix.

    Up to 400 columns, the truth comes from integer and decimal arithmetic of at least 57 digits.
    Past that it comes from LAPACK's pivoted QR, which is none of the rows. The report says which.

    Parameters
    ----------
    X : (m, n) array_like, data frame or sparse matrix
        Real. It is made dense, and float64. A frame with text or dates is encoded one-hot by
        `pinvkit.regression.encode`, behind an intercept.
    y : (m,) array_like, optional
        With a target, the normal equations and SGD join in. Without one, four fixed Gaussian
        targets stand in, so that the error estimates that of the whole pseudo-inverse.
    names : sequence, optional
        For the diagnosis, as in `pinvkit.diagnose`.
    ridge : float
        For the "normal" rows, which are held against the exact answer for this ridge.
    methods : sequence of str, optional
        Run only these.

    Returns
    -------
    Comparison
        It prints as a table. ``pandas.DataFrame(report.records())`` holds every measure.

    Examples
    --------
    >>> from pinvkit import study
    >>> people = study.designs.people()
    >>> report = study.compare(people.X, people.y)
    >>> report["mgs", "textbook"].outcome, report["mgs", "guarded"].outcome
    ('blown up', 'right')
    """
    require_ridge(ridge)
    x, encoded = design_matrix(X, COPIES)
    targets = measures.probes(len(x)) if y is None else real_targets(y, x)
    if y is not None and targets.shape[1] != 1:
        raise ShapeError(f"compare takes one target, but y has shape {targets.shape}")
    rows = _chosen(contenders(None if y is None else ridge), methods)
    used_ridge = ridge if any(row.method == "normal" for row in rows) else None
    # On one thread, or each library's idle threads would spin through the next one's time.
    # Overflow is part of the subject: it goes in the report, not in warnings.
    with OneThread(), blas_libraries.find()[1].limit(limits=1), np.errstate(all="ignore"):
        diagnosis = diagnose(x, labels_for(X, encoded if names is None else names, x.shape[1]))
        truth = find_truth(x, targets, used_ridge)
        trials = [_try(row, x, targets, truth) for row in rows]
        fit = measures.relative(x @ truth.weights - targets, targets)
    return Comparison(trials, truth, fit, diagnosis, y is not None, used_ridge, encoded is not None)


def _chosen(rows: list[Contender], methods: Iterable[str] | None) -> list[Contender]:
    if methods is None:
        return rows
    wanted = [methods] if isinstance(methods, str) else list(methods)
    valid = dict.fromkeys(row.method for row in rows)
    for method in wanted:
        if method not in valid:
            hint = " without a target" if method in ("normal", "sgd") else ""
            raise ValueError(f"no method {method!r}{hint}; the valid ones are {', '.join(valid)}")
    return [row for row in rows if row.method in wanted]


def _orthogonality(row: Contender, x: Array) -> float | None:
    if row.basis is None:
        return None
    try:
        return measures.loss_of_orthogonality(row.basis(x if len(x) >= x.shape[1] else x.T))
    except ValueError:
        return None


def _route(row: Contender, x: Array, rank: int | None) -> tuple[str, ...]:
    """There is none to show where the target has led a solver to another rank."""
    if row.form != "guarded" or rank is None:
        return ()
    found = decompose(x, method="auto" if row.is_solver else row.method)
    return tuple(found.route) if found.rank == rank else ()


def _try(row: Contender, x: Array, y: Array, truth: Truth) -> Trial:
    start = perf_counter()
    try:
        answer, rank = row.run(x, y) if row.is_solver else row.run(x)
    except (ValueError, ArithmeticError) as error:  # a LinAlgError is a ValueError
        return _stopped(row, error)
    seconds = perf_counter() - start
    w = answer if row.is_solver else answer @ y
    is_damped = row.method == "normal" and truth.ridge_weights is not None
    exact = np.asarray(truth.ridge_weights if is_damped else truth.weights)
    miss = measures.relative(w - exact, exact)
    fit_error = measures.relative(x @ (w - exact), x @ exact)
    if truth.is_a_choice and miss <= BLOWN_UP:
        miss = min(miss, fit_error)
    # SGD aims at the fit alone, so weights that fit have not blown up, whatever their size.
    is_other_fit = row.method == "sgd" and fit_error < 1
    trial = Trial(
        row.method,
        row.form,
        outcome_of(min(miss, 1) if is_other_fit else miss),
        rank=None if rank is None else int(rank),
        error=miss,
        orthogonality=_orthogonality(row, x),
        penrose=None if row.is_solver else measures.penrose_residuals(x, answer),
        weights=measures.size(w),
        fit=measures.relative(x @ w - y, y),
        fit_error=fit_error,
        seconds=seconds,
        route=_route(row, x, rank),
    )
    return replace(trial, cause=cause_of(trial, truth, x.shape))


def _stopped(row: Contender, error: Exception) -> Trial:
    column = getattr(error, "column", None)
    cause = f"{str(error)[:1].upper()}{str(error)[1:].rstrip('.')}."
    if row.method in ("cholesky", "normal") and column is not None:
        cause = "X'X is singular to working precision, and a pivot came out as zero or negative."
    outcome = "refused" if isinstance(error, IllConditionedError) else "broke down"
    return Trial(row.method, row.form, outcome, cause, column)
