"""The comparison again and again: along one property of the design, and over seeds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from pinvkit._inputs import MatrixLike
from pinvkit.study import designs, extras, tables
from pinvkit.study.comparison import compare
from pinvkit.study.designs import Design
from pinvkit.study.matrices import design_matrix, real_targets
from pinvkit.study.trial import Trial

Row = tuple[str, str]  # a method and its form
# The usual values, and the design for a value, an encoding and a seed.
Axis = tuple[tuple[Any, ...], Callable[[Any, str, int], Design]]


def _conditioned(condition: float, encoding: str, seed: int) -> Design:
    """The target is consistent, as a residual would add the square of the condition to all."""
    if not condition >= 1:
        raise ValueError(f"a condition number is at least 1, not {condition}")
    design = designs.conditioned(200, 20, condition, seed=seed)
    return replace(design, y=design.X.sum(1))


def _named(known: dict[str, Callable[..., Design]], name: str, encoding: str, seed: int) -> Design:
    if name not in known:
        raise ValueError(f"unknown design {name!r}; the valid ones are {', '.join(known)}")
    return known[name](seed=seed)


AXES: dict[str, Axis] = {
    "condition": (tuple(10.0**k for k in range(1, 13)), _conditioned),
    "rows": ((100, 1000, 10_000), lambda v, e, s: designs.people(v, encoding=e, seed=s)),
    "levels": ((2, 5, 10, 20), lambda v, e, s: designs.one_hot(1000, (v, v), encoding=e, seed=s)),
    "ridge": (
        tuple(10.0**k for k in range(-16, 0, 2)),
        lambda v, e, s: designs.one_hot(encoding=e, seed=s),
    ),
    "encoding": (designs.ENCODINGS, lambda v, e, s: designs.people(encoding=v, seed=s)),
    "design": (tuple(designs.DESIGNS), partial(_named, designs.DESIGNS)),
    "trap": (tuple(designs.TRAPS), partial(_named, designs.TRAPS)),
}


def _own_axis(over: str, X: MatrixLike, y: MatrixLike, encoding: str) -> Axis:
    """A seed draws the rows, or only their order, which still changes the rounding errors."""
    if X is None or y is None:
        raise ValueError("a sweep on your own data needs both X and y")
    if over not in ("rows", "ridge") or encoding != "one_hot":
        raise ValueError("your own X and y can be swept over rows or ridge, with no encoding given")
    x = design_matrix(X)[0]
    targets, (m, n) = real_targets(y, x), x.shape

    def draw(value: Any, encoding: str, seed: int) -> Design:
        count = value if over == "rows" else m
        if count not in range(1, m + 1):
            raise ValueError(f"cannot draw {count} rows from the {m} of X")
        rows = np.random.default_rng(seed).permutation(m)[: int(count)]
        return Design(x[rows], targets[rows], None, [f"x{j}" for j in range(n)])

    counts = np.geomspace(min(2 * n, m), m, 4).round().astype(int).tolist()
    return tuple(counts) if over == "rows" else AXES[over][0], draw


@dataclass(frozen=True, repr=False)
class Sweep:
    """What `sweep` returns. It prints as a table of failure rates.

    Attributes
    ----------
    over : str
    values, seeds : list
    trials : dict
        ``trials[method, form][value]`` is a list with a `Trial` for each seed.
    """

    over: str
    values: list[Any]
    seeds: list[int]
    trials: dict[Row, dict[Any, list[Trial]]]

    def records(self) -> list[dict[str, object]]:
        """A flat dict for each trial, with its value and seed."""
        return [
            {self.over: value, "seed": seed} | trial.record()
            for by_value in self.trials.values()
            for value, trials in by_value.items()
            for seed, trial in zip(self.seeds, trials, strict=True)
        ]

    def failure_rates(self) -> dict[Row, dict[Any, float]]:
        """``rates[method, form][value]`` is the share of seeds on which it was not right."""
        return {
            row: {v: sum(t.outcome != "right" for t in ts) / len(ts) for v, ts in by_value.items()}
            for row, by_value in self.trials.items()
        }

    def _title(self) -> str:
        return f"Share of {len(self.seeds)} seeds with fewer than 8 digits, by {self.over}"

    def _table(self) -> tables.Rows:
        labels = [f"{v:.3g}" if isinstance(v, float) else str(v) for v in self.values]
        rates = self.failure_rates().items()
        rows = [[*row, *(f"{rate:.0%}" for rate in by_value.values())] for row, by_value in rates]
        return [["method", "form", *labels], *rows]

    def __repr__(self) -> str:
        return f"{self._title()}\n{tables.as_text(self._table(), left=2)}"

    def _repr_html_(self) -> str:
        return f"<p>{self._title()}</p>\n{tables.as_html(self._table(), left=2)}"


def sweep(
    over: str = "condition",
    values: Iterable[Any] | None = None,
    *,
    X: MatrixLike | None = None,
    y: MatrixLike | None = None,
    seeds: int | Iterable[int] = 5,
    encoding: str = "one_hot",
    methods: Iterable[str] | None = None,
    progress: bool | None = None,
) -> Sweep:
    """Run `compare` on generated designs or your own, for each value of one property and seed.

    Parameters
    ----------
    over : {"condition", "rows", "levels", "ridge", "encoding", "design", "trap"}
    values : sequence, optional
        Each axis has a default range. Those of "design" and "trap" are the keys of
        ``designs.DESIGNS`` and ``designs.TRAPS``.
    X, y : optional
        Your own data, as `compare` takes them, for a sweep over rows or ridge. Each seed draws
        that many rows at random, or, over the ridge, shuffles them all.
    seeds : int or sequence of int
        How many, or which.
    encoding : {"one_hot", "drop_first"}
        For the sweeps over rows, levels and ridge.
    methods : sequence of str, optional
        By default all of them, or "normal" alone over the ridge.
    progress : bool, optional
        Show a progress bar. By default there is one if tqdm is installed.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> from pinvkit import study
    >>> study.sweep("encoding", methods=["mgs"], progress=False)
    Share of 5 seeds with fewer than 8 digits, by encoding
    method  form      one_hot  drop_first
    mgs     textbook     100%          0%
    mgs     guarded        0%          0%
    """
    if over not in AXES:
        raise ValueError(f"cannot sweep over {over!r}; the valid ones are {', '.join(AXES)}")
    if encoding != "one_hot" and over not in ("rows", "levels", "ridge"):
        raise ValueError(f"encoding applies to sweeps over rows, levels and ridge, not {over}")
    usual, make = AXES[over] if X is None and y is None else _own_axis(over, X, y, encoding)
    points = list(dict.fromkeys(usual if values is None else values))
    draws = list(seeds if isinstance(seeds, Iterable) else range(seeds))
    if not points or not draws:
        raise ValueError("a sweep needs at least one value and one seed")
    if methods is not None:
        methods = [methods] if isinstance(methods, str) else list(methods)
    elif over == "ridge":
        methods = ["normal"]

    trials: dict[Row, dict[Any, list[Trial]]] = {}
    for value, seed in extras.with_progress(list(product(points, draws)), over, progress):
        design = make(value, encoding, seed)
        ridge = value if over == "ridge" else 1e-8
        for trial in compare(design.X, design.y, ridge=ridge, methods=methods):
            trials.setdefault((trial.method, trial.form), {}).setdefault(value, []).append(trial)
    return Sweep(over, points, draws, trials)
