"""A preconditioner for the Schur complement: approximate Cholesky of each factor's own block.

Once the widest factor is eliminated, such a block is the Laplacian of a graph, in which a group of
rows links the levels that it holds, plus a diagonal `excess` from the ridge and dropped levels.
Eliminating a node replaces its star of edges by a clique. A small clique is kept whole. A large
one is replaced by a random tree with the same expectation (Gao, Kyng and Spielman), which has
fewer edges than the star had.

Nodes go in reverse breadth-first order, which leaves trees and chains almost without fill. Where
small cliques do pile up, the work starts again, and samples all but triangles. A factor whose
levels are well linked needs none of this: its block is taken to be its diagonal.
"""

from libc.limits cimport INT_MAX
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport sort_descending
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport T, by_rows
from pinvkit._core.levels.views cimport QUAD, as_columns, integers, reals
from pinvkit._core.levels.groups cimport (
    Grouped, Star, add_to_star, empty_star, gather_star, new_star, view_groups,
)

import numpy as np

cdef enum:
    FEW_LINKS = 16  # for each level; with more, conjugate gradients seldom need help
    SMALL_GROUP = 8  # the clique on so many levels has at most four times the edges of a tree
    TRIANGLE = 3  # the largest star whose clique has no more edges than it had
    SPARE_EDGES = 4  # for each level, to hold exact fill
    POLL_STEPS = 4096  # between two looks for Ctrl-C

# A smaller pivot, relative to the level's weight, would magnify rounding along a null vector.
cdef double LEAST_PIVOT = 2.0**-40

# Each edge is in the list of the end that is eliminated first, and names the other.
cdef struct Graph:
    int* position  # of each node in the order; NULL until that is known, and edges only pile up
    int* head
    int* near  # an edge's own end until the order is known, and then the next edge in its list
    int* far
    double* weight
    index exact  # the largest star whose clique is kept whole
    index used, spare  # edges ever handed out, and edges that can still be had
    int free  # a list of edges to use again
    double* excess
    char* live
    Star star
    double* sizes  # scratch for sampling
    index* ranks
    uint64_t seed


cdef inline double uniform(Graph* graph) noexcept nogil:
    """Knuth's linear congruential generator from MMIX."""
    graph.seed = graph.seed * 6364136223846793005ULL + 1442695040888963407ULL
    return (graph.seed >> 11) * 2.0**-53


cdef inline void file_edge(Graph* graph, int edge, int a, int b) noexcept nogil:
    if graph.position[a] > graph.position[b]:
        a, b = b, a
    graph.near[edge], graph.far[edge], graph.head[a] = graph.head[a], b, edge


cdef inline void add_edge(Graph* graph, int a, int b, double weight) noexcept nogil:
    cdef int edge = graph.free
    if edge >= 0:
        graph.free = graph.near[edge]
    else:
        edge, graph.used = graph.used, graph.used + 1
    graph.spare -= 1
    graph.weight[edge] = weight
    if graph.position:
        file_edge(graph, edge, a, b)
    else:
        graph.near[edge], graph.far[edge] = a, b


