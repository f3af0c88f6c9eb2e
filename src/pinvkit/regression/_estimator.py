"""The scikit-learn estimator."""

from collections.abc import Hashable, Iterable, Mapping
from math import inf
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pinvkit._analysis import Analysis, analyse
from pinvkit._inputs import Array, MatrixLike, ShapeError, as_weights, require_finite
from pinvkit._methods import METHODS
from pinvkit._operands import Compressed, epsilon_of
from pinvkit._sgd import sgd
from pinvkit.regression import _fitting
from pinvkit.regression._encoding import (
    Encoding,
    as_frame,
    as_sparse,
    build_rows,
    check_encoding,
    is_table,
    learn,
)
from pinvkit.regression._summary import Summary

VALID_METHODS = (*METHODS, "normal", "sgd")
FIT_FLOAT32 = (nw.Float32, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16)


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Least squares or ridge regression, from an array, a sparse matrix or a raw table.

    Where columns depend on each other, `coef_` is the shortest vector that gives the best fit. The
    intercept counts neither in that length nor in the ridge.

    Parameters
    ----------
    method : str
        "auto" and "normal" solve the normal equations as `pinvkit.solve_normal` does. Any other
        method of `pinvkit.pinv` gives the same coefficients by that algorithm. "sgd" approaches
        the same fit by stochastic gradient descent, but not the shortest coefficients.
    encoding : {"one_hot", "drop_first"}
        For the factors of a table; see `encode`.
    ridge : float
        The absolute penalty on ``|coef_|^2``, which scikit-learn's Ridge calls alpha.
    fit_intercept : bool
    random_state : int, RandomState or None
        Seeds "sgd".
    factors, scale
        As for `encode`.
    learning_rate : float
        For "sgd": the most of a row's residual that a step removes. Any rate below 2 is stable.
    epochs : int, optional
        For "sgd". By default, enough for 500,000 steps, but from 30 to 2,000.

    Attributes
    ----------
    coef_ : (columns,) or (targets, columns) ndarray
    intercept_ : float or (targets,) ndarray
    stderr_, intercept_stderr_
        Their standard errors. NaN for a coefficient that the data cannot identify, and for all of
        them under a ridge or with no more rows than the rank.
    rank_ : int
        Of the design matrix, with its intercept.
    feature_names_ : ndarray of str
        The name of each entry of `coef_`.
    encoding_ : Encoding or None
        How the table was encoded; None for an array.
    losses_ : (epochs,) or (targets, epochs) ndarray, or None
        For "sgd", the mean squared loss after each epoch, with its share of the ridge penalty.

    Examples
    --------
    >>> import pandas as pd
    >>> from pinvkit.regression import LinearRegression
    >>> table = pd.DataFrame({"age": [20, 30, 40, 50], "state": ["AR", "CO", "IL", "AR"]})
    >>> model = LinearRegression().fit(table, [46, 71, 93, 106])
    >>> model.feature_names_.tolist(), model.rank_
    (['age', 'state=AR', 'state=CO', 'state=IL'], 4)
    >>> model.coef_.round(9), round(model.intercept_, 9)
    (array([ 2., -4.,  1.,  3.]), 10.0)
    """

    def __init__(
        self,
        method: str = "auto",
        encoding: str = "one_hot",
        ridge: float = 0.0,
        fit_intercept: bool = True,
        random_state: Any = None,
        *,
        factors: Iterable[Hashable] | None = None,
        scale: Mapping[Any, float] | None = None,
        learning_rate: float = 0.5,
        epochs: int | None = None,
    ) -> None:
        self.method = method
        self.encoding = encoding
        self.ridge = ridge
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.factors = factors
        self.scale = scale
        self.learning_rate = learning_rate
        self.epochs = epochs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_summary", None) is not None

    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike | None = None) -> Self:
        """Minimise ``sum(sample_weight * (prediction - y) ** 2) + ridge * |coef_|^2``.

        Parameters
        ----------
        X : (m, n) array_like, sparse matrix, or pandas or polars DataFrame
        y : (m,) or (m, targets) array_like
        sample_weight : (m,) array_like, optional
            Inverse variances, as far as the standard errors go. A zero weight drops its row.
        """
        self._check_parameters()
        self._summary: Any = None  # a fit that fails leaves no mix of two models
        intercept = bool(self.fit_intercept)
        validate_data(self, X, y, skip_check_array=True)
        x, names, epsilon = self._from_table(X) if is_table(X) else self._from_array(X)
        y, weights = _targets(y, sample_weight, (x.shape[0], len(names)))
        one_target, y = y.ndim == 1, y.reshape(len(y), -1)
        direct = self.method in ("auto", "normal")
        analysis = analyse(
            x,
            y if direct else None,
            weights=weights,
            ridge=self.ridge if direct else 0.0,
            free_first=intercept,
            zero_noise=False,
            epsilon=epsilon,
        )
        w, squares, losses = analysis.solution, analysis.squares, None
        if self.ridge or not direct:
            x = as_sparse(x) if isinstance(x, Compressed) else x
            if self.method == "sgd":
                w, losses = self._descend(x, y, weights)
            elif not direct:
                w = _fitting.solve_by_method(
                    x, y, weights, self.ridge, intercept, self.method, analysis, epsilon
                )
            squares = _fitting.sum_rows(np.square(x @ w - y), weights)
        summary = self._summarise(analysis, epsilon, names, w, squares, y, weights)

        target = 0 if one_target else slice(None)
        self.coef_, self.intercept_ = _split(w, intercept, one_target)
        self.stderr_, self.intercept_stderr_ = _split(summary.errors, intercept, one_target)
        self.losses_ = None if losses is None else losses[target]
        self.rank_, self.feature_names_ = analysis.rank, np.array(names, dtype=object)
        self._summary = summary
        return self

    def predict(self, X: MatrixLike) -> Array:
        """The fitted values, of shape (m,) or (m, targets), for rows like those given to `fit`."""
        check_is_fitted(self)
        encoding = self.encoding_
        if encoding is not None and is_table(X):
            validate_data(self, X, reset=False, skip_check_array=True)
            x = encoding.transform(X)
        elif encoding is None or all(t.kind == "number" and t.divisor == 1 for t in encoding.terms):
            x = self._check_array(X, reset=False)
        else:
            raise TypeError("this model encodes a table, so X must be a pandas or polars DataFrame")
        return x @ self.coef_.T + self.intercept_

    def summary(self) -> Summary:
        """The loss, R^2, the coefficients and the dependencies by name, ready to print."""
        check_is_fitted(self)
        return self._summary

    def _check_parameters(self) -> None:
        if self.method not in VALID_METHODS:
            valid = ", ".join(VALID_METHODS)
            raise ValueError(f"unknown method {self.method!r}; the valid ones are {valid}")
        check_encoding(self.encoding)
        if not 0 <= self.ridge < inf:
            raise ValueError(f"ridge must be finite and not negative, but it is {self.ridge}")

    def _check_array(self, X: MatrixLike, reset: bool) -> Any:
        types = [np.float64, np.float32]
        x = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=types, ensure_all_finite=False
        )
        require_finite(X=x)
        return x

    def _from_array(self, X: MatrixLike) -> tuple[Any, list[str], float]:
        """The design matrix, the names of its columns after the intercept, and its precision."""
        if self.factors is not None or self.scale is not None:
            raise TypeError("factors and scale name columns, so X must be a DataFrame")
        x = self._check_array(X, reset=True)
        self.encoding_: Encoding | None = None
        names = [f"x{j}" for j in range(x.shape[1])]
        return _fitting.with_ones(x) if self.fit_intercept else x, names, epsilon_of(x)

    def _from_table(self, X: Any) -> tuple[Any, list[str], float]:
        frame = as_frame(X)
        if 0 in frame.shape:
            raise ShapeError(f"X must have rows and columns, but its shape is {frame.shape}")
        encoding, data = learn(frame, self.encoding, self.factors, self.scale)
        self.encoding_ = encoding
        ones = [np.broadcast_to(1.0, len(frame))] if self.fit_intercept else []
        if not (encoding.names or ones):
            raise ShapeError("every factor has one level, so drop_first leaves no column to fit")
        if factors := encoding.levels:
            x: Any = build_rows(encoding, data, len(frame), bool(self.fit_intercept))
        else:
            x = np.array([*ones, *data]).T
        types = [dtype for name, dtype in frame.schema.items() if name not in factors]
        single = nw.Float32 in types and all(dtype in FIT_FLOAT32 for dtype in types)
        return x, encoding.names, float(np.finfo(np.float32 if single else float).eps)

    def _descend(self, x: Any, y: Array, weights: Array | None) -> tuple[Array, Array]:
        seed = check_random_state(self.random_state).randint(2**31)
        runs = [
            sgd(
                x,
                target,
                seed,
                learning_rate=self.learning_rate,
                epochs=self.epochs,
                weights=weights,
                ridge=self.ridge,
                free_first=bool(self.fit_intercept),
            )
            for target in y.T
        ]
        return np.array([run.weights for run in runs]).T, np.array([run.losses for run in runs])

    def _summarise(
        self,
        analysis: Analysis,
        epsilon: float,
        names: list[str],
        w: Array,
        squares: Array,
        y: Array,
        weights: Array | None,
    ) -> Summary:
        rows = len(y) if weights is None else int(np.count_nonzero(weights))
        names = ["intercept", *names] if self.fit_intercept else names
        errors: Array = np.full(w.shape, np.nan)
        if rows > analysis.rank and not self.ridge:
            deviations = np.sqrt(squares / (rows - analysis.rank))
            unit = _fitting.unit_errors(analysis, epsilon)
            errors = np.outer(unit, deviations)
        total = _fitting.total_squares(y, weights)
        r2 = 1 - np.divide(squares, total, out=np.full_like(total, np.nan), where=total > 0)
        loss = squares / (rows if weights is None else weights.sum())
        precision = np.float32 if epsilon > np.finfo(float).eps else float
        core = analysis.core.astype(precision, copy=False) if analysis.rank < len(names) else None
        return Summary(rows, analysis.rank, names, w, errors, loss, r2, core, analysis.scale)


def _targets(y: MatrixLike, weights: MatrixLike, shape: tuple[int, int]) -> tuple[Array, Any]:
    y = check_array(y, ensure_2d=False, dtype=float, ensure_all_finite=False, input_name="y")
    require_finite(y=y)
    if len(y) != shape[0]:
        raise ShapeError(f"X has shape {shape} but y has shape {y.shape}; they need the same rows")
    if weights is not None:
        weights = as_weights(np.full(len(y), weights) if np.isscalar(weights) else weights, shape)
        if not weights.any():
            raise ValueError("every sample weight is zero")
    return y, weights


def _split(a: Array, intercept: bool, one_target: bool) -> tuple[Array, Any]:
    """A row for each column of the design, as scikit-learn's slopes and intercept."""
    slopes, first = (a[1:], a[0]) if intercept else (a, np.zeros(a.shape[1]))
    return (slopes[:, 0].copy(), float(first[0])) if one_target else (slopes.T.copy(), first.copy())
