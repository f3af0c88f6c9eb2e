"""Open the models that release 0.1.0 pickled.

They hold their standard errors but no covariance. Their Encoding and Term objects need no change:
the fields that they lack have defaults.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from pinvkit._diagnose import Dependency, diagnose
from pinvkit._inputs import Array
from pinvkit.regression._design import Design
from pinvkit.regression._inference import no_errors, with_freedom
from pinvkit.regression._layout import Layout
from pinvkit.regression._terms import Term


@dataclass(frozen=True)
class StoredErrors:
    """Stands in for an Inference."""

    stored: Array
    freedom: int
    leaves_terms_open = False  # as far as is known

    @property
    def description(self) -> str:
        if np.isnan(self.stored).all():
            return "no standard errors" if self.freedom > 0 else no_errors(is_penalised=False)
        return with_freedom("classical standard errors", self.freedom)

    def errors(self, layout: Layout) -> Array:
        return self.stored

    def unidentified_rows(self, design: Design) -> Array:
        return np.zeros(0, np.intp)

    def identifies(self, _: Any) -> NoReturn:
        raise ValueError("pinvkit 0.1.0 stored no covariance with this model; fit it again")

    prediction_errors = identifies


@dataclass(frozen=True)
class StoredCore:
    """X * scale is Q @ core, for an orthonormal Q, so the core has the dependencies of X."""

    core: Array
    scale: Array

    def equations(self, labels: Sequence[Hashable]) -> list[Dependency]:
        scale = dict(zip(labels, self.scale.tolist(), strict=True))
        core = self.core if len(self.core) else np.zeros((1, len(labels)))
        return [
            Dependency(d.column, {j: c * scale[j] / scale[d.column] for j, c in d.terms.items()})
            for d in diagnose(core, labels, near=0).dependencies
        ]

    def lines(self, labels: Sequence[Hashable], factors: Any = None) -> list[str]:
        return list(map(str, self.equations(labels)))


def summary_state(state: dict[str, Any]) -> dict[str, Any]:
    if "_core" not in state:
        return state
    terms = tuple(Term(name, "number") for name in state["names"])
    return {
        **{name: state[name] for name in ("rows", "rank", "coefficients", "loss", "r2")},
        "_layout": Layout(terms, len(terms), ones=False),
        "_inference": StoredErrors(state["errors"], state["rows"] - state["rank"]),
        "_dependencies": StoredCore(state["_core"], state["_scale"]),
        "_noise_columns": [],
    }


def estimator_state(state: dict[str, Any]) -> dict[str, Any]:
    if "missing" in state:
        return state
    state = {"errors": "classical", "missing": "error", "unseen": "error", **state}
    for name in ("stderr_", "intercept_stderr_", "feature_names_"):  # now read from the summary
        state.pop(name, None)
    if summary := state.get("_summary"):
        terms, width = getattr(state["encoding_"], "terms", ()), len(summary.coefficients)
        layout = Layout(terms, width, ones=width > state["coef_"].shape[-1])
        state["_summary"] = replace(summary, _layout=layout)
    return state
