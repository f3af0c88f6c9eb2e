"""Solve (Z'W Z + ridge I) x = b for the factors Z = [D F], of which D is the widest.

D'W D is diagonal, so block elimination leaves the Schur complement

    S = F'W F + ridge I - F'W D inv(D'W D + ridge I) D'W F.

A small S is formed, and factored by Cholesky with pivoting. A large one is only applied, in
preconditioned conjugate gradients (Golub and Van Loan, section 11.5), four vectors at a time.
S is singular where the factors depend on each other; any one of the solutions is returned.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite
from libc.string cimport memset
from numpy cimport ndarray

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport largest_entry
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.threads cimport interrupted, parallel_for, stop_if_interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport Mat, T, by_columns, by_rows, cols_of, index, nothing
from pinvkit._core.factor.cholesky cimport pivoted_cholesky
from pinvkit._core.factor.triangular cimport invert_upper
from pinvkit._core.levels.views cimport (
    QUAD, as_columns, combine, inner, integers, lined, parts_for, reals,
)
from pinvkit._core.levels.graph cimport MOST_BORDER, Factored, precondition, view_factored
from pinvkit._core.levels.groups cimport (
    Grouped, Star, first_group, gather_star, new_star, sweep, sweep_parts, view_groups,
)

import numpy as np

from pinvkit._core.levels.graph import Preconditioner

cdef enum:
    TRIAL_STEPS = 60  # well-linked levels need far fewer; after so many, factoring the graphs pays
    MOST_STEPS = 10000
    MOST_IDLE = 250  # steps in which the error fails to halve: a pace that would miss the cap

# Rounding leaves b slightly outside the range of a singular S, and iterating on that diverges. So
# an error that starts to grow once it is this small, relative to the solution, ends the iteration.
cdef double STAGNANT = 1e-9
# Forming S rounds once for each row, and factoring it adds about so many roundings more.
cdef double FACTORING_ROUNDINGS = 2.0**14

# Tolerances for Complement.solve: near what rounding allows; what a correction needs; and what it
# needs where nearly dependent columns, or a decision on the rank, magnify its error.
TIGHT, LOOSE, CLOSE = 1e-14, 1e-4, 1e-10
cdef double NEGLIGIBLE = 1e-18  # an error in a correction, relative to what it corrects

cdef struct Forming:
    Grouped rows
    index parts
    double* tables
    Star* stars


class Unconverged(np.linalg.LinAlgError):
    """An iteration on the levels missed its accuracy."""


cdef void form_part(void* context, index part, int seat) noexcept nogil:
    """Sum the groups' terms of S. A pair of levels goes to either triangle, but only to one."""
    cdef Forming* job = <Forming*>context
    cdef Grouped rows = job.rows
    cdef Star star = job.stars[part]
    cdef index n = rows.others, count, g, i, j, f
    cdef double* s = job.tables + part * n * n
    cdef double* column
    cdef double* totals
    cdef int* levels
    cdef double weight, share, inverse
    for g in range(first_group(&rows, part, job.parts), first_group(&rows, part + 1, job.parts)):
        if g % tuning.block_rows == 0 and interrupted():
            return
        for i in range(rows.start[g], rows.start[g + 1] if rows.width > 1 else 0):  # F'W F
            levels, weight = rows.levels + i * rows.width, rows.weights[i] if rows.weights else 1
            for f in range(1, rows.width):
                for j in range(f):
                    s[levels[f] * n + levels[j]] += weight
        gather_star(&rows, g, 0, rows.width, &star)
        levels, totals, count, inverse = star.levels, star.weight, star.count, rows.inverse[g]
        for i in range(count):
            column, weight = s + levels[i] * n, totals[levels[i]]
            share = weight * inverse
            column[levels[i]] += weight - share * weight
            for j in range(i):
                column[levels[j]] -= share * totals[levels[j]]


