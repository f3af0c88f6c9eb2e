"""G = Pi M Pi', the covariance of the least-norm weights at unit variance.

M is the generalised inverse from block_inverse.pyx, and Pi the projection from null_basis.pyx.
Nothing here is n x n, and no numeric column is kept.
"""

from numpy cimport ndarray

from pinvkit._core.base.view cimport index

from contextlib import suppress
from copy import copy
from functools import cached_property

import numpy as np

from pinvkit._core.base import memory
from pinvkit._core.levels.complement import Complement, Unconverged

cdef index BATCH = 16  # vectors of length n that are held at a time
cdef index MOST_SOLVES = 256  # spent on one request for variances
MOST_FACTORED = 2048  # levels: a complement up to this order is factored on request
cdef index DENSE_COPIES = 4  # of the complement, at the peak of its factorisation


class Covariance:
    def __init__(self, inverse, null):
        self.inverse, self.null = inverse, null

    def __getstate__(self):
        return {"inverse": self.inverse, "null": self.null}

    @cached_property
    def factored(self):
        """The inverse with its complement factored, even if the fit iterated."""
        inverse, groups = copy(self.inverse), self.inverse.complement.groups
        if inverse.complement.root is None:
            memory.require(DENSE_COPIES * groups.others**2, groups.rows, len(groups.live))
            inverse.complement = Complement(groups, 0, "dense")
            if inverse.complement.nullity != self.inverse.complement.nullity:
                raise Unconverged("some levels are linked too weakly to factor their equations")
        return inverse

    def times(self, ndarray c):
        null, diagonal = self.null, self.inverse.complement.diagonal
        sizes = np.abs(c[:, :len(diagonal)] * diagonal).max(1)
        solved = self.inverse.apply(null.project_gradient(c), sizes)
        return null.project(null.project(solved))

    def variances(self, c):
        """diag(C G C') for compressed sparse rows; NaN where that would take too many solves."""
        complement, result = self.inverse.complement, np.full(c.shape[0], np.nan)
        if c.shape[0] > BATCH and (
            complement.root is not None or complement.groups.others <= MOST_FACTORED
        ):
            with suppress(Unconverged):
                result = self.by_factor(c)
        # A solve for each row that is left. If they are too many, leave out the widest factors.
        left = np.flatnonzero(np.isnan(result))
        for offset in complement.groups.offsets[1:]:
            if len(left) > MOST_SOLVES:
                left = left[np.diff(c[left][:, :offset].indptr) == 0]
        for first in range(0, len(left), BATCH):
            rows = c[left[first:first + BATCH]].toarray()
            result[left[first:first + BATCH]] = (rows * self.times(rows)).sum(1)
        return np.maximum(result, 0)

    def forms(self, c):
        """diag(C M C'), which is diag(C G C') for rows in the row space of X."""
        filled = np.flatnonzero(np.diff(c.indptr))
        order = filled[np.argsort(c.indices[c.indptr[filled]])]  # by level of the widest factor
        result = np.zeros(c.shape[0])
        if len(order):
            result[order] = self.factored.forms(c[order])
        return result

    def by_factor(self, c):
        """With Pi = I - V N'P, for null vectors N and their dual basis V,

            c'G c = c'M c - sum over k of (c' v_k) (c' (I + Pi) M P n_k).
        """
        null, result = self.null, self.forms(c)

        def correction(vectors, duals):
            solved = self.factored.apply(null.counted(np.ascontiguousarray(vectors)))
            return ((c @ duals.T) * (c @ (solved + null.project(solved.copy())).T)).sum(1)

        for first in range(0, len(null.orthonormal), BATCH):
            result -= correction(*[null.orthonormal[first:first + BATCH]] * 2)
        count = len(null.pivots)
        unidentified = abs(c @ null.sparse).sum(1) > 0  # for other rows, each c' v_k is zero
        if count > MOST_SOLVES:
            result[unidentified] = np.nan
        elif unidentified.any():
            for first in range(0, count, BATCH):
                units = np.eye(count)[:, first:first + BATCH]
                result -= correction((null.sparse @ units).T,
                                     (null.sparse @ null.solve_gram(units)).T)
        return result
