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
_SYNTAX: tuple[type, ...] = (
    ast.Expression,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.Constant,
    ast.Call,
    ast.Name,
)
_SYNTAX += (ast.keyword, ast.List, ast.Load, ast.operator, ast.unaryop, ast.cmpop)


def split_formula(formula: str) -> tuple[list[str], str]:
    """The outcome columns and the right-hand side."""
    if not isinstance(formula, str) or formula.count("~") != 1:
        raise ModelError(f"A formula looks like 'deaths ~ poverty + income', not {formula!r}.")
    left, right = formula.split("~")
    outcomes = [name.strip().strip("`") for name in re.findall(r"\s*`[^`]*`\s*|[^+]+", left)]
    if not outcomes or "" in outcomes or len(set(outcomes)) < len(outcomes):
        raise ModelError(f"The formula {formula!r} must name each outcome once, before the ~.")
    return outcomes, right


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
    categories: list[str]  # those of the columns that are not numbers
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
            reason = str(error).partition("\n")[0]  # the rest is coloured for a terminal
            raise ModelError(
                f"Cannot read the formula {text!r}: {reason}\nPut a name with spaces in "
                "`backticks`. A formula holds only fixed effects: exposure= takes an offset, and "
                "terms= takes effects of groups, space and time."
            ) from None
        columns = list(dict.fromkeys(name for f in factors for name in _columns_in(f, table)))
        _refuse_carets(text, factors)
        require_columns(table, columns, "the formula")
        if "Intercept" in columns:
            raise ModelError("The formula adds its own intercept. Remove or rename 'Intercept'.")
        categories = [column for column in columns if _is_category(table, column, text)]
        plain = _plain(table, columns, categories)
        if constant := [column for column in categories if plain[column].nunique() == 1]:
            raise ModelError(f"The category {constant[0]!r} has one value, so it has no slope.")
        spec = _evaluated(formulaic.ModelSpec(formula=formula), plain, text).model_spec
        sources = {name: str(part.term) for part in spec.structure for name in part.columns}
        has_intercept = sources.pop("Intercept", None) is not None
        return cls(spec, columns, categories, list(sources), list(sources.values()), has_intercept)

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """(row, coefficient), without the intercept's column."""
        if not self.names:
            return np.empty((len(table), 0))
        plain = _plain(table, self.columns, self.categories)
        evaluated = _evaluated(self.spec, plain, str(self.spec.formula))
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


def _is_category(table: pd.DataFrame, column: str, text: str) -> bool:
    """Text is one, unless it spells numbers. Codes with leading zeros are not numbers."""
    values = table[column]
    if values.dtype.kind in "Mm":
        raise DataError(f"{column!r} holds dates. Use it in a time term, or count the days.")
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if re.search(rf"\bC\(\s*`?{re.escape(column)}`?\s*[,)]", text):
        return True
    if pd.api.types.is_numeric_dtype(values):
        return False
    words = pd.to_numeric(values, errors="coerce").isna().mean()
    if values.astype(str).str.match(r"\s*0\d").any():
        return True
    return bool(words >= 0.5 or (words >= 0.2 and values.nunique() <= 12))


def _plain(table: pd.DataFrame, columns: list[str], categories: list[str]) -> pd.DataFrame:
    """Floats, which cannot overflow as integers do, and categories without unused values."""
    require_columns(table, columns, "the formula")
    plain = pd.DataFrame(index=pd.RangeIndex(len(table)))
    for column in columns:
        values = table[column]
        if pd.api.types.infer_dtype(values) == "string":
            values = values.str.strip().replace("", None)
        refuse_rows(table, values.isna().to_numpy(), f"The covariate {column!r} is missing")
        if column not in categories:
            plain[column] = numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
            remedy = "If it is a category, convert it with .astype('category')."
            fault = f"The covariate {column!r} is not a number"
            refuse_rows(table, np.isnan(numbers), fault, remedy)
        elif values.nunique() > MAX_COEFFICIENTS:
            raise LimitError(
                f"{column!r} is text with {values.nunique():,} values, and a formula takes "
                f"{MAX_COEFFICIENTS:,}. Convert it to numbers, or use pk.iid({column!r})."
            )
        else:
            plain[column] = pd.Categorical(values).remove_unused_categories()
    return plain


def _refuse_carets(text: str, factors: list[Any]) -> None:
    """Formulas read x^2 as plain x, and Python reads it as a bitwise operation."""
    outside_calls = re.sub(r"`[^`]*`", "x", text)
    while (shorter := re.sub(r"\([^()]*\)", "[]", outside_calls)) != outside_calls:
        outside_calls = shorter
    in_calls = any("^" in re.sub(r"`[^`]*`", "", f.expr) for f in factors if "(" in f.expr)
    if in_calls or re.search(r"\w\s*(\^|\*\*)", outside_calls):
        raise ModelError(f"Write a power in the formula {text.strip()!r} as I(x**2).")


def _evaluated(spec: Any, table: pd.DataFrame, text: str) -> Any:
    from formulaic.errors import DataMismatchWarning, FormulaicError

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", DataMismatchWarning)  # an unseen category
        try:
            return spec.update(na_action="ignore").get_model_matrix(table, context=_MATH)
        except (FormulaicError, DataMismatchWarning, TypeError, ValueError) as error:
            raise DataError(f"Cannot evaluate the formula {text.strip()!r}: {error}") from None