cdef ndarray form(groups, inverse, double ridge):
    cdef Forming job
    view_groups(groups, inverse, &job.rows)
    cdef index n = job.rows.others, part
    job.parts = parts_for(groups.rows, job.rows.width, n * n)
    cdef ndarray stars = np.empty(job.parts * sizeof(Star), np.uint8)
    tables = np.zeros((job.parts, n, n))
    job.tables, job.stars = reals(tables), <Star*>stars.data
    _alive = [new_star(job.stars + part, n) for part in range(job.parts)]
    with nogil:
        parallel_for(job.parts, job.parts, form_part, &job)
        stop_if_interrupted()
    half = tables.sum(0)
    s = half + half.T
    np.fill_diagonal(s, half.diagonal() + ridge)
    return s


def scaled_cholesky(ndarray a, scale, double floor):
    """L' and the order of pivots for diag(scale) A diag(scale), down to pivots of `floor`.

    A is symmetric, and is overwritten.
    """
    cdef index n = len(a), rank, j
    a *= scale
    a *= scale[:, None]
    cdef ndarray swaps = np.empty(n, np.intp), left = np.empty(n)
    cdef Mat view = as_columns(a)
    with nogil:
        rank = pivoted_cholesky(view, floor, n, <index*>swaps.data, <double*>left.data)
        stop_if_interrupted()
    order = list(range(n))
    for j, other in enumerate(swaps[:rank].tolist()):
        order[j], order[other] = order[other], order[j]
    return a[:rank], order


cdef ndarray inverse_root(ndarray s, diagonal, index rows):
    """K, with a row for each level, such that K K' is a generalised inverse of S.

    `diagonal` is one over the weight of each level, against which its rounding is judged.
    """
    cdef index n = len(s)
    scale = np.sqrt(diagonal)
    factor, order = scaled_cholesky(s, scale, (rows + FACTORING_ROUNDINGS) * DBL_EPSILON)
    rank = len(factor)
    triangle = np.empty((rank, rank))
    cdef Mat l11 = as_columns(factor[:, :rank]), w = as_columns(triangle)
    with nogil:
        invert_upper(T(l11), w)
        stop_if_interrupted()
    root = np.zeros((n, rank))
    root[order[:rank]] = triangle.T
    root *= scale[:, None]
    return root


cdef void lane_products(index n, const double* a, const double* b, double* out) noexcept nogil:
    cdef index i, lane
    cdef double total[QUAD]
    memset(total, 0, sizeof(total))
    for i in range(n):
        for lane in range(QUAD):
            total[lane] += a[QUAD * i + lane] * b[QUAD * i + lane]
    for lane in range(QUAD):
        out[lane] = total[lane]


cdef void lane_maxima(index n, const double* a, double* out) noexcept nogil:
    cdef index i, lane
    cdef double most[QUAD]
    memset(most, 0, sizeof(most))
    for i in range(n):
        for lane in range(QUAD):
            most[lane] = max(most[lane], fabs(a[QUAD * i + lane]))
    for lane in range(QUAD):
        out[lane] = most[lane]


cdef void lane_update(index n, const double* factor, const double* a, const double* b,
                      double* out) noexcept nogil:
    """out = factor * a + b, with a factor for each lane."""
    cdef index i, lane
    cdef double own[QUAD]
    cdef double new[QUAD]
    for lane in range(QUAD):
        own[lane] = factor[lane]
    for i in range(n):
        for lane in range(QUAD):
            new[lane] = own[lane] * a[QUAD * i + lane] + b[QUAD * i + lane]
        for lane in range(QUAD):
            out[QUAD * i + lane] = new[lane]


