"""The null space of X = [Z N], and the projection along it to the least norm.

The factors' own null vectors are sparse and exact: islands.pyx counts those that two factors show,
peeling.pyx those of levels seen once, and probing finds the rest. Those that involve a numeric
column are few, and are held dense.
"""

from libc.float cimport DBL_EPSILON
from libc.string cimport memset
from numpy cimport ndarray

from pinvkit._core.base.matrix cimport norm
from pinvkit._core.base.view cimport Mat, at, get, index, put
from pinvkit._core.levels.views cimport QUAD, as_columns, combine, inner, integers, reals

from functools import cached_property

import numpy as np
import scipy.sparse

from pinvkit._core.base import memory
from pinvkit._core.levels.complement import CLOSE, Complement, Unconverged
from pinvkit._core.levels.design import Design
from pinvkit._core.levels.groups import Groups
from pinvkit._core.levels.islands import find_islands
from pinvkit._core.levels.peeling import distinct_rows, extend, peel

cdef index FEW_PROBED = QUAD - 1  # if one set of probes leaves more to find, peeling comes first
# A random probe has a share of about 1 in each null vector. Four all stay below this with a chance
# of 1e-12, and the error of the solve stays below it up to a condition of 1e7.
cdef double LEAST_SHARE = 1e-3
cdef double NOT_A_TERM = 1e-10  # in a polished vector whose largest entry is 1, this is rounding
cdef double MISFITS = 64  # a term no larger than so many misfits of its dependency is noise
cdef double CANCELLED = 4 * DBL_EPSILON  # and so is one that is lost in rounding the others


def sparse_solver(a, double pivoting):
    from scipy.sparse.linalg import splu  # few calls need it, and it is slow to import

    return splu(scipy.sparse.csc_array(a), diag_pivot_thresh=pivoting).solve


cdef struct Sparse:
    index count
    int* start
    int* entry
    double* value


cdef Sparse view_sparse(a) except *:
    return Sparse(a.shape[1], integers(a.indptr), integers(a.indices), reals(a.data))


cdef double sparse_dot(Sparse* a, index k, const double* x) noexcept nogil:
    """Column k times x, in four sums, so that no addition waits for the one before."""
    cdef index i = a.start[k], end = a.start[k + 1], lane
    cdef double total[4]
    memset(total, 0, sizeof(total))
    while i + 4 <= end:
        for lane in range(4):
            total[lane] += a.value[i + lane] * x[a.entry[i + lane]]
        i += 4
    for i in range(i, end):
        total[0] += a.value[i] * x[a.entry[i]]
    return (total[0] + total[1]) + (total[2] + total[3])


cdef ndarray shares(vectors, ndarray x, free=None):
    """N'x for each vector x, as columns; leaving out its entry `free`, if that is given."""
    cdef Sparse a = view_sparse(vectors)
    cdef ndarray result = np.empty((len(x), a.count))
    cdef Mat given = as_columns(x), out = as_columns(result)
    cdef index skip = -1 if free is None else free, j, k
    cdef double held = 0
    with nogil:
        for j in range(given.cols):
            if skip >= 0:
                held, at(given, skip, j)[0] = get(given, skip, j), 0
            for k in range(a.count):
                put(out, k, j, sparse_dot(&a, k, at(given, 0, j)))
            if skip >= 0:
                put(given, skip, j, held)
    return result.T


cdef ndarray subtract(vectors, ndarray coefficients, ndarray x):
    """x -= N c for each vector x, with its c in a column of `coefficients`."""
    cdef Sparse a = view_sparse(vectors)
    coefficients = np.ascontiguousarray(coefficients.T)
    cdef Mat c = as_columns(coefficients), out = as_columns(x)
    cdef index i, j, k
    cdef double factor
    with nogil:
        for j in range(out.cols):
            for k in range(a.count):
                factor = get(c, k, j)
                for i in range(a.start[k], a.start[k + 1] if factor else 0):
                    out.p[j * out.cs + a.entry[i]] -= factor * a.value[i]
    return x


