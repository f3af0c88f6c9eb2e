"""One method on one matrix: what came of it, and why."""

from dataclasses import dataclass
from math import log10

from pinvkit._operands import EPSILON
from pinvkit.study.textbook import SVD_METHODS
from pinvkit.study.truth import Truth

RIGHT = 1e-8  # half the digits of float64
BLOWN_UP = 10  # times the size of the true weights
ROUTE_SEPARATOR = " > "


@dataclass(frozen=True)
class Trial:
    """One row of a comparison. A measure that does not apply is None.

    Attributes
    ----------
    method : str
    form : {"textbook", "guarded", "LAPACK"}
    outcome : {"right", "inaccurate", "blown up", "broke down", "refused"}
        Right is an error of at most 1e-8, and blown up one above 10.
    cause : str
        A sentence, for every outcome but "right".
    column : int
        Where it broke down. For wide input a factorisation runs on the transpose, so this is a row.
    rank : int
        As the method decides it.
    error, digits : float
        ``|w - truth| / |truth|``, and minus its logarithm, between 0 and 16. Where the true
        weights are one choice among several, `fit_error` stands in, unless they have blown up.
    orthogonality : float
        ``|Q'Q - I|`` for the method's Q or U. In a guarded row, from `pinvkit.qr` or `svd`.
    penrose : tuple of four floats
        The relative residuals of APA = A, PAP = P, (AP)' = AP and (PA)' = PA.
    weights, fit : float
        ``|w|``, and ``|X w - y| / |y|``.
    fit_error : float
        The error of the fitted values, ``|X w - X truth| / |X truth|``.
    seconds : float
        Of one call, on one thread.
    route : tuple of str
        In a guarded row, the steps that `pinvkit.decompose` takes by this method.
    """

    method: str
    form: str
    outcome: str
    cause: str = ""
    column: int | None = None
    rank: int | None = None
    error: float | None = None
    orthogonality: float | None = None
    penrose: tuple[float, float, float, float] | None = None
    weights: float | None = None
    fit: float | None = None
    fit_error: float | None = None
    seconds: float | None = None
    route: tuple[str, ...] = ()

    @property
    def digits(self) -> float | None:
        return None if self.error is None else max(0.0, -log10(max(self.error, 1e-16)))

    @property
    def verdict(self) -> str:
        """The outcome, with the column if it broke down at one."""
        return self.outcome + ("" if self.column is None else f" at column {self.column}")

    def record(self) -> dict[str, object]:
        """The fields as one flat dict."""
        fields = {name: value for name, value in vars(self).items() if name != "penrose"}
        residuals = enumerate(self.penrose or [None] * 4, 1)
        fields["route"] = ROUTE_SEPARATOR.join(self.route)
        return fields | {"digits": self.digits} | {f"penrose{i}": r for i, r in residuals}


def outcome_of(error: float) -> str:
    return "right" if error <= RIGHT else "inaccurate" if error <= BLOWN_UP else "blown up"


def cause_of(trial: Trial, truth: Truth, shape: tuple[int, int]) -> str:
    """Why a trial that ran to its end is not right: what the theory gives for such a matrix."""
    method, condition = trial.method, truth.scaled_condition
    has_cut = trial.form == "guarded" or "." in method
    if trial.outcome == "right":
        return ""
    if method == "sgd":
        cause = f"SGD inverts nothing, and brings the fitted values within {trial.fit_error:.0e}."
        return cause + " Its weights are not the least-norm ones." * (truth.rank < shape[1])
    if method == "normal" and not has_cut:
        return (
            "Rounding in X'X and X'y is divided by the ridge in the directions that X barely "
            "sees, so a smaller ridge or more rows leave fewer digits."
        )
    ruling = truth.ruling
    if method == "scaled.svd" and (trial.rank or 0) > truth.rank:
        return "Scaling to unit length lifts rounding noise above the cut, and it is inverted."
    if truth.weights_cancel and method == "normal":
        return "The exact weights for this ridge cancel, so it returns others that rounding spares."
    if truth.weights_cancel and has_cut and trial.rank == truth.rank:
        return "The least-norm weights cancel, so that rounding them spoils the fit."
    if ruling.by_target and trial.form == "guarded" and (trial.rank or truth.rank) < truth.rank:
        return (
            "A pseudo-inverse never sees the target, so it takes a tiny column for rounding noise. "
            "Use lstsq, or change that column's unit."
        )
    if truth.is_a_choice and not ruling.has_gap:
        if not has_cut:
            return "The singular values fall to rounding level, and with no cut all are inverted."
        if trial.penrose is not None and trial.outcome == "inaccurate":
            return (
                "With no gap, a pseudo-inverse has huge entries, and their rounding spoils the "
                "product with y. A solver does not form them."
            )
    if trial.rank is not None and trial.rank > truth.rank:
        return "Its cut is too low: it keeps rounding noise as a singular value, and inverts it."
    if trial.rank is not None and trial.rank < truth.rank:
        return "Its cut drops a direction that is small beside the largest, but is not noise."
    if not has_cut and truth.rank < min(shape):
        if method == "cholesky":
            return "A pivot of X'X that should be zero came out as positive noise, and is inverted."
        if method in SVD_METHODS:
            return "With no cut, a singular value that should be zero is noise, and is inverted."
        return (
            "A dependent column leaves only noise on the diagonal of R, and inv(R) divides by it."
        )
    if method == "numpy.pinv" and trial.error is not None and trial.error > 0.01:
        return "Its cut, 1e-15 of the largest singular value, does not part signal from noise here."
    if method == "cholesky" and not has_cut:
        return f"Forming X'X squares the scaled condition number of {condition:.0e}."
    if method in ("cgs", "mgs") and not has_cut:
        return "Q has lost orthogonality, so Q' is not its inverse, and inv(R) magnifies the gap."
    if trial.error is not None and trial.error > 100 * condition * condition * EPSILON:
        return "Rows or columns differ so much in size that rounding swamps the small ones."
    return f"A scaled condition number of {condition:.0e} magnifies the rounding of float64."
