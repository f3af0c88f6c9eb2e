"""The scikit-learn estimator."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from math import inf
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pinvkit._inputs import Array, MatrixLike, ShapeError
from pinvkit._methods import METHODS
from pinvkit._sgd import sgd
from pinvkit.regression import _legacy
from pinvkit.regression._arguments import Targets, read_clusters, read_targets, screened
from pinvkit.regression._columns import as_frame, is_table
from pinvkit.regression._design import Design, array_design
from pinvkit.regression._encoding import Encoding, Options, learn, read, require_choice
from pinvkit.regression._inference import Estimate, infer, quantile
from pinvkit.regression._layout import Layout
from pinvkit.regression._summary import Summary

VALID_METHODS = (*METHODS, "normal", "sgd")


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
    factors, scale, missing
        As for `encode`.
    learning_rate : float
        For "sgd": the most of a row's residual that a step removes. Any rate below 2 is stable.
    epochs : int, optional
        For "sgd". By default, enough for 500,000 steps, but from 30 to 2,000.
    errors : {"classical", "robust"}
        "robust" gives HC1 standard errors, which allow each row its own variance.
    unseen : {"error", "average"}
        "average" predicts a level that training did not see as the factor's average level.

    Attributes
    ----------
    coef_ : (columns,) or (targets, columns) ndarray
    intercept_ : float or (targets,) ndarray
    stderr_, intercept_stderr_
        Their standard errors. NaN for a coefficient that the data cannot identify, and for all of
        them under a ridge or with no more rows than the rank. A one-hot coefficient is its level's
        difference from the average level, and has the error of that difference.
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
        errors: str = "classical",
        missing: str = "error",
        unseen: str = "error",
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
        self.errors = errors
        self.missing = missing
        self.unseen = unseen

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_summary", None) is not None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_legacy.estimator_state(state))

    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: MatrixLike | None = None,
        clusters: MatrixLike | None = None,
    ) -> Self:
        """Minimise ``sum(sample_weight * (prediction - y) ** 2) + ridge * |coef_|^2``.

        Parameters
        ----------
        X : (m, n) array_like, sparse matrix, or pandas or polars DataFrame
        y : (m,) or (m, targets) array_like
        sample_weight : (m,) array_like, optional
            Inverse variances, as far as the standard errors go. A zero weight drops its row.
        clusters : (m,) array_like of labels, optional
            Gives clustered standard errors (CR1), whatever `errors` is. They allow the errors of
            rows with the same label to be correlated.
        """
        options = self._check_parameters()
        self._summary: Any = None  # a fit that fails leaves no mix of two models
        validate_data(self, X, y, skip_check_array=True)
        reader = self._from_table if is_table(X) else self._from_array
        encoding, design, targets = reader(X, y, sample_weight, options)
        if clusters is not None:
            clusters = read_clusters(clusters, design.rows, targets.kept())
        layout = Layout(encoding.terms if encoding else (), design.width, design.ones)

        method = self.method if self.method in METHODS else "auto"
        try:
            analysis = design.analyse(targets.y, targets.weights, self.ridge, method)
        except MemoryError as error:
            if not layout.wide_factors():
                raise
            term, columns = max(layout.wide_factors(), key=lambda pair: len(pair[1]))
            advice = "" if method == "auto" else '; only method="auto" eliminates a wide factor'
            cause = f"the factor {term.name!r} makes {len(columns):,} of the columns{advice}"
            raise MemoryError(f"{error}: {cause}") from None
        w, squares, losses = analysis.solution, analysis.squares, None
        if self.method == "sgd":
            w, squares, losses = self._descend(design, layout, targets, analysis.noise_columns)
        inference = infer(
            design,
            layout,
            targets,
            analysis,
            w,
            squares,
            robust=self.errors == "robust",
            clusters=clusters,
            is_penalised=self.ridge > 0,
        )
        total = targets.total_squares
        r2 = 1 - np.divide(squares, total, out=np.full_like(total, np.nan), where=total > 0)

        self.encoding_, self.rank_ = encoding, analysis.rank
        self.coef_, self.intercept_ = _split(w, design.ones, targets.is_vector)
        self.losses_ = losses[0] if losses is not None and targets.is_vector else losses
        self._summary = Summary(
            rows=targets.rows,
            rank=analysis.rank,
            coefficients=w,
            loss=squares / targets.mass,
            r2=r2,
            _layout=layout,
            _inference=inference,
            _dependencies=analysis.dependencies,
            _noise_columns=list(analysis.noise_columns),
        )
        return self

    @property
    def stderr_(self) -> Array:
        return self._split_errors()[0]

    @property
    def intercept_stderr_(self) -> Any:
        return self._split_errors()[1]

    @property
    def feature_names_(self) -> Array:
        summary = self.summary()
        return summary._name_array[summary._layout.ones :]

    def predict(self, X: MatrixLike) -> Array:
        """The fitted values, of shape (m,) or (m, targets), for rows like those given to `fit`.

        Warns if the data do not identify a prediction: other best fits would give another.
        """
        predicted, _ = self._predict(self._new_design(X))
        return predicted[:, 0] if self.coef_.ndim == 1 else predicted

    def predict_interval(self, X: MatrixLike, level: float = 0.95) -> Array:
        """The interval that holds a new observation, of weight 1, with probability `level`.

        Returns
        -------
        (m, 2) or (m, targets, 2) ndarray
            The low and the high ends. They are NaN for a row that the data do not identify, and
            wherever a standard error that they need is NaN.
        """
        design, inference = self._new_design(X), self._summary._inference
        factor = quantile(inference.freedom, level)
        predicted, unidentified = self._predict(design)
        half = factor * inference.prediction_errors(design)
        half[unidentified] = np.nan
        ends = np.stack([predicted - half, predicted + half], -1)
        return ends[:, 0] if self.coef_.ndim == 1 else ends

    def contrast(self, weights: Mapping[str, float], level: float = 0.95) -> Estimate:
        """Estimate a weighted sum of coefficients, such as the difference between two levels.

        Parameters
        ----------
        weights : dict
            The weight of each term, by its name in `feature_names_`, or "intercept". A level that
            has no column may be named too: its coefficient is zero.
        level : float
            Of the confidence interval.

        Raises
        ------
        ValueError
            If the data do not identify the sum. The message names the dependency.

        Examples
        --------
        >>> import pandas as pd
        >>> from pinvkit.regression import LinearRegression
        >>> model = LinearRegression().fit(pd.DataFrame({"g": list("aabbcc")}), [1, 3, 4, 6, 8, 9])
        >>> found = model.contrast({"g=b": 1, "g=a": -1})
        >>> print(f"{found.coefficient:.3f} {found.stderr:.3f} {found.p:.3f}")
        3.000 1.225 0.092
        """
        found = self.summary()._contrast(weights, level)
        return Estimate(*(float(value[0]) for value in found)) if self.coef_.ndim == 1 else found

    def summary(self) -> Summary:
        """The loss, R^2, the table of coefficients and the dependencies by name, ready to print."""
        check_is_fitted(self)
        return self._summary

    def _check_parameters(self) -> Options:
        require_choice("method", self.method, VALID_METHODS)
        require_choice("errors", self.errors, ("classical", "robust"))
        if not 0 <= self.ridge < inf:
            raise ValueError(f"ridge must be finite and not negative, but it is {self.ridge}")
        return Options(self.encoding, self.factors, self.scale, self.missing, self.unseen)

    def _check_array(self, X: MatrixLike, reset: bool) -> Any:
        x = screened(X, "X")
        x = X if is_table(X) else x  # scikit-learn reads a table's names
        types = [np.float64, np.float32]
        return validate_data(
            self, x, reset=reset, accept_sparse="csr", dtype=types, ensure_all_finite=False
        )

    def _from_array(
        self, X: MatrixLike, y: MatrixLike, weights: MatrixLike | None, options: Options
    ) -> tuple[Encoding | None, Design, Targets]:
        if options.factors is not None or options.scale is not None:
            raise TypeError("factors and scale name columns, so X must be a DataFrame")
        x = self._check_array(X, reset=True)
        return None, array_design(x, bool(self.fit_intercept)), read_targets(y, weights, x.shape)

    def _from_table(
        self, X: MatrixLike, y: MatrixLike, weights: MatrixLike | None, options: Options
    ) -> tuple[Encoding | None, Design, Targets]:
        frame = as_frame(X)
        if 0 in frame.shape:
            raise ShapeError(f"X must have rows and columns, but its shape is {frame.shape}")
        targets = read_targets(y, weights, frame.shape)
        return *learn(frame, options, bool(self.fit_intercept), targets.kept()), targets

    def _new_design(self, X: MatrixLike) -> Design:
        ones, encoding = self.summary()._layout.ones, self.encoding_
        if encoding is not None and is_table(X):
            validate_data(self, X, reset=False, skip_check_array=True)
            return read(encoding, as_frame(X), ones)
        if encoding is None or all(term.is_unchanged for term in encoding.terms):
            return array_design(self._check_array(X, reset=False), ones)
        raise TypeError("this model encodes a table, so X must be a pandas or polars DataFrame")

    def _predict(self, design: Design) -> tuple[Array, Array]:
        """A column for each target, and the rows that are not identified."""
        w = np.atleast_2d(self.coef_).T
        if design.ones:
            predicted = design.times(np.vstack([np.broadcast_to(self.intercept_, w.shape[1]), w]))
        else:
            predicted = design.times(w) + self.intercept_
        unidentified = self._summary._inference.unidentified_rows(design)
        if unidentified.size:
            warnings.warn(
                f"the data do not identify {unidentified.size:,} of the {design.rows:,} "
                f"predictions, the first in row {unidentified[0]}: such a row breaks a dependency "
                "that held in training (see summary()), so other best fits predict other values",
                stacklevel=3,
            )
        return predicted, unidentified

    def _split_errors(self) -> tuple[Array, Any]:
        summary = self.summary()
        return _split(summary.errors, summary._layout.ones, self.coef_.ndim == 1)

    def _descend(
        self, design: Design, layout: Layout, targets: Targets, noise_columns: list[int]
    ) -> tuple[Array, ...]:
        """The weights, their sums of squared residuals, and the losses of each target."""
        seed, x = check_random_state(self.random_state).randint(2**31), design.matrix()
        if len(noise_columns):  # the descent would scale them up to unit length
            is_kept = ~np.isin(np.arange(design.width), noise_columns)
            x = x @ scipy.sparse.diags_array(is_kept.astype(float))
        runs = [
            sgd(
                x,
                target,
                seed,
                learning_rate=self.learning_rate,
                epochs=self.epochs,
                weights=targets.weights,
                ridge=self.ridge,
                free_first=design.ones,
            )
            for target in targets.y.T
        ]
        w = np.array([run.weights for run in runs]).T
        w = w if self.ridge else layout.centre(w)  # a level is measured from the average one
        squares = np.average(np.square(x @ w - targets.y), 0, targets.weights) * targets.mass
        return w, squares, np.array([run.losses for run in runs])


def _split(a: Array, intercept: bool, one_target: bool) -> tuple[Array, Any]:
    """A row for each column of the design, as scikit-learn's slopes and intercept."""
    slopes, first = (a[1:], a[0]) if intercept else (a, np.zeros(a.shape[1]))
    return (slopes[:, 0].copy(), float(first[0])) if one_target else (slopes.T.copy(), first.copy())