class NullSpace:
    """`sparse` has a null vector in each column, and its rows `pivots` are invertible.

    `dense` has more of them, as vectors. The norm leaves out the entry `free`, if there is one: it
    is x'P x, with P the identity but for a zero there.
    """

    def __init__(self, sparse, list pivots, free=None, dense=None):
        sparse.indptr = sparse.indptr.astype(np.intc, copy=False)
        sparse.indices = sparse.indices.astype(np.intc, copy=False)
        self.sparse, self.pivots, self.free = sparse, pivots, free
        self.dense = np.empty((0, sparse.shape[0])) if dense is None else dense
        self.orthonormal = self.dense[:0]
        for vector in self.dense:  # Gram-Schmidt, twice
            vector = self.project(self.project(vector[None] / np.abs(vector).max()))
            counted = self.counted(vector)
            vector /= norm(as_columns(counted))
            self.orthonormal = np.vstack([self.orthonormal, vector])

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if not callable(value)}

    @cached_property
    def solve_gram(self):
        """Solves with N'P N."""
        n, count = self.sparse.shape
        if count <= QUAD:  # a sparse product would transpose N first, which costs more
            written_out = subtract(self.sparse, -np.eye(count), np.zeros((count, n)))
            return sparse_solver(shares(self.sparse, written_out, self.free), 0)
        counted = self.sparse.T.copy()
        counted.data[counted.indices == (-1 if self.free is None else self.free)] = 0
        return sparse_solver(counted @ self.sparse, 0)

    @cached_property
    def solve_pivots(self):
        return sparse_solver(self.sparse[self.pivots], 1)

    def counted(self, ndarray x):
        """P x"""
        if self.free is not None:
            x = x.copy()
            x[:, self.free] = 0
        return x

    def project(self, ndarray x, bint dense=True):
        """Move each vector, in place, along the null space to where it is shortest."""
        if self.pivots:
            subtract(self.sparse, self.solve_gram(shares(self.sparse, x, self.free)), x)
        if dense and len(self.orthonormal):
            combine(inner(self.counted(x), self.orthonormal), self.orthonormal, x)
        return x

    def project_gradient(self, ndarray g, bint sparse=True):
        """The transpose of `project`. A true gradient has no share in the exact, sparse vectors."""
        if len(self.orthonormal):
            g = combine(inner(g, self.orthonormal), self.counted(self.orthonormal), g.copy())
        if sparse and self.pivots:
            coefficients = self.solve_gram(shares(self.sparse, g))
            g = g + self.counted(subtract(self.sparse, coefficients, np.zeros_like(g)))
        return g

    def clear_pivots(self, ndarray x):
        """Move each vector, in place, along the sparse null vectors until its pivots are zero."""
        if self.pivots:
            subtract(self.sparse, self.solve_pivots(x[:, self.pivots].T), x)
        return x


def side_by_side(list blocks, index n):
    if len(blocks) > 1:
        return scipy.sparse.hstack(blocks, "csc")
    return blocks[0] if blocks else scipy.sparse.csc_array((n, 0))


def factors_null_space(design, complement, known, bint may_peel=True):
    """All the null vectors of the factors, as sparse columns with pivots, given their islands."""
    cdef index n = known.sparse.shape[0]
    # Weights do not change the null space, but they can blur it. The core has none.
    most = n if not may_peel else FEW_PROBED if design.weights is None else 0
    found, pivots = probe(design, complement, known, most)
    if found is not None:
        blocks = [known.sparse, scipy.sparse.csc_array(found.T)] if pivots else [known.sparse]
        return side_by_side(blocks, n), known.pivots + pivots

    rows = distinct_rows(design)
    peeled, levels = peel(rows, design.live)
    core_rows = np.delete(rows, peeled, 0) - design.offsets[:len(design.codes)]
    free, vectors, pivots = design.live.copy(), side_by_side([], n), []
    free[levels] = False
    if len(core_rows):
        core = Design(list(core_rows.T.copy()), np.diff(design.offsets).tolist(), design.live, None)
        blocks, pivots, _ = find_islands(core, n)
        islands = NullSpace(side_by_side(blocks, n), pivots)
        vectors, pivots = factors_null_space(core, Complement(Groups(core), 0, "graphs"), islands,
                                             False)
        free &= ~core.live
    free = np.flatnonzero(free)
    units = scipy.sparse.eye_array(n, format="csc")[:, free]
    return extend(side_by_side([vectors, units], n), rows[peeled], levels), pivots + free.tolist()


