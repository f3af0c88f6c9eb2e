"""Which combinations of the weights the data identify.

c'w is the same for every best fit w just if c is orthogonal to the null space. That space may have
as many dimensions as there are levels, so c is tested against a few random vectors of it. A c that
is not orthogonal to it is, almost surely, orthogonal to none of them.
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from pinvkit._inputs import Array
from pinvkit._levels import Solved
from pinvkit.regression._design import Design
from pinvkit.regression._layout import Layout

PROBES = 3
MARGIN = 100  # a new row may miss a dependency by so many times the worst miss in a training sample


class Identification:
    """Levels count as differences from the average level, where `Layout.centre` makes them so."""

    def __init__(self, analysis: Solved, design: Design, layout: Layout, kept: Array | None):
        self.layout, self.vectors = layout, analysis.null_vectors
        self.tolerance = self.row_tolerance = np.finfo(float).eps ** 0.5
        self.slack = 0.0
        takes_part = np.zeros(design.width, bool)
        takes_part[self.vectors.indices] = True
        if takes_part[design.numeric_columns()].any():
            self._allow_for_rounding(design, kept, takes_part, analysis.noise_columns)

    def _allow_for_rounding(
        self, design: Design, kept: Array | None, takes_part: Array, noise_columns: list[int]
    ) -> None:
        """A dependency among numbers has their units, and holds only as well as in training."""
        sample, _ = design.sample(kept)
        sizes = abs(scipy.sparse.csr_array(sample.matrix())).max(0).toarray().ravel()
        sizes[noise_columns] = 0
        sizes[sizes == 0] = 1
        self.vectors = _mix(self.vectors, sizes)
        epsilon = design.epsilons()[takes_part].max()
        self.tolerance, self.row_tolerance = epsilon ** (1 / 2), epsilon ** (2 / 3)
        self.slack = MARGIN * np.abs(sample.times(self.vectors)).max()

    @cached_property
    def _probes(self) -> tuple[Array, Array]:
        """Null vectors, centred; and the size that each row's rounding error is relative to."""
        mixed = self.vectors
        if scipy.sparse.issparse(mixed):
            mixed = _mix(mixed, np.ones(self.layout.width))
        centred = self.layout.centre(mixed)
        return centred, np.maximum(abs(mixed), abs(centred)).max(1, keepdims=True)

    def of_coefficients(self) -> Array:
        probes, sizes = self._probes
        return abs(probes).max(1) <= self.tolerance * sizes[:, 0]

    def of_combination(self, c: Array) -> bool:
        probes, sizes = self._probes
        return bool((abs(c @ probes) <= self.tolerance * abs(c) @ sizes).all())

    def of_rows(self, design: Design) -> Array:
        probes, sizes = self._probes
        allowed = self.row_tolerance * design.times(sizes, absolute=True) + self.slack
        return abs(design.times(probes)).max(1) <= allowed[:, 0]


def identify(
    analysis: Solved, design: Design, layout: Layout, kept: Array | None
) -> Identification | None:
    """None if all is identified: the only dependencies are those of a factor and the intercept."""
    if design.width - analysis.rank == len(layout.centred_factors()):
        return None
    return Identification(analysis, design, layout, kept)


def _mix(vectors: Any, sizes: Array) -> Array:
    """Random sums in which no null vector drowns another, for columns of these sizes."""
    largest = np.maximum.reduceat(abs(vectors.data) * sizes[vectors.indices], vectors.indptr[:-1])
    shares = np.random.default_rng(0).standard_normal((vectors.shape[1], PROBES))
    return vectors @ (shares / largest[:, None])
