"""Statements about variables, combined with `&`, `|` and `~`."""

from dataclasses import dataclass

from pgmkit.discrete.names import State
from pgmkit.errors import ModelError


class Event:
    """Something that is true or false of each joint state."""

    def __and__(self, other: "Event") -> "Event":
        return Gate("and", (self, other)) if isinstance(other, Event) else NotImplemented

    def __or__(self, other: "Event") -> "Event":
        return Gate("or", (self, other)) if isinstance(other, Event) else NotImplemented

    def __invert__(self) -> "Event":
        return Gate("not", (self,))

    def __bool__(self) -> bool:
        raise ModelError("Combine events with &, | and ~, not with `and`, `or` and `not`.")


class Is(Event):
    """`variable` takes one of `states`: `Is("smoke", "yes") & ~Is("age", "young", "adult")`."""

    def __init__(self, variable: str, *states: State) -> None:
        if not states:
            raise ModelError(f"Name at least one state: Is({variable!r}, state).")
        self.variable, self.states = variable, states

    def __repr__(self) -> str:
        return f"Is({', '.join(map(repr, (self.variable, *self.states)))})"


@dataclass(frozen=True, eq=False)
class Gate(Event):
    operator: str
    operands: tuple[Event, ...]