def probe(design, complement, known, index most):
    """The factors' null vectors beyond the `known`, in reduced echelon form, and their pivots.

    For a random z, z minus a solution w of S w = S z is a random null vector of S. The vectors are
    None if there are over `most`.
    """
    cdef index levels = design.levels, first = complement.groups.count, n = known.sparse.shape[0]
    random, found, pivots = np.random.default_rng(0), np.empty((0, n)), []

    def reduce(ndarray v):
        return combine(known.clear_pivots(v)[:, pivots], found, v)

    while True:
        z = random.standard_normal((QUAD, levels - first)) * design.live[first:]
        zeros = np.zeros((QUAD, n))
        probes = complement.solve(zeros, zeros.copy(), CLOSE, np.ones(QUAD), z)
        for _ in range(QUAD):
            left = np.abs(reduce(probes)[:, first:levels])
            if not left.max(initial=0) > LEAST_SHARE:
                found[np.abs(found) < NOT_A_TERM] = 0
                return found, pivots
            if len(found) == most:
                return None, pivots
            lane, level = np.unravel_index(left.argmax(), left.shape)
            v, misfit = probes[lane:lane + 1].copy(), np.empty((1, design.rows))
            gradient = design.gradient([], v)[0]
            v += complement.correct(gradient, v, CLOSE)
            v = reduce(v)
            v /= v[0, first + level]
            design.gradient([], v, residuals=misfit)
            if not np.abs(misfit).max() < NOT_A_TERM:
                raise Unconverged("some levels are linked so weakly that the rank is in doubt")
            memory.require(3 * (len(found) + QUAD) * n, design.rows, n)
            found = np.vstack([combine(found[:, [first + level]], v, found), v])
            pivots.append(int(first + level))
            probes[lane] = 0


cdef ndarray well_conditioned(ndarray vectors, ndarray lengths):
    """Gauss-Jordan elimination, in place, with each pivot the largest term of its vector.

    Otherwise two vectors that share a nearly absorbed column could be almost parallel.
    """
    for k in range(len(vectors)):
        j = np.abs(vectors[k] * lengths).argmax()
        factors = vectors[:, [j]] / vectors[k, j]
        factors[k] = 0
        combine(factors, vectors[[k]], vectors)
        vectors[factors[:, 0] != 0, j] = 0
    return vectors


def lift(design, list numbers, inverse, known, ndarray slopes, list noise_columns):
    """Null vectors of X, from those of the demeaned columns: [-C v; v], polished by exact passes.

    Terms that are only noise become exact zeros.
    """
    cdef index levels = design.levels
    slopes = well_conditioned(slopes.copy(), np.where(inverse.lengths > 0, inverse.lengths, 1))
    v = np.zeros((len(slopes), levels + len(numbers)))
    v[:, levels + inverse.active] = slopes
    combine(slopes, inverse.effects, v[:, :levels])
    typical = np.ones(v.shape[1])  # the size of each column's entries
    typical[levels + inverse.active] = inverse.lengths / np.sqrt(design.mass)
    sizes = (np.abs(v) * typical)[:, levels:].sum(1)
    for _ in range(2):
        gradient, _, squares = design.gradient(numbers, known.clear_pivots(v))
        v += inverse.correct(gradient, v)
    terms = np.abs(known.clear_pivots(v)) * typical
    noise = np.maximum(MISFITS * np.sqrt(squares / design.mass), CANCELLED * sizes)
    # However poor the fit, the largest numeric term stays.
    v[terms < np.minimum(noise, terms[:, levels:].max(1, initial=0))[:, None]] = 0
    for j in noise_columns:  # such a column counts as zero, so no other stands in for it
        k = np.abs(slopes[:, inverse.active == j]).argmax()
        v[k], v[:, levels + j] = 0, 0
        v[k, levels + j] = 1
    return v
