"""The vector loops for one CPU level. The build compiles this file once for each."""

from cpython.pycapsule cimport PyCapsule_New

from pinvkit._core.simd.groups cimport add_by_level, coded_residual, sweep_groups
from pinvkit._core.simd.packed cimport pack, packed_gram, packed_multiply
from pinvkit._core.simd.panels cimport panel_step
from pinvkit._core.simd.pivots cimport finish_column
from pinvkit._core.simd.products cimport inner_products, outer_products, scalar_products
from pinvkit._core.simd.reflections cimport reflect_and_measure, reflect_columns, reflect_symmetric
from pinvkit._core.simd.residuals cimport (
    add_row_multiple, dense_gradient, dense_residual, fold, packed_residual,
)
from pinvkit._core.simd.rotations cimport (
    apply_chains, make_chains, rotate, rotate_and_dot, rotate_neighbours,
)
from pinvkit._core.simd.secular cimport arrow_vectors, find_roots, fit_weights
from pinvkit._core.simd.table cimport Loops
from pinvkit._core.simd.tiny cimport tiny_cholesky, tiny_pinv, tiny_svd
from pinvkit._core.simd.vec cimport LANES
from pinvkit._core.simd.vectors cimport (
    axpy, dot, scale, transpose, weighted_squares, zeros_and_ones,
)

cdef Loops table = Loops(
    lanes=LANES,
    dot=dot,
    weighted_squares=weighted_squares,
    zeros_and_ones=zeros_and_ones,
    axpy=axpy,
    scale=scale,
    transpose=transpose,
    panel_step=panel_step,
    outer_products=outer_products,
    inner_products=inner_products,
    scalar_products=scalar_products,
    pack=pack,
    packed_gram=packed_gram,
    packed_multiply=packed_multiply,
    add_by_level=add_by_level,
    coded_residual=coded_residual,
    sweep_groups=sweep_groups,
    fold=fold,
    dense_residual=dense_residual,
    dense_gradient=dense_gradient,
    add_row_multiple=add_row_multiple,
    packed_residual=packed_residual,
    finish_column=finish_column,
    reflect_columns=reflect_columns,
    reflect_symmetric=reflect_symmetric,
    reflect_and_measure=reflect_and_measure,
    find_roots=find_roots,
    fit_weights=fit_weights,
    arrow_vectors=arrow_vectors,
    rotate=rotate,
    rotate_and_dot=rotate_and_dot,
    rotate_neighbours=rotate_neighbours,
    make_chains=make_chains,
    apply_chains=apply_chains,
    tiny_pinv=tiny_pinv,
    tiny_cholesky=tiny_cholesky,
    tiny_svd=tiny_svd,
)

loops = PyCapsule_New(&table, NULL, NULL)
