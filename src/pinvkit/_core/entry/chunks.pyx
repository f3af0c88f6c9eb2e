"""The workers' side of REMOTE rows: answer a question on one chunk, and merge the answers.

A question is what rows/remote.pyx makes. An answer is a float64 array of O(n^2) numbers.
"""

cimport numpy as cnp
from numpy cimport ndarray

from pinvkit._core.base.arena cimport Arena, doubles, zero_pair
from pinvkit._core.base.blocks cimport add_totals
from pinvkit._core.base.matrix cimport copy
from pinvkit._core.base.source cimport Source, load_weighted
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport Mat, by_rows, index, nothing, rows_of
from pinvkit._core.entry.arrays cimport add_targets, read_source, to_array, view_of, work_of
from pinvkit._core.factor.tsqr cimport HOUSEHOLDER, Tree, reduce
from pinvkit._core.rows.moments cimport sum_moments
from pinvkit._core.rows.remote cimport MAXIMA, MOMENTS, PROFILE, RESIDUALS, TRIANGLE, Question
from pinvkit._core.rows.residuals cimport gradient_pass
from pinvkit._core.rows.sizes cimport maxima_pass, profile_pass
from pinvkit._core.simd.table cimport Pair, Precision

from math import isqrt

import numpy as np

cnp.import_array()


cdef ndarray triangle(Source* source):
    """An n x n matrix with the Gram matrix of the weighted rows: R, or the few rows themselves."""
    cdef ndarray result = np.zeros((source.cols, source.cols))
    cdef Mat out = view_of(result), r
    cdef Tree tree
    cdef Job job = Job(work_of(source))
    source.targets = nothing()
    with job, nogil:
        if source.rows < source.cols:
            load_weighted(source, 0, rows_of(out, 0, source.rows))
        else:
            reduce(&job.arena, &tree, source, HOUSEHOLDER, nothing(), &r)
            copy(r, out)
    return result


cdef int answer(Arena* arena, Source* source, Question question, Pair v, Precision precision,
                Pair* out) except -1 nogil:
    cdef Pair gradient
    out.lo = nothing()
    if question == MAXIMA:
        return maxima_pass(arena, source, &out.hi)
    if question == PROFILE:
        return profile_pass(arena, source, &out.hi)
    if question != RESIDUALS:
        return sum_moments(arena, source, question == MOMENTS, out)
    cdef index n = source.cols
    cdef double* squares = doubles(arena, v.hi.cols)
    gradient_pass(arena, source, v, precision, &gradient, squares)
    zero_pair(arena, out, n + 1, v.hi.cols)
    copy(gradient.hi, rows_of(out.hi, 0, n))
    copy(gradient.lo, rows_of(out.lo, 0, n))
    copy(by_rows(squares, 1, v.hi.cols), rows_of(out.hi, n, 1))
    return 0


cdef inline double* numbers_in(bytes data):
    return NULL if data is None else <double*><char*>data


def answer_chunk(request, x, ndarray y, ndarray weights):
    """The two rows of the answer are its high and low parts."""
    cdef Question question
    cdef Precision precision
    cdef Source source
    cdef Pair v, totals
    question, with_targets, scales, parts, precision = request
    read_source(x, &source)
    add_targets(&source, y if with_targets else None, weights)
    source.scale, source.target_scale = numbers_in(scales[0]), numbers_in(scales[1])
    if question == TRIANGLE:
        return np.stack([triangle(&source).ravel(), np.zeros(source.cols**2)])
    cdef index n = source.cols, count = len(parts[0]) // (n * sizeof(double)) if parts else 0
    v = Pair(nothing(), nothing())
    if parts:
        v = Pair(by_rows(numbers_in(parts[0]), n, count), by_rows(numbers_in(parts[1]), n, count))
    cdef Job job = Job(work_of(&source))
    with job:
        with nogil:
            answer(&job.arena, &source, question, v, precision, &totals)
        hi = to_array(totals.hi).ravel()
        return np.stack([hi, to_array(totals.lo).ravel() if totals.lo.p else np.zeros_like(hi)])


def merge_answers(request, answers):
    """Merge in the order given, just as the threads do."""
    cdef Source source
    cdef ndarray total, more
    if request[0] == MAXIMA:
        return np.maximum.reduce(answers)
    if request[0] == TRIANGLE:
        total = np.vstack([part[0].reshape(isqrt(part.shape[1]), -1) for part in answers])
        read_source(total, &source)
        return np.stack([triangle(&source).ravel(), answers[0][1]])
    total = np.zeros_like(answers[0], order="C")
    cdef index size = total.shape[1]
    cdef double* hi = <double*>total.data
    for more in answers:
        more = np.ascontiguousarray(more)
        add_totals(size, hi, hi + size, <double*>more.data, <double*>more.data + size)
    return total
