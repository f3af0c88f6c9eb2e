"""The elimination of a wide factor, from arrays of codes to weights, and the search for factors.

A vector here has an entry for each level, widest factor first, and then one for each numeric
column. Sets of vectors have the shape (k, n). The Python layer maps them to the user's columns.
"""

from numpy cimport ndarray

from pinvkit._core.base.matrix cimport norm
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport index
from pinvkit._core.entry.arrays cimport read_source
from pinvkit._core.levels.one_hot cimport pack_dense
from pinvkit._core.levels.views cimport LOOKUP_WORK, as_columns

from contextlib import suppress
from itertools import pairwise

import numpy as np
import scipy.sparse

from pinvkit._core.levels import one_hot
from pinvkit._core.levels.block_inverse import LONGEST, SHORTEST, Inverse, measure
from pinvkit._core.levels.complement import Complement, Unconverged
from pinvkit._core.levels.design import Design
from pinvkit._core.levels.fit import fit
from pinvkit._core.levels.groups import Groups
from pinvkit._core.levels.islands import find_islands
from pinvkit._core.levels.null_basis import NullSpace, factors_null_space, lift, side_by_side
from pinvkit._core.levels.variances import MOST_FACTORED, Covariance

# Below this ratio of weights, a diagonal preconditioner can overlook a weak link between levels.
cdef double UNLIKE_WEIGHTS = 2.0**-26
# A ridge this small, times the norm of the inverse, is left to refinement.
cdef double SLIGHT_RIDGE = 1e-5
# Ten power steps from a random vector come within a factor of about two of a norm.
cdef int POWER_STEPS = 10


def job_for(rows, width):
    """The context of a call that passes over so many rows, with so many entries each."""
    return Job(<double>LOOKUP_WORK * rows * width)


def packed(ndarray x, index width):
    cdef Source source
    read_source(x, &source)
    with Job(<double>source.rows * source.cols):
        return pack_dense(&source, width)


