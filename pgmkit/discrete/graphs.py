"""Algorithms on graphs given as {node: its parents} or {node: its neighbours}."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from pgmkit.errors import ModelError

Node = TypeVar("Node", bound=Hashable)
Links = Mapping[Node, Collection[Node]]


class CyclicError(ModelError):
    """Arcs form a directed cycle."""

    def __init__(self, message: str, member: str = "") -> None:
        super().__init__(message)
        self.member = member


def topological_order(parents: Links[Node]) -> list[Node]:
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = [str(node) for node in error.args[1]]
        message = f"The arcs form a cycle: {' -> '.join(cycle)}. Remove one."
        raise CyclicError(message, cycle[0]) from None


def reachable(links: Links[Node], start: Iterable[Node], avoid: Collection[Node] = ()) -> set[Node]:
    """`start` and everything that its links lead to without entering `avoid`."""
    found = set(start)
    pending = list(found)
    while pending:
        for node in links[pending.pop()]:
            if node not in found and node not in avoid:
                found.add(node)
                pending.append(node)
    return found


def components(links: Links[Node], avoid: Collection[Node] = ()) -> Iterator[set[Node]]:
    seen = set(avoid)
    for node in links:
        if node not in seen:
            component = reachable(links, [node], avoid)
            seen |= component
            yield component


def active_trail(
    parents: Links[Node],
    children: Links[Node],
    sources: Iterable[Node],
    targets: Collection[Node],
    given: Collection[Node],
) -> list[tuple[Node, bool]] | None:
    """A shortest active trail, as (node, whether it was entered from a parent)."""
    opens_collider = reachable(parents, given)
    came_from: dict[tuple[Node, bool], tuple[Node, bool] | None]
    came_from = {(source, False): None for source in sources}
    queue = deque(came_from)
    while queue:
        visit = queue.popleft()
        node, from_parent = visit
        if node in targets:
            trail = [visit]
            while (before := came_from[trail[-1]]) is not None:
                trail.append(before)
            return trail[::-1]
        onward = [] if node in given else [(child, True) for child in children[node]]
        if (node in opens_collider) if from_parent else (node not in given):
            onward += [(parent, False) for parent in parents[node]]
        for step in onward:
            if step not in came_from:
                came_from[step] = visit
                queue.append(step)
    return None


def maximal_cliques(neighbours: Mapping[int, set[int]]) -> Iterator[list[int]]:
    """Bron and Kerbosch's search, with a pivot."""
    pending = [
        ([v], {u for u in around if u > v}, {u for u in around if u < v})
        for v, around in neighbours.items()
    ]
    while pending:
        clique, candidates, excluded = pending.pop()
        if not candidates:
            if not excluded:
                yield sorted(clique)
            continue
        _, pivot = max((len(candidates & neighbours[v]), v) for v in candidates | excluded)
        for v in candidates - neighbours[pivot]:
            pending.append(([*clique, v], candidates & neighbours[v], excluded & neighbours[v]))
            candidates.remove(v)
            excluded.add(v)
