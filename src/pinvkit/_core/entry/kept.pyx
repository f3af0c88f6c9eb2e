"""A decomposition that outlives its call. Each use takes its scratch memory from its own job."""

cimport numpy as cnp
from libc.math cimport ldexp
from numpy cimport ndarray

from pinvkit._core.base.arena cimport Arena, doubles, release
from pinvkit._core.base.matrix cimport scale_columns
from pinvkit._core.base.packing cimport choose_packing
from pinvkit._core.base.powers cimport power_of_two
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport Mat, T, by_columns, by_rows, index, nothing
from pinvkit._core.entry.arrays cimport add_targets, new_array, to_array, view_of, work_of
from pinvkit._core.entry.stacks cimport Stack, read_stack, request_member
from pinvkit._core.factor.tsqr cimport AUTO, Method
from pinvkit._core.plan cimport DESCRIBE, INVERT, SOLVE, Decomposition, decompose, reduced_core
from pinvkit._core.rank.tableau cimport Tableau
from pinvkit._core.reduce.reduction cimport DEFINITE, FOLDED, GRAM, ITSELF
from pinvkit._core.rows.sizes cimport row_lengths
from pinvkit._core.use.covariance cimport covariance_root, leverage
from pinvkit._core.use.equations cimport data_tableau
from pinvkit._core.use.evidence cimport weigh_evidence
from pinvkit._core.use.solve cimport Answer, answer_in, solve
from pinvkit._core.use.spaces cimport complex_null_space, null_space
from pinvkit._core.use.symmetries cimport structured_inverse

import numpy as np

cnp.import_array()


cdef int settle(Arena* arena, Source* rows) except -1 nogil:
    """Pack now all rows that ever will be, so that later passes only read."""
    choose_packing(arena, rows)
    if rows.cache:
        row_lengths(arena, rows)
    return 0


cdef ndarray vector(const double* values, index count):
    return to_array(by_rows(<double*>values, 1, count))[0]


