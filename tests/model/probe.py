"""A model's compiled program, as a function of unconstrained points."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from pgmkit.assemble.likelihood import NOISE
from pgmkit.sampling.sample import target_of
from pgmkit.sampling.space import Metric
from pgmkit.sampling.target import Target
from pgmkit.stan_backend import Session, compile_program


@dataclass
class Probe:
    """A point has parameters, the latent variables behind effects, and those of the row noise."""

    target: Target
    stan: Session

    def __post_init__(self):
        space = self.target.space
        self.noise = np.arange(len(space.centre))[space.where.get(NOISE, slice(0))]
        self.latent = np.setdiff1d(np.flatnonzero(space.is_latent), self.noise)
        self.parameters = np.flatnonzero(~space.is_latent)

    def point(self, rng):
        space = self.target.space
        return space.centre + 0.6 * space.spread * rng.standard_normal(len(space.centre))

    def output(self, points):
        return self.stan.evaluate(self.target.space.inits(np.atleast_2d(points)))

    def values(self, points):
        return self.target.read(self.output(points))


@contextmanager
def probing(model):
    target = target_of(model.bound)
    n, n_all = target.space.n_dense, len(target.space.centre)
    identity = Metric(np.zeros(n), np.eye(n), np.ones(n_all - n))
    with Session(compile_program(target.code), target.data | target.space.data(identity)) as stan:
        yield Probe(target, stan)


def steps_from(point, entries, size=1.0):
    """The point, moved in each of those entries in turn."""
    points = np.tile(point, (len(entries), 1))
    points[np.arange(len(entries)), entries] += size
    return points


def one_draw(values, number=0):
    return {name: each[number] for name, each in values.items()}
