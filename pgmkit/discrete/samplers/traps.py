"""Whether zeros in the tables can cut a sampler off from some possible states.

No run can reveal states that it cannot reach, so this is decided from the tables.
"""

from collections.abc import Collection, Sequence

import numpy as np

from pgmkit.discrete.graphs import components
from pgmkit.discrete.tables import Scope, Table, adjacency


def _binding_part(scope: Scope, allowed: np.ndarray) -> tuple[Scope, np.ndarray]:
    """Drop each variable whose allowed states do not depend on the others'."""
    for variable in scope:
        axis = scope.index(variable)
        slices = np.moveaxis(allowed, axis, 0).reshape(allowed.shape[axis], -1)
        slices = slices[slices.any(axis=1)]
        if (slices == slices[:1]).all():
            scope, allowed = scope[:axis] + scope[axis + 1 :], np.asarray(allowed.any(axis=axis))
    return scope, allowed


def _safe_states(allowed: np.ndarray, axis: int) -> np.ndarray:
    """The states that are allowed whenever any state is."""
    slices = np.moveaxis(allowed, axis, 0).reshape(allowed.shape[axis], -1)
    return (slices == slices.any(axis=0)).all(axis=1)


def tied_groups(tables: Sequence[Table]) -> list[set[int]]:
    """Groups of variables such that updating each as a block reaches every possible state.

    A variable that can always move to one state alone is set there, which may free others.
    The zeros that remain tie their variables together.
    """
    rules = [(table.scope, table.values[0] > 0) for table in tables if not table.values.all()]
    holders: dict[int, set[int]] = {}
    for number, (scope, _) in enumerate(rules):
        for variable in scope:
            holders.setdefault(variable, set()).add(number)
    pending = set(holders)
    while pending:
        variable = pending.pop()
        held = {number: rules[number] for number in holders[variable]}
        safe = np.all(
            [_safe_states(a, scope.index(variable)) for scope, a in held.values()], axis=0
        )
        if safe.any():
            for number, (scope, allowed) in held.items():
                rest = tuple(v for v in scope if v != variable)
                rules[number] = rest, allowed.take(safe.argmax(), scope.index(variable))
                pending.update(rest)
    return list(components(adjacency(_binding_part(*rule)[0] for rule in rules)))


def outside_blocks(groups: Sequence[set[int]], blocks: Sequence[Collection[int]]) -> list[set[int]]:
    """The groups that no one block holds."""
    holding: dict[int, list[set[int]]] = {}
    for block in map(set, blocks):
        for variable in block:
            holding.setdefault(variable, []).append(block)
    return [g for g in groups if not any(g <= block for block in holding.get(min(g), []))]
