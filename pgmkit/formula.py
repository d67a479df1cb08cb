"""Formulas to design matrices. No row is dropped, and a formula can only do arithmetic."""

import ast
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, LimitError, ModelError, listing

MAX_COEFFICIENTS = 1_000
_MATH = {name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")}
_MATH |= {"abs": np.abs, "sin": np.sin, "cos": np.cos, "pi": np.pi}
_TRANSFORMS = {"C", "I", "center", "scale", "standardize", "poly", "bs", "cr", "cc", "Treatment"}
_SYNTAX = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.Call, ast.Name)
_SYNTAX += (ast.keyword, ast.List, ast.Load, ast.operator, ast.unaryop, ast.cmpop)  # type: ignore


def split_formula(formula: str) -> tuple[list[str], str]:
    """The outcome columns and the right-hand side."""
    if not isinstance(formula, str) or formula.count("~") != 1:
        raise ModelError(f"A formula looks like 'deaths ~ poverty + income', not {formula!r}.")
    left, right = formula.split("~")
    return [name.strip().strip("`") for name in re.findall(r"\s*`[^`]*`\s*|[^+]+", left)], right


def require_columns(table: pd.DataFrame, columns: Any, purpose: str) -> None:
    if missing := [column for column in columns if column not in table.columns]:
        raise DataError(
            f"The data has no column {listing(map(repr, missing))}, needed for {purpose}. "
            f"Its columns are {listing(map(repr, table.columns), 30)}."
        )


def numeric_column(table: pd.DataFrame, column: str, purpose: str) -> np.ndarray:
    """A column that must hold a finite number in every row."""
    require_columns(table, [column], purpose)
    values = pd.to_numeric(table[column], errors="coerce").to_numpy(float, na_value=np.nan)
    refuse_rows(table, ~np.isfinite(values), f"Column {column!r} is missing or not a finite number")
    return values


def refuse_rows(table: pd.DataFrame, bad: np.ndarray, fault: str, remedy: str = "") -> None:
    """Raise an error that names the bad rows, with their ids where `table.attrs` has keys."""
    if not bad.any():
        return
    keys = [key for key in table.attrs.get("keys", ()) if key in table]
    shown = table.loc[bad, keys]
    names = [
        f"{row} ({', '.join(f'{key} {value}' for key, value in ids.items())})" if keys else row
        for row, ids in shown.head(8).iterrows()
    ]
    raise DataError(
        f"{fault} in rows {listing([*names, *shown.index[8:]])}. "
        f"{remedy or 'Correct those rows or remove them: no row is dropped for you.'}"
    )


@dataclass(frozen=True, eq=False)
class Covariates:
    """A formula's right-hand side, with its categories and scalings frozen."""

    spec: Any
    columns: list[str]  # of the data
    names: list[str]  # of the coefficients
    sources: list[str]  # each coefficient's term in the formula, such as a category's column
    has_intercept: bool

    @classmethod
    def bind(cls, text: str, table: pd.DataFrame) -> "Covariates":
        import formulaic

        try:
            formula = formulaic.SimpleFormula.from_spec(text)
            factors = [factor for term in formula for factor in term.factors]
        except Exception as error:  # formulaic raises several unrelated kinds
            raise ModelError(
                f"Cannot read the formula {text!r}: {error}\nIt holds only fixed effects; "
                "exposure= takes an offset, and terms= takes effects of groups, space and time."
            ) from None
        columns = list(dict.fromkeys(name for f in factors for name in _columns_in(f, table)))
        _check_columns(table, columns)
        spec = _evaluated(formulaic.ModelSpec(formula=formula), table[columns], text).model_spec
        sources = {name: str(part.term) for part in spec.structure for name in part.columns}
        has_intercept = sources.pop("Intercept", None) is not None
        return cls(spec, columns, list(sources), list(sources.values()), has_intercept)

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """(row, coefficient), without the intercept's column."""
        if not self.names:
            return np.empty((len(table), 0))
        _check_columns(table, self.columns)
        evaluated = _evaluated(self.spec, table[self.columns], str(self.spec.formula))
        matrix = evaluated[self.names].to_numpy(float)
        for name, values in zip(self.names, matrix.T, strict=True):
            refuse_rows(table, ~np.isfinite(values), f"The covariate {name!r} is not finite")
        return matrix


def _columns_in(factor: Any, table: pd.DataFrame) -> list[str]:
    """The columns that a factor reads. Anything but arithmetic on them is refused unevaluated."""
    if factor.eval_method.value != "python":
        return [factor.expr] if factor.eval_method.value == "lookup" else []
    quoted = re.findall(r"`([^`]*)`", factor.expr)
    text = re.sub(rf"\bnp\.({'|'.join(_MATH)})\b", r"\1", re.sub(r"`[^`]*`", "1", factor.expr))
    allowed = _MATH.keys() | _TRANSFORMS
    nodes = list(ast.walk(ast.parse(text.strip(), mode="eval")))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    if not all(isinstance(node, _SYNTAX) for node in nodes) or not all(
        isinstance(function, ast.Name) and function.id in allowed for function in called
    ):
        raise ModelError(
            f"The formula cannot use {factor.expr}. It allows arithmetic and "
            f"{', '.join(sorted(allowed))}. Compute anything else as a column, and give an "
            "offset as exposure=."
        )
    names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
    return quoted + [name for name in names if name not in allowed or name in table]


def _check_columns(table: pd.DataFrame, columns: list[str]) -> None:
    require_columns(table, columns, "the formula")
    for column in columns:
        values = table[column]
        refuse_rows(table, values.isna().to_numpy(), f"The covariate {column!r} is missing")
        if pd.api.types.is_numeric_dtype(values):
            continue
        if values.dtype.kind == "M":
            raise DataError(f"{column!r} holds dates. Use it in a time term, or count the days.")
        if not isinstance(values.dtype, pd.CategoricalDtype):
            text = pd.to_numeric(values, errors="coerce").isna().to_numpy()
            if text.mean() < 0.5 and (text.mean() < 0.2 or values.nunique() > 12):
                remedy = "If it is a category, convert it with .astype('category')."
                refuse_rows(table, text, f"The covariate {column!r} is not a number", remedy)
        if values.nunique() > MAX_COEFFICIENTS:
            raise LimitError(
                f"{column!r} is text with {values.nunique():,} values, and a formula takes "
                f"{MAX_COEFFICIENTS:,}. Convert it to numbers, or use pk.iid({column!r})."
            )


def _evaluated(spec: Any, table: pd.DataFrame, text: str) -> Any:
    from formulaic.errors import DataMismatchWarning, FormulaicError

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", DataMismatchWarning)  # an unseen category
        try:
            rows = table.reset_index(drop=True)
            return spec.update(na_action="ignore").get_model_matrix(rows, context=_MATH)
        except (FormulaicError, DataMismatchWarning, TypeError, ValueError) as error:
            raise DataError(f"Cannot evaluate the formula {text.strip()!r}: {error}") from None