def survey(x, ndarray numeric, index step):
    with job_for(len(x.values) // step, 1):
        return one_hot.survey(x, numeric, step)


def read_codes(x, numeric, list factors):
    with job_for(len(x.values), 1):
        return one_hot.read_codes(x, numeric, factors)


def largest_eigenvalue(times, index n):
    vector = np.random.default_rng(0).standard_normal((1, n))
    for _ in range(POWER_STEPS):
        vector = times(vector / (norm(as_columns(vector)) or 1))
    return norm(as_columns(vector))


class Elimination:
    """`numbers` are the numeric columns. If there is an intercept, None stands for it, first.

    `analyse(columns, x, y, weights, lengths)` is the dense code, for the numeric `columns` so
    numbered. `starts` lets `solve` skip a pass for the `targets` given here.
    """

    def __init__(self, list codes, list sizes, has_column, list numbers, weights, bint free_first,
                 epsilons, analyse, list targets):
        self.numbers, self.epsilons, self.analyse = numbers, epsilons, analyse
        self.rows, self.width = len(codes[0]), len(codes) + len(numbers)
        with job_for(self.rows, self.width), np.errstate(all="ignore"):
            self.design = design = Design(codes, sizes, has_column, weights)
            self.size = design.levels + len(numbers)
            self.free = design.levels if free_first else None
            groups = Groups(design)
            blocks, pivots, self.islands = find_islands(design, self.size)
            # The factors that have a column for every row. The narrowest absorbs the intercept.
            self.covering = [
                f for f, (first, last) in enumerate(pairwise(design.offsets))
                if not design.dropped[first:last].any()
            ]
            self.absorbed = bool(self.covering and numbers) and numbers[0] is None
            unlike = weights is not None and (
                weights.min(initial=np.inf, where=weights > 0) < UNLIKE_WEIGHTS * weights.max()
            )
            methods = ["graphs"] if unlike else [None, "graphs"]
            if groups.others <= MOST_FACTORED:
                methods.append("dense")
            last = methods.pop()
            for method in methods:  # each is slower than the one before, and surer in other cases
                with suppress(Unconverged):
                    self.reveal(Complement(groups, 0, method), blocks, pivots, targets)
                    return
            self.reveal(Complement(groups, 0, last), blocks, pivots, targets)

    def intercept_vector(self, index f):
        """The intercept less the levels of factor f, as a sparse column."""
        first, last = self.design.offsets[f], self.design.offsets[f + 1]
        levels = first + np.flatnonzero(self.design.live[first:last])
        entries = np.append(levels, self.design.levels).astype(np.intc)
        values = np.append(np.full(len(levels), -1.0), 1)
        starts = np.array([0, len(entries)], np.intc)
        return scipy.sparse.csc_array((values, entries, starts), (self.size, 1))

    def reveal(self, complement, list blocks, list pivots, list targets):
        """Find the inverse, and with it the null vectors that counting does not show."""
        design, absorbed = self.design, self.absorbed
        active = np.arange(int(absorbed), len(self.numbers))
        vectors, counted = side_by_side(blocks, self.size), len(pivots)
        if complement.nullity is not None:
            in_doubt = complement.nullity != counted
        else:  # two factors have islands alone; but some solve must try the preconditioner
            in_doubt = len(design.codes) > 2 or not (len(active) or targets)
        if in_doubt:
            vectors, pivots = factors_null_space(design, complement, NullSpace(vectors, pivots))
        nullity, self.probed = len(pivots), len(pivots) - counted
        if complement.nullity is not None and complement.nullity != nullity:
            raise Unconverged("some levels are linked too weakly, for their weights, to solve for")
        if absorbed:
            blocks = [vectors] if pivots else []
            vectors = side_by_side([self.intercept_vector(max(self.covering)), *blocks], self.size)
            pivots = [design.levels, *pivots]
        known = NullSpace(vectors, pivots, self.free)
        self.inverse = inverse = self.invert(complement, active, np.zeros(len(active)), targets)
        # A fitted model keeps the inverse, but needs neither of these, and one may hold the rows.
        self.starts, analysis = inverse.starts, inverse.analysis
        del inverse.starts, inverse.analysis

        self.null, self.noise = known, []
        if inverse.demeaned and analysis.rank < len(active):
            # The dense code takes an absorbed column for noise too, but that one is not tiny.
            tiny = inverse.lengths < np.sqrt(design.mass * self.epsilons[active])
            self.noise = [active[j] for j in analysis.noise_columns if tiny[j]]
            slopes = analysis.null_vectors.toarray().T
            dense = lift(design, self.numbers, inverse, known, slopes, self.noise)
            self.null = NullSpace(known.sparse, known.pivots, self.free, dense)
        complement.on_trial, complement.nullity = False, nullity
        live = np.count_nonzero(design.live) + len(self.numbers)
        self.rank = int(live) - len(pivots) - len(self.null.dense)
        self.covariance = Covariance(inverse, self.null)

    def invert(self, complement, active, penalty, list targets):
        return Inverse(self.design, complement, self.numbers, active, penalty, targets,
                       lambda *arguments: self.analyse(active, *arguments))

    def solve(self, list targets, double ridge, bint given):
        """The weights and the sums of squared residuals. `given` targets are those of __init__."""
        penalty = None
        if ridge:
            penalty = np.full(self.size, ridge)
            if self.free is not None:
                penalty[self.free] = 0
        job = job_for(self.rows, self.width)
        with job, np.errstate(all="ignore"):
            if not ridge:
                return self.refine(job, self.inverse, targets, None, given)
            if ridge * self.inverse.rough_norm() < SLIGHT_RIDGE:
                with suppress(Unconverged):
                    return self.refine(job, self.inverse, targets, penalty, given)
            plain = self.inverse.complement
            complement = Complement(plain.groups, ridge, plain.method)
            complement.on_trial = False
            active = np.setdiff1d(np.arange(len(self.numbers)), self.noise).astype(int)
            inverse = self.invert(complement, active, penalty[self.design.levels + active], [])
            return self.refine(job, inverse, targets, penalty, False)

    def refine(self, job, inverse, list targets, penalty, bint given):
        design = self.design
        if given:
            start, lengths = self.starts.copy(), inverse.target_lengths
        else:
            zeros = np.zeros((len(targets), self.size))
            gradient, _, squares = design.gradient(self.numbers, zeros, targets)
            lengths = measure(design, targets, squares)
        units = np.array([1 if SHORTEST < size < LONGEST else unit_scale(size) for size in lengths])
        if (units != 1).any():
            scaled = [target * unit for target, unit in zip(targets, units, strict=True)]
            w, squares = self.refine(job, inverse, scaled, penalty, False)
            return w / units[:, None], squares / units / units
        if not given:
            start = inverse.apply(gradient)
        rounding = np.zeros(len(self.numbers))
        rounding[inverse.active] = inverse.lengths * self.epsilons[inverse.active]
        return fit(job, design, self.numbers, inverse, self.null, targets, start, lengths, penalty,
                   rounding)

    def condition(self, bint scaled):
        """An estimate, by the power method on X'W X and on its pseudo-inverse.

        With `scaled`, it is that of the columns at unit length, X diag(1 / lengths).
        """
        design, live = self.design, np.r_[self.design.live, np.ones(len(self.numbers))]
        lengths = np.ones(self.size)
        if scaled:
            lengths = np.r_[np.sqrt(design.totals), [design.length(x) for x in self.numbers]]
            lengths[lengths == 0] = 1
        # In those variables a null vector is times `lengths`, and so is M on each side.
        sparse = self.null.sparse.copy()
        sparse.data *= lengths[sparse.indices]
        null = NullSpace(sparse, self.null.pivots, None, self.null.dense * lengths)

        def gram(x):
            return design.gradient(self.numbers, x * live / lengths)[0] * live / lengths

        def inverse(x):
            return null.project(self.inverse.apply(null.project(x) * lengths) * lengths)

        with job_for(self.rows, self.width), np.errstate(all="ignore"):
            norms = [largest_eigenvalue(times, self.size) for times in (gram, inverse)]
        return float(np.sqrt(norms).prod()) if self.rank else np.nan

    def leverage(self):
        """The diagonal of the hat matrix: w_i x_i' M x_i for any generalised inverse M."""
        design = self.design
        zeros = [np.zeros(self.rows, np.intc)] * len(self.numbers)
        levels = np.column_stack(design.codes + zeros)
        levels += np.r_[design.offsets[:len(design.codes)], design.levels:self.size]
        values = np.ones(levels.shape)
        for j, column in enumerate(self.numbers, len(design.codes)):
            values[:, j] = 1 if column is None else column
        starts = np.arange(self.rows + 1) * self.width
        rows = scipy.sparse.csr_array((values.ravel(), levels.ravel(), starts),
                                      (self.rows, self.size))
        with job_for(self.rows, self.width):
            forms = self.covariance.forms(rows)
        return forms if design.weights is None else forms * design.weights