cdef class Kept:
    """The arguments are as in solvers.pyx, for one matrix, and must not change while this lives.

    With targets y, it is the decomposition that their fit has used, and holds their `solution`.
    Only with `describe` is a wide matrix held column by column, as null spaces and roots need.
    """

    cdef Arena arena
    cdef Stack stack
    cdef Decomposition* d
    cdef object arguments
    cdef readonly object solution, squares

    def __cinit__(self, x, transposed, ndarray y, ndarray weights, Method method, ndarray cutoffs,
                  precision, *, bint describe, bint lasting=False, double ridge=0,
                  bint free_first=False, ndarray inherited=None, index rows=0, index rank=-1):
        self.arguments = x, transposed, y, weights, cutoffs, precision, inherited
        read_stack(x, transposed, method, cutoffs, precision, &self.stack)
        add_targets(&self.stack.first, y, weights)
        self.stack.rule.free_first, self.stack.rule.rank = free_first, rank
        self.stack.rule.rows = rows or self.stack.rule.rows
        if inherited is not None:
            self.stack.rule.inherited = <double*>inherited.data
        self.arena.taken = lasting  # then it leaves alone the block that calls take turns with
        cdef Mat targets = self.stack.first.targets
        cdef Answer answer
        self.solution, self.squares = new_answer(self.stack.first.cols, targets.cols, 0, &answer)
        with Job(work_of(&self.stack.first)), nogil:
            self.d = request_member(&self.arena, &self.stack, 0, DESCRIBE if describe else SOLVE)
            decompose(&self.arena, self.d, nothing())
            if targets.cols:
                solve(&self.arena, self.d, targets, ridge, &answer)
                self.d = weigh_evidence(&self.arena, self.d, targets, ridge, &answer)
            if lasting:
                settle(&self.arena, self.d.rows)
            if lasting and self.d.small:
                settle(&self.arena, &self.d.fold.bulk)
                settle(&self.arena, self.d.small.rows)

    def __dealloc__(self):
        release(&self.arena)

    @property
    def rank(self):
        return self.d.rank.rank

    @property
    def route(self):
        return self.d.route

    @property
    def has_gap(self):
        return self.d.rank.gap

    @property
    def is_folded(self):
        return self.d.reduction.form == FOLDED

    def zero_columns(self, bint noise_only):
        """Those that count as zero, or only those of them that are not."""
        cdef const double* share = self.d.columns.share
        cdef const double* length = self.d.columns.length
        return [j for j in range(self.d.columns.count) if share[j] == 0
                and (length[j] != 0 or not noise_only)]

    def solve(self, ndarray y, double ridge, bint single):
        cdef Answer answer
        cdef Source* rows = self.d.rows
        cdef Mat targets = by_rows(<double*>y.data, rows.rows, y.shape[1])
        x, _ = new_answer(rows.cols, targets.cols, single, &answer)
        answer.squares = NULL
        cdef Job job = Job(<double>rows.rows * rows.cols * (8 + targets.cols))
        with job, nogil:
            solve(&job.arena, self.d, targets, ridge, &answer)
            weigh_evidence(&job.arena, self.d, targets, ridge, &answer)
        return x

    def pinv(self, bint is_complex):
        """P' or P. No QR keeps its Q, which is as large as the matrix, so that is made again."""
        cdef index m = self.d.rows.rows, n = self.d.rows.cols
        cdef ndarray result = new_array(max(m, n), min(m, n))
        cdef Mat out = by_rows(<double*>result.data, max(m, n), min(m, n))
        cdef Decomposition* d = self.d
        cdef Job job = Job(work_of(d.rows))
        with job, nogil:
            if not (d.reduction.form in (GRAM, DEFINITE)
                    or (d.reduction.form == ITSELF and d.method == AUTO)):
                d = request_member(&job.arena, &self.stack, 0, INVERT)
                decompose(&job.arena, d, out)
            structured_inverse(&job.arena, d, is_complex, out, NULL)
        return result

    def leverage(self):
        cdef ndarray result = np.empty(self.d.rows.rows)
        cdef Job job = Job(work_of(self.d.rows))
        with job, nogil:
            leverage(&job.arena, self.d, <double*>result.data)
        return result

    def null_space(self, bint is_complex):
        cdef index n = self.d.rows.cols >> is_complex
        cdef index nullity = n - ((self.d.rank.rank + is_complex) >> is_complex)
        if nullity in (0, n):
            return np.eye(n, nullity)
        cdef ndarray result = np.empty((n, nullity), complex if is_complex else float, "F")
        cdef Mat out = by_columns(<double*>result.data, n << is_complex, nullity)
        cdef Job job = Job(<double>out.rows * out.cols * (8 + self.d.rank.rank))
        with job, nogil:
            if is_complex:
                complex_null_space(&job.arena, self.d, out)
            else:
                null_space(&job.arena, self.d, out)
        return result

    def root(self):
        """W, such that W W' is the pseudo-inverse of the weighted X'X."""
        cdef Mat w
        cdef Job job = Job(work_of(self.d.rows))
        with job:
            with nogil:
                covariance_root(&job.arena, self.d, True, &w)
            return to_array(w)

    def cores(self):
        """The core with unit columns; their lengths; and, to a common scale, it and its inverse."""
        cdef Decomposition* d = self.d.small if self.d.small else self.d
        cdef index n = d.columns.count, j
        cdef Mat core, w
        cdef ndarray unit = new_array(d.rank.rank, n), given = new_array(d.rank.rank, n)
        cdef Job job = Job(<double>n * d.rank.rank * d.rank.rank)
        with job:
            factor = doubles(&job.arena, 3 * n)
            for j in range(n):
                factor[j] = 1 / d.columns.length[j] if d.columns.share[j] else 0
                factor[n + j] = factor[j] and power_of_two(
                    d.columns.longest - d.columns.exponent[j]
                )
                factor[2 * n + j] = ldexp(d.columns.length[j], -d.columns.exponent[j])
            with nogil:
                reduced_core(&job.arena, d, &core)
                covariance_root(&job.arena, d, False, &w)
            scale_columns(core, factor, view_of(unit))
            scale_columns(core, factor + n, view_of(given))
            return unit, vector(factor + 2 * n, n), given, to_array(T(w)), d.columns.longest

    def tableau(self):
        """The order, K and its low part, their doubt, and the exponents; see rank/tableau.pxd."""
        cdef Decomposition* d = self.d.unweighted if self.d.unweighted else self.d
        cdef index n = d.columns.count, r = d.rank.rank, j
        cdef Tableau t
        if r == n:
            t.order, t.k.hi = d.rank.basis.order, by_rows(NULL, n, 0)
            t.k.lo, t.noise, t.sensitivity = t.k.hi, NULL, d.columns.length
        cdef Job job = Job(<double>r * r * (n - r))
        with job:
            if r < n:
                with nogil:
                    data_tableau(&job.arena, d, &t)
            return (np.array([t.order[j] for j in range(n)], np.intp), to_array(t.k.hi),
                    to_array(t.k.lo), vector(t.sensitivity, r), vector(t.noise, n - r),
                    np.array([d.columns.exponent[j] for j in range(n)], np.intc))


cdef tuple new_answer(index rows, index count, bint single, Answer* out):
    cdef ndarray x = new_array(rows, count), squares = np.zeros(count)
    out[0] = answer_in(<double*>x.data, rows, count, <double*>squares.data, single)
    return x, squares
