"""A sweep of block updates, flattened into arrays that compiled loops can run.

A block is drawn exactly from its conditional: its variables are eliminated in order, each from
a bucket of tables, and then drawn in reverse. A single-site update is a block of one bucket,
and a step of forward sampling is such a bucket with only the variable's own table.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from pgmkit.discrete.errors import check_size
from pgmkit.discrete.tables import Scope, Table, logarithm


class Update(NamedTuple):
    """Variables in elimination order, and the numbers of the tables that bear on them."""

    variables: Sequence[int]
    tables: Sequence[int]


class Program(NamedTuple):
    """Each `*_start` array slices those below it, as in a compressed sparse matrix."""

    sizes: np.ndarray
    logs: np.ndarray  # the given tables, then room for messages
    table_offset: np.ndarray
    table_start: np.ndarray
    axis_variable: np.ndarray
    axis_stride: np.ndarray
    block_start: np.ndarray
    bucket_variable: np.ndarray
    bucket_message: np.ndarray  # the table that it sends, or -1
    bucket_varies: np.ndarray  # whether it depends on variables outside its block
    bucket_start: np.ndarray
    input_table: np.ndarray
    input_stride: np.ndarray  # of the bucket's variable in that table


def _strides(scope: Scope, sizes: Sequence[int]) -> list[int]:
    return [prod(sizes[v] for v in scope[axis + 1 :]) for axis in range(len(scope))]


def _starts(lengths: Sequence[int]) -> np.ndarray:
    return np.cumsum([0, *lengths], dtype=np.int64)


def assemble(tables: Sequence[Table], sizes: Sequence[int], updates: Sequence[Update]) -> Program:
    scopes = [table.scope for table in tables]
    variables, messages, varies, inputs = [], [], [], []
    for update in updates:
        rank = {variable: position for position, variable in enumerate(update.variables)}
        buckets: list[list[int]] = [[] for _ in rank]
        changing = set()
        for table in update.tables:
            buckets[min(rank[v] for v in scopes[table] if v in rank)].append(table)
            if not all(v in rank for v in scopes[table]):
                changing.add(table)
        for variable, bucket in zip(rank, buckets, strict=True):
            rest = {v for table in bucket for v in scopes[table] if v in rank} - {variable}
            variables.append(variable)
            inputs.append(bucket)
            varies.append(not changing.isdisjoint(bucket))
            messages.append(len(scopes) if rest else -1)
            if rest:
                buckets[min(rank[v] for v in rest)].append(len(scopes))
                if varies[-1]:
                    changing.add(len(scopes))
                scopes.append(tuple(sorted(rest)))
    strides = [_strides(scope, sizes) for scope in scopes]
    offsets = _starts([prod(sizes[v] for v in scope) for scope in scopes])
    check_size(int(offsets[-1]), "The sampler's blocks")
    logs = np.zeros(offsets[-1])
    for offset, given in zip(offsets, tables, strict=False):
        logs[offset : offset + given.values.size] = logarithm(given.values).ravel()
    pairs = [(v, table) for v, bucket in zip(variables, inputs, strict=True) for table in bucket]

    def integers(values: Sequence[int]) -> np.ndarray:
        return np.array(values, dtype=np.int64)

    return Program(
        sizes=integers(sizes),
        logs=logs,
        table_offset=offsets,
        table_start=_starts([len(scope) for scope in scopes]),
        axis_variable=integers([v for scope in scopes for v in scope]),
        axis_stride=integers([stride for table in strides for stride in table]),
        block_start=_starts([len(update.variables) for update in updates]),
        bucket_variable=integers(variables),
        bucket_message=integers(messages),
        bucket_varies=np.array(varies, dtype=bool),
        bucket_start=_starts([len(bucket) for bucket in inputs]),
        input_table=integers([table for _, table in pairs]),
        input_stride=integers([strides[t][scopes[t].index(v)] for v, t in pairs]),
    )
