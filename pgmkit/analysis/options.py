"""A section of an analysis file as the arguments of a Python function."""

import ast
import difflib
import inspect
import types
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from pgmkit import priors
from pgmkit.errors import ModelError, listing

Section = dict[str, Any]

_PRIORS = {
    name: found
    for name, found in vars(priors).items()
    if isinstance(found, type)
    and issubclass(found, priors.Prior | priors.Fixed | priors.Dirichlet)
    and found is not priors.Prior
    and not name.startswith("_")
}


def one_of(word: Any, known: Collection[str], where: str, what: str = "key") -> str:
    if isinstance(word, str) and word in known:
        return word
    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(str(word).lower(), by_lower, 1)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    raise ModelError(f"{where} has no {what} {word!r}.{hint} It takes {listing(known, 30)}.")


def table(value: Any, where: str) -> Section:
    if not isinstance(value, dict):
        raise ModelError(f"{where} must be one section of keys, with its name in single brackets.")
    return dict(value)


def tables(value: Any, where: str) -> list[Section]:
    if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise ModelError(f"Write each of these sections with double brackets, as {where}.")
    return [dict(each) for each in value]


def take(section: Section, key: str, where: str) -> str:
    """Remove and return a text that the section must have."""
    if not isinstance(section.get(key), str):
        found = f" It has {listing(section)}." if section and key not in section else ""
        raise ModelError(f'{where} needs {key} = "...".{found}')
    return section.pop(key)


def checked(
    section: Section, function: Callable[..., Any], where: str, supplied: Collection[str] = ()
) -> Section:
    """The section, if its keys and types suit the parameters of `function` not `supplied`."""
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in supplied and parameter.kind is not parameter.VAR_KEYWORD
    }
    for key, value in section.items():
        hint = parameters[one_of(key, parameters, where)].annotation
        if not _suits(value, hint):
            raise ModelError(
                f"In {where}, {key} cannot be {value!r}. Text goes in quotes; numbers, true and "
                f"false do not. The type is {inspect.formatannotation(hint)}."
            )
    needed = [name for name, p in parameters.items() if p.default is p.empty]
    if absent := [name for name in needed if name not in section]:
        raise ModelError(f"{where} needs the key {listing(map(repr, absent))}.")
    return section


def _suits(value: Any, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(_suits(value, each) for each in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is tuple:
        return isinstance(value, list) and (... in arguments or len(value) == len(arguments))
    if origin in (bool, int, float):
        return type(value) is origin or (type(value) is int and origin is float)
    if origin is Sequence:
        return isinstance(value, list) and all(_suits(each, arguments[0]) for each in value)
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)


def prior(value: Any, where: str) -> Any:
    """Text such as "Normal(0, 1)" as a prior, also within lists and tables. Nothing is run."""
    if isinstance(value, Mapping):
        return {key: prior(each, f"{where}.{key}") for key, each in value.items()}
    if isinstance(value, list):
        return [prior(each, where) for each in value]
    if not isinstance(value, str):
        return value
    name = value.partition("(")[0].strip().removeprefix("pk.")
    family = _PRIORS[one_of(name, _PRIORS, where, "prior")]
    try:
        call: Any = ast.parse(value.strip(), mode="eval").body
        named = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
        return family(*map(ast.literal_eval, call.args), **named)
    except (SyntaxError, AttributeError, TypeError, ValueError) as error:
        raise ModelError(
            f'{where} = "{value}" is not a prior such as "Normal(0, 1)": {error}'
        ) from None
