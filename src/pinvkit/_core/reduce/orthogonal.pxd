from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.factor.tsqr cimport Method
from pinvkit._core.rank.rule cimport Columns, Rule
from pinvkit._core.reduce.reduction cimport Form, Reduction

cdef int reduce_rows(Arena* arena, Source* source, Rule* rule, Form form, Method method,
                     bint with_targets, Columns* columns, Reduction* out) except -1 nogil