cdef void sample_clique(Graph* graph, double inverse) noexcept nogil:
    """Link each neighbour to one heavier one, drawn in proportion to its weight."""
    cdef Star* star = &graph.star
    cdef double* heavier = graph.sizes  # the running sums, once the ranks are known
    cdef index i, low, high
    cdef int level
    cdef double draw, total = 0
    for i in range(star.count):
        graph.sizes[i] = star.weight[star.levels[i]]
    sort_descending(star.count, graph.sizes, graph.ranks)
    for i in range(star.count):
        level = star.levels[graph.ranks[i]]
        if i:
            draw, low, high = uniform(graph) * total, 0, i - 1
            while low < high:
                if heavier[(low + high) // 2] > draw:
                    high = (low + high) // 2
                else:
                    low = (low + high) // 2 + 1
            add_edge(graph, level, star.levels[graph.ranks[low]],
                     star.weight[level] * inverse * total)
        total += star.weight[level]
        heavier[i] = total


cdef void replace_star(Graph* graph, double excess, double inverse) noexcept nogil:
    """Eliminate the centre of graph.star: neighbours i and j gain an edge w_i w_j / pivot."""
    cdef Star* star = &graph.star
    cdef index i, j
    cdef double share
    cdef bint whole = star.count <= graph.exact
    for i in range(star.count):
        share = star.weight[star.levels[i]] * inverse
        graph.excess[star.levels[i]] += share * excess
        for j in range(i if whole else 0):
            add_edge(graph, star.levels[i], star.levels[j], share * star.weight[star.levels[j]])
    if not whole:
        sample_clique(graph, inverse)


cdef index count_edges(Grouped* rows, index f, index most, Star* star) except -2 nogil:
    """Room for the edges of factor f; or -1 if trees on the groups take over `most` links."""
    cdef index g, links = 0, edges = 0, small
    for g in range(rows.groups):
        if g % POLL_STEPS == 0:
            stop_if_interrupted()
        gather_star(rows, g, f, f + 1, star)
        links += max(star.count - 1, 0)
        small = min(star.count, <index>SMALL_GROUP)
        edges += max(small * (small - 1) // 2, star.count - 1)
        if links > most:
            return -1
    return edges


cdef int link_levels(Graph* graph, Grouped* rows, index f, double ridge) except -1 nogil:
    """Eliminate the groups. A level that is not live is held at zero, so it counts as excess."""
    cdef Star* star = &graph.star
    cdef index g, i, kept
    cdef int level
    cdef double excess
    for g in range(rows.groups):
        if g % POLL_STEPS == 0:
            stop_if_interrupted()
        gather_star(rows, g, f, f + 1, star)
        excess, kept = ridge, 0
        for i in range(star.count):
            level = star.levels[i]
            if graph.live[level] and rows.inverse[g]:
                star.levels[kept], kept = level, kept + 1
                continue
            if graph.live[level]:
                graph.excess[level] += star.weight[level]
            excess += star.weight[level]
            star.weight[level] = 0
        star.count = kept
        replace_star(graph, excess, rows.inverse[g])
    return 0


cdef int order_nodes(Graph* graph, index n, int* order, int* position) except -1:
    """Number the nodes in reverse breadth-first order, and file each edge."""
    arrays = np.zeros(n + 2, np.intc), np.empty(2 * graph.used, np.intc)
    cdef int* start = integers(arrays[0])
    cdef int* adjacent = integers(arrays[1])
    cdef index edge, root, i, done = n, found = n
    cdef int a, b
    with nogil:
        for edge in range(graph.used):
            start[graph.near[edge] + 2] += 1
            start[graph.far[edge] + 2] += 1
        for i in range(n):
            start[i + 2] += start[i + 1]
            position[i] = graph.head[i] = -1
        for edge in range(graph.used):
            a, b = graph.near[edge], graph.far[edge]
            adjacent[start[a + 1]], adjacent[start[b + 1]] = b, a
            start[a + 1] += 1
            start[b + 1] += 1
        for root in range(n):
            if position[root] < 0:
                found -= 1
                order[found], position[root] = root, found
            while done > found:
                done -= 1
                for i in range(start[order[done]], start[order[done] + 1]):
                    if position[adjacent[i]] < 0:
                        found -= 1
                        order[found], position[adjacent[i]] = adjacent[i], found
        graph.position = position
        for edge in range(graph.used):
            file_edge(graph, edge, graph.near[edge], graph.far[edge])
    return 0


cdef index eliminate(Graph* graph, Factored* m, index first, index room,
                     const double* totals) except -2 nogil:
    """Go on from step `first` while L has room for a full column. Return the next step, or -1 if
    whole cliques have outgrown the graph's memory.
    """
    cdef Star* star = &graph.star
    cdef index step, i
    cdef int node, edge, following
    cdef double pivot
    for step in range(first, m.levels):
        if m.start[step] + m.levels > room:
            return step
        if step % POLL_STEPS == 0:
            stop_if_interrupted()
        node = m.order[step]
        edge, pivot = graph.head[node], graph.excess[node]
        empty_star(star)
        while edge >= 0:
            add_to_star(star, graph.far[edge], graph.weight[edge])
            pivot += graph.weight[edge]
            following, graph.near[edge], graph.free = graph.near[edge], graph.free, edge
            edge, graph.spare = following, graph.spare + 1
        # The last node of an island has no pivot. Holding it at zero picks one of the solutions.
        if graph.live[node] and (star.count or pivot > LEAST_PIVOT * totals[node]):
            m.inverse[node] = 1 / pivot
        for i in range(star.count):
            m.neighbour[m.start[step] + i] = star.levels[i]
            m.share[m.start[step] + i] = star.weight[star.levels[i]] / pivot
        m.start[step + 1] = m.start[step] + star.count
        if star.count <= graph.exact and star.count * (star.count - 1) // 2 > graph.spare:
            return -1
        replace_star(graph, graph.excess[node], m.inverse[node])
    return m.levels


cdef bint factorise(out, Grouped* rows, Star star, double ridge, index edges, index exact, totals,
                    live, excess) except -1:
    """Fill the Preconditioner `out`. Return whether there was room for cliques up to `exact`."""
    cdef index n = rows.others, f, step = 0, room
    cdef Graph graph
    cdef Factored m
    nodes, ends = np.empty((2, n), np.intc), np.empty((2, edges), np.intc)
    weights, sizes, ranks = np.empty(edges), np.empty(n), np.empty(n, np.intp)
    graph.position, graph.head, graph.star = NULL, integers(nodes[0]), star
    graph.near, graph.far, graph.weight = integers(ends[0]), integers(ends[1]), reals(weights)
    graph.used, graph.spare, graph.free, graph.seed = 0, edges, -1, 0
    graph.excess, graph.live = reals(excess), <char*><size_t>live.ctypes.data
    graph.sizes, graph.ranks = reals(sizes), <index*><size_t>ranks.ctypes.data
    graph.exact = SMALL_GROUP
    for f in out.factored:
        with nogil:
            link_levels(&graph, rows, f, ridge)
    out.order, out.inverse, graph.exact = np.empty(n, np.intc), np.zeros(n), exact
    order_nodes(&graph, n, integers(out.order), integers(nodes[1]))
    cdef double* level_weights = reals(totals)
    while 0 <= step < n:
        more = len(out.share) + edges
        out.neighbour = np.append(out.neighbour, np.empty(more, np.intc))
        out.share = np.append(out.share, np.empty(more))
        room = require_indexable(len(out.share))
        view_factored(out, &m)
        with nogil:
            step = eliminate(&graph, &m, step, room, level_weights)
    empty_star(&graph.star)
    room = m.start[n] if step == n else 0
    out.neighbour, out.share = out.neighbour[:room].copy(), out.share[:room].copy()
    return step == n


cdef index require_indexable(index links) except -1:
    if 2 * links > INT_MAX:
        raise MemoryError(f"the levels of these factors have {links:,} links: too many to hold")
    return links


class Preconditioner:
    """`factored` numbers the factors whose graph was factored: with `every`, all of them."""

    def __init__(self, groups, inverse, double ridge, bint every):
        cdef Grouped rows
        cdef Star star
        view_groups(groups, inverse, &rows)
        cdef index n = rows.others, f, most, count, edges = SPARE_EDGES * n
        totals, live = groups.totals[rows.groups:], groups.live[rows.groups:]
        offsets, excess = groups.offsets[1:] - rows.groups, totals + ridge
        _alive = new_star(&star, n)
        self.factored, self.border = [], np.empty((0, n))
        for f in range(rows.width):
            most = groups.rows if every else FEW_LINKS * int(offsets[f + 1] - offsets[f])
            with nogil:
                count = count_edges(&rows, f, most, &star)
                empty_star(&star)
            if count >= 0:
                self.factored.append(f)
                edges += count
                excess[offsets[f]:offsets[f + 1]] = ridge
        self.order, self.start = np.empty(0, np.intc), np.zeros(n + 1, np.intc)
        self.neighbour, self.share = np.empty(0, np.intc), np.empty(0)
        if not self.factored:
            self.inverse = np.divide(1, excess, out=np.zeros(n), where=live)
            return
        for exact in (tuning.exact_star, TRIANGLE):
            if factorise(self, &rows, star, ridge, require_indexable(edges), exact, totals, live,
                         excess.copy()):
                return


cdef int view_factored(object graph, Factored* out) except -1:
    out[0] = Factored(len(graph.inverse), len(graph.order), integers(graph.order),
                      integers(graph.start), integers(graph.neighbour), reals(graph.share),
                      reals(graph.inverse), as_columns(graph.border))
    return 0


cdef void precondition(Factored* m, const double* r, double* z) noexcept nogil:
    """z = inv(L') diag(inverse) inv(L) r + B B' r, on a quad for each level."""
    cdef index step, i, lane
    cdef double own[QUAD]
    cdef double share
    cdef double* other
    cdef double small[QUAD * MOST_BORDER]
    memcpy(z, r, QUAD * m.levels * sizeof(double))
    for step in range(m.steps):
        memcpy(own, z + QUAD * m.order[step], sizeof(own))
        for i in range(m.start[step], m.start[step + 1]):
            other, share = z + QUAD * m.neighbour[i], m.share[i]
            for lane in range(QUAD):
                other[lane] += share * own[lane]
    for i in range(m.levels):
        share = m.inverse[i]
        for lane in range(QUAD):
            z[QUAD * i + lane] *= share
    for step in range(m.steps - 1, -1, -1):
        memcpy(own, z + QUAD * m.order[step], sizeof(own))
        for i in range(m.start[step], m.start[step + 1]):
            for lane in range(QUAD):
                own[lane] += m.share[i] * z[QUAD * m.neighbour[i] + lane]
        memcpy(z + QUAD * m.order[step], own, sizeof(own))
    if m.border.cols:
        gemm(1, T(m.border), by_rows(<double*>r, m.levels, QUAD), 0,
             by_rows(small, m.border.cols, QUAD))
        gemm(1, m.border, by_rows(small, m.border.cols, QUAD), 1, by_rows(z, m.levels, QUAD))
