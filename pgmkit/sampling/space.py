"""The unconstrained parameters as one vector, and the linear map that whitens it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pgmkit.program.fragments import Parameter

MAX_DENSE = 400  # beyond this, the dense map costs more for each gradient than it saves


def shortened(values: np.ndarray) -> np.ndarray:
    """To about eight figures. Stan reads a metric at every restart, at a cost for each digit."""
    decimals = 7 - np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros(values.shape)))
    scale = 10.0 ** decimals.clip(-300, 300)
    return np.rint(values * scale) / scale


@dataclass(frozen=True, eq=False)
class Metric:
    """The first entries of a point are `shift + factor @ whitened`.

    The rest have `scales`, around `following @ leading @ whitened` if there are leads.
    """

    shift: np.ndarray
    factor: np.ndarray
    scales: np.ndarray
    leading: np.ndarray = field(default_factory=lambda: np.empty(0))  # (lead, whitened)
    following: np.ndarray = field(default_factory=lambda: np.empty(0))  # (loose, lead)

    def __post_init__(self) -> None:
        object.__setattr__(self, "factor", shortened(self.factor))
        if not self.leading.size:
            object.__setattr__(self, "leading", np.empty((0, len(self.shift))))
            object.__setattr__(self, "following", np.empty((len(self.scales), 0)))

    def whiten(self, points: np.ndarray) -> np.ndarray:
        """Points (..., D) as Stan's own parameters."""
        n = len(self.shift)
        whitened = np.linalg.solve(self.factor, (points[..., :n] - self.shift).T).T
        return np.concatenate([whitened, points[..., n:] - self._drift(whitened)], axis=-1)

    def unwhiten(self, stan_points: np.ndarray) -> np.ndarray:
        whitened, loose = np.split(stan_points, [len(self.shift)], axis=-1)
        dense = self.shift + whitened @ self.factor.T
        return np.concatenate([dense, loose + self._drift(whitened)], axis=-1)

    def stretched(self, by: np.ndarray, scales: np.ndarray) -> "Metric":
        """The same leads, with `by @ whitened` in place of `whitened`."""
        return Metric(self.shift, self.factor @ by, scales, self.leading @ by, self.following)

    def _drift(self, whitened: np.ndarray) -> np.ndarray:
        return whitened @ self.leading.T @ self.following.T

    @property
    def stan_scales(self) -> np.ndarray:
        return np.r_[np.ones(len(self.shift)), self.scales]


class Space:
    """Parameters of interest, then small latent effects, go through the dense map and lie first."""

    def __init__(self, parameters: Sequence[Parameter], data: Mapping[str, Any]) -> None:
        dense, self.n_dense = [], 0
        for p in sorted(parameters, key=lambda p: (bool(p.shape), p.latent, p.size)):
            if not p.shape or self.n_dense + p.size <= MAX_DENSE:
                dense.append(p)
                self.n_dense += p.size
        names = {p.name for p in dense}
        self._loose = [p for p in parameters if p.name not in names]
        ordered = dense + self._loose
        ends = np.cumsum([p.size for p in ordered]).tolist()
        self.where = {
            p.name: slice(end - p.size, end) for p, end in zip(ordered, ends, strict=True)
        }
        self._starts = {f"{n}_start": (at.start + 1) * (n in names) for n, at in self.where.items()}
        self._n_rows = {p.name: data[p.shape[0]] for p in self._loose if len(p.shape) == 2}
        self.centre = np.concatenate([np.broadcast_to(p.centre, p.size) for p in ordered])
        self.spread = np.concatenate([np.broadcast_to(p.spread, p.size) for p in ordered])
        self.latent_names = [p.name for p in ordered if p.latent]
        self.is_latent = np.concatenate([np.full(p.size, p.latent) for p in ordered])

    @cached_property
    def first_metric(self) -> Metric:
        n = self.n_dense
        return Metric(self.centre[:n], np.diag(self.spread[:n]), self.spread[n:])

    def data(self, metric: Metric) -> dict[str, Any]:
        """What the preconditioned program needs beside the model's own data."""
        dense = {"n_whitened": self.n_dense, "shift": metric.shift, "factor": metric.factor}
        dense |= {"n_leads": len(metric.leading), "leading": metric.leading}
        for name in self.latent_names:
            at, own = self.where[name], metric.following[:0]
            if at.start >= self.n_dense:
                own = metric.following[at.start - self.n_dense : at.stop - self.n_dense]
            own = own if own.any() else own[:0]
            dense |= {f"{name}_n_following": len(own), f"{name}_following": own}
        return dense | self._starts

    def init(self, stan_point: np.ndarray) -> dict[str, np.ndarray]:
        values = {"whitened": stan_point[: self.n_dense]}
        for p in self._loose:
            own = stan_point[self.where[p.name]]
            shape = (self._n_rows[p.name], -1) if p.name in self._n_rows else (-1,)
            values[f"{p.name}_loose"] = own.reshape(shape, order="F")
        return values

    def inits(self, stan_points: np.ndarray) -> dict[str, np.ndarray]:
        each = [self.init(point) for point in stan_points]
        return {name: np.array([init[name] for init in each]) for name in each[0]}

    def stan_points(self, variables: Mapping[str, np.ndarray]) -> np.ndarray:
        """(draw, D) from Stan's output."""
        names = ["whitened"] * bool(self.n_dense) + [f"{p.name}_loose" for p in self._loose]
        return np.hstack([variables[n].reshape(len(variables[n]), -1, order="F") for n in names])
