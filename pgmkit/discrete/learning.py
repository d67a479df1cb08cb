"""Estimating a network's numbers from a DataFrame of complete cases."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from math import prod

import numpy as np
import pandas as pd

from pgmkit.discrete.errors import check_size
from pgmkit.discrete.evidence import Findings
from pgmkit.discrete.exact.solve import Problem
from pgmkit.discrete.factor import Factor
from pgmkit.discrete.graphs import topological_order
from pgmkit.discrete.names import Labels, Names, State, as_list, repeated, state_labels
from pgmkit.discrete.tables import Table
from pgmkit.errors import ConvergenceWarning, DataError, ModelError, listing

GivenStates = Mapping[str, Sequence[State]]


class _Cases:
    """The columns of `variables`, as codes."""

    def __init__(self, data: pd.DataFrame, variables: Iterable[str], states: GivenStates) -> None:
        if not isinstance(data, pd.DataFrame) or data.empty:
            raise DataError("The data must be a DataFrame with a row for each case.")
        columns = Labels(list(data.columns), "a column of the data")
        twice = repeated(data.columns)
        self.labels: dict[str, Labels] = {}
        self._codes: dict[str, np.ndarray] = {}
        for name in dict.fromkeys(variables):
            column = data.iloc[:, columns.position(name)]
            if column.name in twice:
                raise DataError(f"The data has two columns named {column.name}.")
            found = states[name] if name in states else _states_in(column)
            self.labels[name] = state_labels(name, found)
            self._codes[name] = self.labels[name].codes(column)
            if (empty := self._codes[name] < 0).any():
                raise DataError(
                    f"{name} is empty in row {listing(data.index[empty])}. "
                    "Learning needs complete cases: fill or drop those rows."
                )

    def counts(self, scope: Sequence[str], used: np.ndarray | None = None) -> Factor:
        if twice := repeated(scope):
            raise ModelError(f"{twice[0]} appears twice in ({listing(scope)}).")
        states = {name: self.labels[name].labels for name in scope}
        shape = [len(labels) for labels in states.values()]
        check_size(prod(shape), f"The table over ({listing(scope)})", len(shape))
        cells = np.ravel_multi_index([self._codes[name] for name in scope], shape)
        return Factor(states, np.bincount(cells, used, prod(shape)))


def _states_in(column: pd.Series) -> list[State]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.categories.tolist()
    found = [value for value in pd.factorize(column, sort=True)[1].tolist() if str(value).strip()]
    if twice := repeated(str(value).strip().casefold() for value in found):
        raise DataError(
            f"{column.name} spells {twice[0]!r} in more than one way. List its states in states=."
        )
    return found


def _check_prior(prior: float) -> None:
    if not 0 <= prior < np.inf:
        raise ModelError(f"prior must be a count of zero or more, not {prior!r}.")


def _intervened(
    interventions: pd.Series | pd.DataFrame | str | None, data: pd.DataFrame, names: Sequence[str]
) -> dict[str, np.ndarray]:
    """For each variable, the rows in which it was set."""
    if interventions is None:
        return {}
    if isinstance(interventions, str):
        column = Labels(list(data.columns), "a column of the data").position(interventions)
        interventions = data.iloc[:, column]
    if not isinstance(interventions, pd.Series | pd.DataFrame):
        raise DataError("interventions must be a column's name, a Series or a DataFrame.")
    if not interventions.index.equals(data.index):
        raise DataError("interventions must have the same index as the data, in the same order.")
    variables = Labels(names, "a variable that an intervention could set")
    if isinstance(interventions, pd.Series):
        codes = variables.codes(interventions)
        return {name: codes == position for position, name in enumerate(names)}
    if not interventions.isin([True, False]).all(axis=None):
        raise DataError("A DataFrame of interventions must hold only True and False.")
    flags = interventions.to_numpy(bool).T
    return {names[v]: flags[i] for i, v in enumerate(variables.positions(interventions.columns))}


def conditional_tables(
    edges: Iterable[tuple[str, str]] | pd.DataFrame,
    data: pd.DataFrame,
    prior: float,
    interventions: pd.Series | pd.DataFrame | str | None,
    states: GivenStates,
) -> list[Factor]:
    _check_prior(prior)
    parents: dict[str, list[str]] = {name: [] for name in states}
    for edge in edges.to_numpy() if isinstance(edges, pd.DataFrame) else edges:
        if len(pair := as_list(edge)) != 2:
            raise ModelError(f"An edge is a (parent, child) pair, not {edge!r}.")
        parents.setdefault(pair[0], [])
        if pair[0] not in parents.setdefault(pair[1], []):
            parents[pair[1]].append(pair[0])
    topological_order(parents)
    cases = _Cases(data, parents, states)
    intervened = _intervened(interventions, data, list(parents))
    tables, unseen = [], []
    for name in parents:
        used = ~intervened[name] if name in intervened else None
        counts = cases.counts([*parents[name], name], used)
        cells = counts.values + prior
        empty = ~cells.any(axis=-1, keepdims=True)
        if empty.any():
            unseen.append(name)
        cells = cells + empty
        tables.append(Factor(counts.states, cells / cells.sum(axis=-1, keepdims=True)))
    if unseen:
        warnings.warn(
            f"No case informs some rows of the tables of {listing(unseen)}; those rows are "
            "uniform. Give prior= to smooth every row alike.",
            stacklevel=3,
        )
    return tables


def clique_factors(
    cliques: Iterable[Names], data: pd.DataFrame, prior: float, states: GivenStates, memory: float
) -> list[Factor]:
    """Maximise the concave likelihood, whose gradient is observed minus fitted marginals."""
    from scipy.optimize import minimize

    _check_prior(prior)
    scopes = [as_list(clique) for clique in cliques]
    scopes += [[name] for name in states if not any(name in scope for scope in scopes)]
    if not scopes or not all(scopes):
        raise ModelError("Give one or more cliques, each a list of columns.")
    cases = _Cases(data, (name for scope in scopes for name in scope), states)
    counts = [cases.counts(scope) for scope in scopes]
    shares = np.concatenate([(c.values + prior / c.values.size).ravel() for c in counts])
    shares /= len(data) + prior
    seen = shares > 0  # an empty cell's estimate is exactly zero
    scale = shares[seen] ** -0.5  # evens out the curvature between common and rare cells
    ends = np.cumsum([count.values.size for count in counts])[:-1]
    variables = Labels(list(cases.labels), "a variable")

    def tables_at(point: np.ndarray) -> tuple[list[Table], float]:
        logs = np.full(len(shares), -np.inf)
        logs[seen] = point * scale
        parts = np.split(logs, ends)
        tables = [
            Table.of(
                variables.positions(c.variables), np.exp(p - p.max()).reshape(c.values[None].shape)
            )
            for c, p in zip(counts, parts, strict=True)
        ]
        return tables, sum(part.max() for part in parts)

    start = np.zeros(seen.sum())
    findings = Findings(variables, list(cases.labels.values()), None)
    problem = Problem(tables_at(start)[0], findings, memory, downward=True)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        problem.tables, shift = tables_at(point)
        log_total, fitted = problem.table_marginals()
        gap = np.concatenate([margin.ravel() for margin in fitted]) - shares
        return log_total[0] + shift - shares[seen] @ (point * scale), gap[seen] * scale

    options = {"gtol": 1e-8, "ftol": 0, "maxiter": 2000}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    if not (gap := np.abs(best.jac / scale).max()) < 1e-5:
        warnings.warn(
            f"The fitted marginals miss the data's by up to {gap:.2g}. Give a small prior=.",
            ConvergenceWarning,
            stacklevel=3,
        )
    fitted = zip(counts, tables_at(best.x)[0], strict=True)
    return [Factor(count.states, table.values[0]) for count, table in fitted]