cdef int conjugate_gradients(Grouped* rows, Factored* m, double ridge, double tolerance,
                             index most, double* x, double* r, double* work) except -1 nogil:
    """From x = 0, with r = b. Return whether each lane's error fell below `tolerance`.

    The error is judged by the largest entry of z = inv(M) r, so that light levels count in full.
    """
    cdef index n = rows.others, step, lane, halved = 0
    cdef double* p = work
    cdef double* z = work + QUAD * n  # and S p in its turn
    cdef double rho[QUAD]
    cdef double error[QUAD]
    cdef double least[QUAD]
    cdef double product[QUAD]
    cdef double factor[QUAD]
    cdef bint going[QUAD]
    cdef double worst, goal = INFINITY
    memset(x, 0, QUAD * n * sizeof(double))
    memset(p, 0, QUAD * n * sizeof(double))
    for lane in range(QUAD):
        rho[lane], least[lane], going[lane] = INFINITY, INFINITY, True
    for step in range(most):
        stop_if_interrupted()
        precondition(m, r, z)
        lane_maxima(n, z, error)
        lane_products(n, r, z, product)
        if not isfinite(product[0] + product[1] + product[2] + product[3]):
            return False
        worst = 0
        for lane in range(QUAD):
            if error[lane] <= tolerance or 2 * least[lane] < min(error[lane], 2 * STAGNANT):
                going[lane] = False
            worst = max(worst, error[lane] if going[lane] else 0)
            factor[lane] = product[lane] / rho[lane] if going[lane] else 0  # beta
            rho[lane], least[lane] = product[lane], min(least[lane], error[lane])
        if worst == 0:
            return True
        if worst < goal:
            goal, halved = worst / 2, step
        elif step > halved + MOST_IDLE:
            return worst < STAGNANT
        lane_update(n, factor, p, z, p)  # p = z + beta p
        sweep(rows, p, nothing(), nothing(), z)
        if ridge:
            simd.axpy(QUAD * n, ridge, p, z)
        lane_products(n, p, z, product)
        for lane in range(QUAD):
            if going[lane] and not product[lane] > 0:  # p is a null vector, up to rounding
                if not least[lane] < STAGNANT:
                    return False
                going[lane] = False
            factor[lane] = rho[lane] / product[lane] if going[lane] else 0  # alpha
        lane_update(n, factor, p, x, x)  # x += alpha p
        for lane in range(QUAD):
            factor[lane] = -factor[lane]
        lane_update(n, factor, z, r, r)  # r -= alpha S p
    return False


cdef double largest_product(index n, const double* a, const double* b) noexcept nogil:
    cdef double most = 0
    cdef index i
    for i in range(n):
        most = max(most, fabs(a[i] * b[i]))
    return most


