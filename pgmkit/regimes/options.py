"""What a user says about regimes."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

from pgmkit.errors import LimitError, ModelError
from pgmkit.priors import Fixed

MAX_STATES = 50
_SHARING = ("shared", "separate", "pooled")


@dataclass(frozen=True)
class Regimes:
    """A hidden Markov chain over `time`: one for each value of `by`, or one for all rows.

    `switch` lists what differs between states: "intercept", "scale" and covariates. `levels`,
    `transition` and `initial` are each "shared" by the series, "separate" or "pooled"; `initial`
    may also be "stationary" or a list of probabilities. `covariates`, such as "rain + season",
    shift the log odds of moving. Without `memory`, the model is a plain mixture.
    """

    n_states: int
    time: str | None = None
    by: str | None = None
    _: KW_ONLY
    switch: Any = ("intercept",)
    levels: str = "shared"
    transition: str = "shared"
    initial: Any = "shared"
    covariates: str | None = None
    memory: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.n_states, Integral) or self.n_states < 1:
            raise ModelError(f"The number of states must be 1 or more, not {self.n_states!r}.")
        if self.n_states > MAX_STATES:
            raise LimitError(f"Regimes takes at most {MAX_STATES} states, not {self.n_states}.")
        if isinstance(self.covariates, list | tuple):
            object.__setattr__(self, "covariates", " + ".join(f"`{c}`" for c in self.covariates))
        for option in ("time", "by", "covariates"):
            if not isinstance(getattr(self, option), str | None):
                raise ModelError(f"Regimes' {option}= takes the name of one column of the data.")
        switch = (self.switch,) if isinstance(self.switch, str) else tuple(self.switch)
        object.__setattr__(self, "switch", switch)
        object.__setattr__(self, "n_states", int(self.n_states))
        if not isinstance(self.initial, str | Fixed):
            object.__setattr__(self, "initial", Fixed(self.initial))
        if not switch:
            raise ModelError("Nothing switches, so the states cannot be told apart: give switch=.")
        if self.time is None and self.memory:
            raise ModelError("Regimes needs time=, the column of periods, or memory=False.")
        for option in ("levels", "transition", "initial"):
            self._check_sharing(option)
        if self.levels != "shared" and "intercept" not in switch:
            raise ModelError(f"levels={self.levels!r} needs 'intercept' in switch=.")
        if not self.memory and (
            self.covariates or self.transition != "shared" or self.initial == "stationary"
        ):
            raise ModelError("A mixture has no transitions. Its weights follow initial=.")

    def _check_sharing(self, option: str) -> None:
        value = getattr(self, option)
        choices = _SHARING + ("stationary",) * (option == "initial")
        if isinstance(value, Fixed) and option == "initial":
            return
        if value not in choices:
            raise ModelError(f"Regimes' {option}= is one of {', '.join(choices)}, not {value!r}.")
        if value in _SHARING[1:] and self.by is None:
            raise ModelError(f"{option}={value!r} needs by=, the column that tells series apart.")
