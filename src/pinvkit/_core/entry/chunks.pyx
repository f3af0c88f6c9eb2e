"""The workers' side of REMOTE rows: answer a question on one chunk, and merge the answers.

A question is what passes.ask_remote makes. An answer is a float64 array of O(n^2) numbers.
"""

cimport numpy as cnp
from numpy cimport ndarray

from pinvkit._core.base.blocks cimport Pass, add_totals
from pinvkit._core.base.matrix cimport copy
from pinvkit._core.base.source cimport Source, load_weighted
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport Mat, by_rows, index, nothing, rows_of
from pinvkit._core.drivers.passes cimport MAXIMA, RESIDUALS, TRIANGLE, Question, Residuals, answer
from pinvkit._core.entry.arrays cimport add_targets, read_source, to_array, view_of, work_of
from pinvkit._core.factor.tsqr cimport HOUSEHOLDER, Tree, reduce
from pinvkit._core.simd.table cimport Pair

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


def answer_chunk(request, x, ndarray y, ndarray weights):
    cdef Question question = request[0]
    cdef bytes scale = request[1], v
    cdef Source source
    cdef Residuals state
    cdef Pass task
    cdef Mat both
    read_source(x, &source)
    add_targets(&source, y, weights)
    cdef index n = source.cols
    if scale is not None:
        source.scale = <double*><char*>scale
    if question == TRIANGLE:
        return triangle(&source)
    if question == RESIDUALS:
        v, state.count, state.precision, state.with_targets = request[2]
        both = by_rows(<double*><char*>v, 2 * n, len(v) // (2 * n * sizeof(double)))
        state.v, state.keep = Pair(rows_of(both, 0, n), rows_of(both, n, n)), nothing()
    cdef Job job = Job(work_of(&source))
    with job:
        with nogil:
            answer(&job.arena, &source, question, &state, &task)
        return np.vstack([to_array(by_rows(task.hi, 1, task.size)),
                          to_array(by_rows(task.lo, 1, task.size))])


def merge_answers(request, answers):
    """Merge in the order given, just as the threads do."""
    cdef Source source
    cdef ndarray total, more
    if request[0] == MAXIMA:
        return np.maximum.reduce(answers)
    if request[0] == TRIANGLE:
        total = np.vstack(answers)
        read_source(total, &source)
        return triangle(&source)
    total = np.zeros_like(answers[0], order="C")
    cdef index size = total.shape[1]
    cdef double* hi = <double*>total.data
    for more in answers:
        more = np.ascontiguousarray(more)
        add_totals(size, hi, hi + size, <double*>more.data, <double*>more.data + size)
    return total
