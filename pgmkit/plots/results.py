"""A fit's results in the shapes that plots and reports draw, each computed once for a fit."""

import re
import warnings
from collections import Counter
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from pgmkit.errors import ConvergenceWarning, ModelError, listing
from pgmkit.graph import Graph
from pgmkit.rows.axes import Axis
from pgmkit.rows.formula import require_columns
from pgmkit.specification import OUTCOME, ROW

if TYPE_CHECKING:
    from pgmkit.fit import Fit

_KEPT: "WeakKeyDictionary[Fit, dict[Any, Any]]" = WeakKeyDictionary()
_PLACE_NAMES = re.compile(
    r"name|(area|county|district|municipality|province|region|tract)([ _]?name)?", re.IGNORECASE
)
_RELATIVE = (0.2, 5.0)  # counts over exposure, where the exposure is an expected count


class Results:
    """The results for one outcome. They do not warn, since whatever shows them has the verdict."""

    def __init__(self, fit: "Fit", outcome: str | None = None) -> None:
        self.fit, self.model, self.spec = fit, fit.model.bound, fit.model.spec
        self.panel = self.model.panel
        self.outcome = outcome or self.spec.outcomes[0]
        if self.outcome not in self.spec.outcomes:
            raise ModelError(f"outcome= is one of {listing(self.spec.outcomes)}, not {outcome!r}.")
        self.has_areas = self.spec.area_column is not None
        self.has_periods = self.spec.time_column not in (None, ROW)

    def whole(self, method: str, **options: Any) -> Any:
        """What that method of the fit returns. It is shared, so do not change it."""
        kept = _KEPT.setdefault(self.fit, {})
        if (key := (method, *sorted(options.items()))) not in kept:
            kept[key] = self.quietly(method, **options)
        return kept[key]

    def quietly(self, method: str, *arguments: Any, **options: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return getattr(self.fit, method)(*arguments, **options)

    def table(self, method: str, *by: Axis, **options: Any) -> pd.DataFrame:
        """This outcome's rows, or groups of them."""
        columns = [axis.name for axis in by]
        grouping = {"by": tuple(columns)} if columns and not self._are_rows(columns) else {}
        return self.of_outcome(self.whole(method, **options, **grouping))

    def of_outcome(self, table: Any) -> Any:
        if len(self.spec.outcomes) == 1:
            return table
        own = table[table.index.get_level_values(OUTCOME) == self.outcome]
        return own.droplevel(OUTCOME) if own.index.nlevels > 1 else own

    def _are_rows(self, columns: list[str]) -> bool:
        return columns == self.spec.keys and self.data().index.is_unique

    def data(self) -> pd.DataFrame:
        """Each row's `lower` and `upper` bound, and its `weight`: its exposure or trials."""
        kept, panel = _KEPT.setdefault(self.fit, {}), self.panel
        if "data" not in kept:
            weight = np.exp(panel.design.offset) * panel.design.trials
            columns = {"lower": panel.lower, "upper": panel.upper, "weight": weight}
            kept["data"] = pd.DataFrame(columns, panel.index())
        return self.of_outcome(kept["data"])

    @property
    def areas(self) -> Axis:
        if not self.has_areas:
            raise ModelError("This plot needs a model with areas. Give pk.Model area=.")
        return self.panel.axes[str(self.spec.area_column)]

    @property
    def lacks_data(self) -> np.ndarray:
        """For each area, whether no outcome of its own informs its risk."""
        seen, positions = self.panel.informative, self.panel.design.positions
        if len(self.spec.outcomes) > 1:
            seen &= positions[OUTCOME] == self.panel.axes[OUTCOME].labels.get_loc(self.outcome)
        return np.bincount(positions[self.areas.name][seen], minlength=len(self.areas)) == 0

    @property
    def periods(self) -> Axis:
        if self.spec.time_column is None:
            raise ModelError("This plot needs a model with periods. Give pk.Model time=.")
        return self.panel.axes[self.spec.time_column]

    def graph(self, axis: Axis | None = None) -> Graph | None:
        """The first of the terms' graphs of those areas that has shapes."""
        column = self.spec.area_column if axis is None else axis.name
        graphs = (term.areas.get(str(column)) for term in self.spec.terms)
        return next((g for g in graphs if g is not None and g.shapes is not None), None)

    @property
    def overall(self) -> float:
        """The crude level of all rows together, on the scale of the risk."""
        rows = self.data().dropna()
        return float((rows["lower"] + rows["upper"]).sum() / 2 / rows["weight"].sum())

    @property
    def is_relative(self) -> bool:
        return bool(self.spec.exposure) and _RELATIVE[0] < self.overall < _RELATIVE[1]

    @property
    def measure(self) -> str:
        """What `fit.risk()` is for this model."""
        if self.is_relative:
            return "Relative risk"
        if self.spec.exposure:
            return f"Rate of {self.outcome} per unit of {self.spec.exposure}"
        return f"{'Probability' if self.model.family.link == 'logit' else 'Mean'} of {self.outcome}"

    def threshold(self, given: float | None) -> float:
        if given is not None:
            return given
        if self.is_relative:
            return 1.0
        level = float(f"{self.overall:.3g}")
        return min(max(level, 1e-6), 0.999) if self.model.family.link == "logit" else level

    def by_area(self, method: str, time: Any = None, **options: Any) -> pd.DataFrame:
        """Every area, in one period or over all of them."""
        if time is None:
            return self.table(method, self.areas, **options).reindex(self.areas.labels)
        table = self.table(method, self.areas, self.periods, **options)
        return only(table, self.periods, time).reindex(self.areas.labels)

    def over_time(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows of `fitted` by period. A total leaves out the rows that have no known outcome."""
        periods = self.periods
        times = rows.index.get_level_values(periods.name)
        if times.is_unique:
            return rows.set_axis(times).reindex(periods.labels)
        known = rows.loc[rows["observed"].notna(), ["mean", "observed"]].groupby(level=periods.name)
        return (known.sum() if self.model.family.is_count else known.mean()).reindex(periods.labels)

    def names(self, axis: Axis, column: str | None = None) -> list[str]:
        """Each level's name from `column`, from a map's column such as "county", or its id."""
        rows, ids = self.panel.rows, [str(label) for label in axis.labels]
        if column is not None:
            require_columns(rows, [column], "names=")
        candidates = [c for c in rows if axis.graph is not None and _PLACE_NAMES.fullmatch(str(c))]
        for name in [column] if column else [c for c in candidates if c != axis.name]:
            levels = rows[name].groupby(self.panel.design.positions[axis.name])
            first = levels.first().dropna()
            is_text = pd.api.types.is_string_dtype(first.astype(object))
            if column or (
                is_text and first.nunique() > len(first) / 2 >= levels.nunique().max() / 2
            ):
                found = first.to_dict()
                return _told_apart([str(found.get(at, own)) for at, own in enumerate(ids)], ids)
        return ids


def _told_apart(names: list[str], ids: list[str]) -> list[str]:
    uses = Counter(names)
    return [
        f"{name} ({own})" if uses[name] > 1 else name for name, own in zip(names, ids, strict=True)
    ]


def position(axis: Axis, label: Any) -> int:
    """Where a user's spelling of an id or a period lies on the axis."""
    found = int(axis.locate(pd.Series([label]))[0])
    if found >= len(axis):
        raise ModelError(f"The fit has no {axis.name} {label!r}. It has {listing(axis.labels, 5)}.")
    return found


def only(table: pd.DataFrame, axis: Axis, label: Any) -> pd.DataFrame:
    """The rows of one area or period, without that level."""
    wanted = table.index.get_level_values(axis.name) == axis.labels[position(axis, label)]
    return table[wanted].droplevel(axis.name)


def grid(values: pd.Series, down: Axis, across: Axis) -> np.ndarray:
    """A value for each pair of levels, or NaN."""
    cells = np.full((len(down), len(across)), np.nan)
    at = [a.labels.get_indexer(values.index.get_level_values(a.name)) for a in (down, across)]
    cells[*at] = values.to_numpy()
    return cells


def texts(labels: pd.Index) -> list[str]:
    """Labels as people write them: dates have no time of day unless they need it."""
    return labels.astype(str).tolist()