class Complement:
    """`method` is "dense", "graphs" to factor every graph, or None to choose.

    A choice that leaves some graphs unfactored is `on_trial`: until that is set to False, it gives
    up after a few steps.
    """

    def __init__(self, groups, double ridge=0, method=None):
        self.groups, self.ridge = groups, ridge
        self.diagonal = np.divide(1, groups.totals + ridge, out=np.zeros(len(groups.live)),
                                  where=groups.live)
        self.inverse = self.diagonal[groups.order] if groups.width else None
        self.root = self.preconditioner = None
        self.method, self.on_trial = method, False
        if not groups.width:
            self.root = np.empty((0, 0))
        elif method == "dense" or (method is None and groups.others <= tuning.dense_levels):
            self.root = inverse_root(form(groups, self.inverse, ridge),
                                     self.diagonal[groups.count:], groups.rows)
        else:
            self.preconditioner = Preconditioner(groups, self.inverse, ridge, method == "graphs")
            self.on_trial = len(self.preconditioner.factored) < groups.width
            if self.on_trial and self.preconditioner.factored:
                self.add_border()
        self.nullity = None  # of S; an iteration does not find it
        if self.root is not None:
            self.nullity = np.count_nonzero(groups.live[groups.count:]) - self.root.shape[1]

    @property
    def is_factored(self):
        """Whether all of S is factored, at least approximately, so that z shows the error."""
        m = self.preconditioner
        return m is None or (len(m.factored) == 1 and (self.groups.width == 1 or len(m.border) > 0))

    def each_quad(self, ndarray vectors, bint invert):
        """S times each vector on the levels of F; or, with `invert`, the preconditioner."""
        cdef Grouped rows
        cdef Factored m
        view_groups(self.groups, self.inverse, &rows)
        view_factored(self.preconditioner, &m)
        cdef index n = rows.others
        room = lined(QUAD * n * (1 + sweep_parts(&rows))).reshape(-1, n, QUAD)
        cdef double* x = reals(room)
        result = np.empty_like(vectors)
        for first in range(0, len(vectors), QUAD):
            lanes = min(len(vectors) - first, <index>QUAD)
            room[0, :, lanes:], room[0, :, :lanes] = 0, vectors[first:first + lanes].T
            with nogil:
                if invert:
                    precondition(&m, x, x + QUAD * n)
                else:
                    sweep(&rows, x, nothing(), nothing(), x + QUAD * n)
                stop_if_interrupted()
            result[first:first + lanes] = room[1, :, :lanes].T
        return result if invert else result + self.ridge * vectors

    def add_border(self):
        """Eliminate a few narrow levels, such as years, after the factored graphs: S = [A B; B' C].

        With V = [-inv(A) B; I], inv(S) = diag(inv(A), 0) + V inv(V'S V) V'. Where A is factored
        exactly, one step of the iteration then solves the system.
        """
        groups, m = self.groups, self.preconditioner
        unfactored = [f not in m.factored for f in range(groups.width)]
        narrow = np.repeat(unfactored, np.diff(groups.offsets[1:])) & groups.live[groups.count:]
        if not 0 < len(levels := np.flatnonzero(narrow)) <= MOST_BORDER:
            return
        m.inverse[levels] = 0
        v = np.zeros((len(levels), groups.others))
        v[np.arange(len(levels)), levels] = 1
        v -= self.each_quad(self.each_quad(v, False), True)
        root = inverse_root(inner(v, self.each_quad(v, False)),
                            self.diagonal[groups.count + levels], groups.rows)
        m.border = combine(root.T, v)

    def solve(self, ndarray b, ndarray out, double tolerance, sizes=None, ndarray start=None):
        """Write a solution for each vector of b to `out`. Both may have more entries than Z.

        An iteration stops at `tolerance` times the largest mean of a level, or times the vector's
        entry in `sizes` if that is more. It sets out from `start`, a vector on the levels of F.
        """
        groups = self.groups
        if not groups.width:
            np.multiply(b[:, :groups.count], self.diagonal, out=out[:, :groups.count])
            return out
        cdef Grouped rows
        cdef Factored m
        view_groups(groups, self.inverse, &rows)
        cdef index n = rows.others, a = rows.groups, first, lanes, lane, i
        cdef index most = TRIAL_STEPS if self.on_trial else MOST_STEPS
        cdef bint direct = self.root is not None, converged = True
        cdef Mat root = as_columns(self.root) if direct else nothing()  # K'
        if not direct:
            view_factored(self.preconditioner, &m)
        room = lined(QUAD * n * (4 + sweep_parts(&rows)))
        cdef double* x = reals(room)
        cdef double* r = x + QUAD * n
        cdef double* work = r + QUAD * n
        cdef double* swept = work + QUAD * n
        cdef double* diagonal = reals(self.diagonal)
        cdef double* least = reals(sizes)
        cdef double ridge = self.ridge
        cdef double scale[QUAD]
        cdef Mat all_b = as_columns(b), all_out = as_columns(out), given, found
        cdef Mat guess = nothing() if start is None else as_columns(start)
        with nogil:
            for first from 0 <= first < all_b.cols by QUAD:
                lanes = min(all_b.cols - first, <index>QUAD)
                given, found = cols_of(all_b, first, lanes), cols_of(all_out, first, lanes)
                # r = b_F - F'W D inv(D'W D) b_D - S start, scaled so that no product overflows
                memset(x, 0, 2 * QUAD * n * sizeof(double))
                for lane in range(lanes if guess.p else 0):
                    for i in range(n):
                        x[QUAD * i + lane] = guess.p[(first + lane) * guess.cs + i]
                sweep(&rows, x if guess.p else NULL, given, nothing(), swept)
                for lane in range(lanes):
                    scale[lane] = 1 if direct else unit_scale(max(
                        largest_product(a + n, given.p + lane * given.cs, diagonal),
                        least[first + lane] if least else 0,
                    ))
                    for i in range(n):
                        r[QUAD * i + lane] = scale[lane] * (
                            given.p[lane * given.cs + a + i] - swept[QUAD * i + lane]
                            - ridge * x[QUAD * i + lane]
                        )
                if not direct:
                    converged = conjugate_gradients(&rows, &m, ridge, tolerance, most, x, r, work)
                    if not converged:
                        break
                elif root.rows:  # x = K K' r
                    gemm(1, root, by_rows(r, n, QUAD), 0, by_columns(work, root.rows, QUAD))
                    gemm(1, T(root), by_columns(work, root.rows, QUAD), 0, by_rows(x, n, QUAD))
                else:
                    memset(x, 0, QUAD * n * sizeof(double))
                for lane in range(lanes):
                    for i in range(n):
                        x[QUAD * i + lane] /= scale[lane]
                        if guess.p:
                            x[QUAD * i + lane] += guess.p[(first + lane) * guess.cs + i]
                        found.p[lane * found.cs + a + i] = x[QUAD * i + lane]
                sweep(&rows, x, given, found, NULL)  # x_D = inv(D'W D) (b_D - D'W F x_F)
            stop_if_interrupted()
        if not converged:
            raise Unconverged(
                f"conjugate gradients on {n:,} levels did not converge; "
                "the levels are linked too weakly, or the weights are too unlike"
            )
        return out

    def correct(self, ndarray gradient, ndarray x, double tolerance):
        """A step for each vector of x, no closer than rounding x would let it matter."""
        sizes = np.array([largest_entry(as_columns(x[k:k + 1, :len(self.diagonal)]))
                          for k in range(len(x))])
        return self.solve(gradient, np.zeros_like(x), tolerance, sizes * (NEGLIGIBLE / tolerance))

    def forms(self, c):
        """diag(C inv(Z'W Z) C') for compressed sparse rows C, if S was factored.

        A row gives c_D' inv(D'W D) c_D + |K' (c_F - F'W D inv(D'W D) c_D)|^2. It is cheapest
        when rows at the same level of D are neighbours.
        """
        groups = self.groups
        cdef Grouped rows
        cdef Star star
        view_groups(groups, self.inverse, &rows)
        cdef index rank = self.root.shape[1], count = c.shape[0], i, j, k, known = -1
        arrays = [
            c.indptr.astype(np.intc), c.indices.astype(np.intc), np.empty((2, rank + 1)),
            np.argsort(groups.order).astype(np.intc) if rank else None, new_star(&star, rows.others)
        ]
        result = np.zeros(count)
        cdef int* start = integers(arrays[0])
        cdef int* level = integers(arrays[1])
        cdef int* group_of = integers(arrays[3])
        cdef double* t = reals(arrays[2][0])
        cdef double* mean = reals(arrays[2][1])  # of the rows of K, over the group `known`
        cdef double* value = reals(c.data)
        cdef double* root = reals(self.root)
        cdef double* diagonal = reals(self.diagonal)
        cdef double* out = reals(result)
        with nogil:
            for i in range(count):
                if i % tuning.block_rows == 0:
                    stop_if_interrupted()
                memset(t, 0, rank * sizeof(double))
                for k in range(start[i], start[i + 1]):
                    if level[k] >= rows.groups:
                        simd.axpy(rank, value[k], root + (level[k] - rows.groups) * rank, t)
                        continue
                    out[i] += value[k] * value[k] * diagonal[level[k]]
                    if rank and level[k] != known:
                        known = level[k]
                        gather_star(&rows, group_of[known], 0, rows.width, &star)
                        memset(mean, 0, rank * sizeof(double))
                        for j in range(star.count):
                            simd.axpy(rank, star.weight[star.levels[j]] * diagonal[known],
                                      root + star.levels[j] * rank, mean)
                    simd.axpy(rank, -value[k], mean, t)
                out[i] += simd.dot(rank, t, t)
        return result
