"""The order in which to eliminate variables. Search stops when it would cost more than it saves."""

import heapq
import random
from collections.abc import Callable, Collection, Sequence
from math import inf, prod

from pgmkit.discrete.errors import MAX_AXES
from pgmkit.discrete.tables import Scope, adjacency

Graph = dict[int, set[int]]
Score = Callable[[int, Graph, Sequence[int]], float]

HOPELESS = 1e16  # entries in one table: no order that reaches this is worth finishing
_ENTRIES_PER_SCORE = 12_000  # table entries processed in the time it takes to place one variable
_MOST_PLACEMENTS = 40_000
_MOST_TRIES = 60


def table_size(variable: int, graph: Graph, sizes: Sequence[int]) -> float:
    if len(graph[variable]) > MAX_AXES:
        return inf
    return sizes[variable] * prod(map(sizes.__getitem__, graph[variable]), start=1.0)


def _fill(variable: int, graph: Graph, sizes: Sequence[int]) -> float:
    """The number of edges that eliminating `variable` adds, twice over."""
    around = graph[variable]
    if len(around) > MAX_AXES:
        return inf
    return sum([len(around - graph[other]) for other in around]) - len(around)


def _weighted_fill(variable: int, graph: Graph, sizes: Sequence[int]) -> float:
    around, size = graph[variable], sizes.__getitem__
    if len(around) > MAX_AXES:
        return inf
    return sum([size(v) * (sum(map(size, around - graph[v])) - size(v)) for v in around])


def eliminate(variable: int, graph: Graph) -> set[int]:
    """Remove `variable`, join its neighbours, and return them."""
    around = graph.pop(variable)
    for other in around:
        graph[other] |= around
        graph[other] -= {other, variable}
    return around


def _greedy(
    graph: Graph,
    sizes: Sequence[int],
    phases: Sequence[Collection[int]],
    score: Score,
    ceiling: float,
    noise: random.Random | None = None,
) -> tuple[float, list[int] | None]:
    """The total size of an order's tables and the order, or None once it passes `ceiling`."""
    graph = {variable: set(around) for variable, around in graph.items()}
    bias = {variable: 1 + 0.5 * noise.random() if noise else 1 for variable in graph}
    total, order = 0.0, []
    for phase in phases:
        current = {v: score(v, graph, sizes) * bias[v] for v in phase}
        heap = [(value, variable) for variable, value in current.items()]
        heapq.heapify(heap)
        while current:
            value, variable = heapq.heappop(heap)
            if current.get(variable) != value:
                continue
            total += table_size(variable, graph, sizes)
            if total >= ceiling:
                return total, None
            del current[variable]
            order.append(variable)
            stale = eliminate(variable, graph)
            if value and score is not table_size:  # new edges change the fill of common neighbours
                near = {v for other in stale for v in graph[other]}
                stale = stale | {v for v in near if len(graph[v] & stale) > 1}
            for other in stale:
                if other in current:
                    value = score(other, graph, sizes) * bias[other]
                    if value != current[other]:
                        current[other] = value
                        heapq.heappush(heap, (value, other))
    return total, order


def elimination_order(
    scopes: Sequence[Scope],
    sizes: Sequence[int],
    phases: Sequence[Collection[int]],
    repeats: float = 1,
    budget: float = HOPELESS,
    useless: float = HOPELESS,
) -> tuple[float, list[int] | None]:
    """The cheapest order found that takes `phases` in turn, and the total size of its tables.

    `repeats` says how often the order will be used. The order is None if all exceed `budget`.
    The search ends early if its first orders cost more than `useless`.
    """
    graph = adjacency(scopes)
    cost, order = _greedy(graph, sizes, phases, table_size, budget)
    noise = random.Random(0)
    for tried in range(1, _MOST_TRIES):
        placed = tried * len(graph)
        effort = placed * _ENTRIES_PER_SCORE * (1 if tried > 1 else 0.25)  # the first gains most
        if order is not None and cost * repeats <= effort:
            break
        if tried > 2 and (order is None or cost > useless or placed > _MOST_PLACEMENTS):
            break
        score = _weighted_fill if tried % 2 else _fill
        ceiling = min(cost, budget)
        found = _greedy(graph, sizes, phases, score, ceiling, noise if tried > 2 else None)
        if found[1] is not None:
            cost, order = found
    return cost, order
