"""A comparison as text, as HTML and as records."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from textwrap import fill, shorten

from pinvkit._diagnose import Diagnosis
from pinvkit.study import measures, tables
from pinvkit.study.tables import WIDTH
from pinvkit.study.trial import ROUTE_SEPARATOR, Trial
from pinvkit.study.truth import Truth

MOST_LINES = 14  # of the diagnosis
ENCODED = "The table was given an intercept, and its factors were one-hot encoded."
HEADINGS = "method form outcome rank error digits orth Penrose |w| fit ms".split()
KEY = (
    "error: |w - truth| / |truth|; right is 1e-8 or less, blown up is over 10. orth: |Q'Q - I|. "
    "Penrose: the worst of the four conditions. fit: |Xw - y| / |y|. ms: one call, on one thread."
)


def _cells(trial: Trial) -> list[str]:
    if trial.error is None:
        return [trial.method, trial.form, trial.verdict]
    milliseconds = 1e3 * (trial.seconds or 0)
    numbers = [
        (trial.rank, "d"),
        (trial.error, ".0e"),
        (trial.digits, ".1f"),
        (trial.orthogonality, ".0e"),
        (trial.penrose and max(trial.penrose), ".0e"),
        (trial.weights, ".3g" if 1e-2 < (trial.weights or 0) < 999 else ".1e"),
        (trial.fit, ".4f" if 1e-3 < (trial.fit or 0) < 9 else ".0e"),
        (milliseconds, ".2f" if milliseconds < 10 else ".0f"),
    ]
    shown = ["-" if value is None else format(value, style) for value, style in numbers]
    return [trial.method, trial.form, trial.outcome, *shown]


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. Iterate over its trials, or index it as ``report[method, form]``.

    Attributes
    ----------
    trials : list of Trial
    truth : Truth
        With its ``weights``, ``rank`` and ``source``.
    best_fit : float
        The fit of the true weights.
    diagnosis : Diagnosis
    """

    trials: list[Trial]
    truth: Truth
    best_fit: float
    diagnosis: Diagnosis
    has_target: bool
    ridge: float | None
    is_encoded: bool = False  # from a table with text

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def __getitem__(self, key: tuple[str, str]) -> Trial:
        return {(trial.method, trial.form): trial for trial in self.trials}[key]

    def records(self) -> list[dict[str, object]]:
        """A flat dict for each trial, as a data frame's constructor takes them."""
        return [trial.record() for trial in self.trials]

    def _table(self) -> tables.Rows:
        return [HEADINGS, *map(_cells, self.trials)]

    def _truth(self) -> str:
        truth = self.truth
        text = f"Truth: {truth.source}. It has rank {truth.rank}, "
        text += f"|w| {measures.size(truth.weights):.3g} and fit {self.best_fit:.4g}."
        if not self.has_target:
            text += f" With no target given, y is {measures.PROBES} fixed Gaussian vectors."
        if self.ridge:
            text += f' The "normal" rows are held against the answer for ridge {self.ridge:g}.'
        if self.diagnosis.condition > 1e8:
            text += " Penrose residuals grow with the unscaled condition, even for a right answer."
        if truth.ruling.by_target:
            text += " Part of that rank looks like rounding noise, but the target needs it."
        if not truth.ruling.has_gap:
            text += (
                " The singular values have no gap at the cut, so the rank is a matter of choice."
            )
        if truth.weights_cancel:
            text += " The least-norm weights cancel, so it takes the least norm of scaled columns."
        if truth.is_a_choice:
            text += " As other weights are as good, error is that of the fitted values."
        return text

    def _causes(self) -> list[str]:
        """Each sentence once, after the rows that share it."""
        sharers: dict[str, dict[str, list[str]]] = {}
        for trial in self.trials:
            if trial.cause:
                sharers.setdefault(trial.cause, {}).setdefault(trial.form, []).append(trial.method)
        return [
            "; ".join(f"{form} {', '.join(names)}" for form, names in forms.items()) + f": {cause}"
            for cause, forms in sharers.items()
        ]

    def _routes(self) -> list[str]:
        takers: dict[tuple[str, ...], list[str]] = {}
        for trial in self.trials:
            if trial.route:
                takers.setdefault(trial.route, []).append(trial.method)
        return [
            f"Route of {', '.join(methods)}: {ROUTE_SEPARATOR.join(route)}"
            for route, methods in takers.items()
        ]

    def _diagnosis(self) -> list[str]:
        lines = [ENCODED] * self.is_encoded + str(self.diagnosis).splitlines()
        if len(lines) > MOST_LINES + 1:
            rest = f"  ... and {len(lines) - MOST_LINES} more lines, which pinvkit.diagnose gives"
            lines = [*lines[:MOST_LINES], rest]
        return [
            line if len(line) <= WIDTH else "  " + shorten(line, WIDTH - 2, placeholder=" ...")
            for line in lines
        ]

    def __repr__(self) -> str:
        causes, routes = (
            "\n".join(fill(line, WIDTH, subsequent_indent="  ") for line in lines)
            for lines in (self._causes(), self._routes())
        )
        parts = [
            "\n".join(self._diagnosis()),
            tables.as_text(self._table(), left=3),
            causes,
            routes,
            fill(self._truth(), WIDTH),
            fill(KEY, WIDTH),
        ]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        diagnosis = escape("\n".join(self._diagnosis()))
        notes = "".join(f"<li>{escape(note)}</li>" for note in self._causes() + self._routes())
        return (
            f"<pre>{diagnosis}</pre>\n{tables.as_html(self._table(), left=3)}\n<ul>{notes}</ul>\n"
            f"<p>{escape(self._truth())}</p>\n<p>{escape(KEY)}</p>"
        )
