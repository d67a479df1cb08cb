"""Effects of areas, periods and groups. Each is a value that `Model(terms=[...])` takes."""

from pgmkit.terms.autoregressive import AR1, SpaceTimeAR
from pgmkit.terms.base import BoundTerm, Term
from pgmkit.terms.bym import BYM
from pgmkit.terms.bym2 import BYM2
from pgmkit.terms.car import CAR, Leroux
from pgmkit.terms.icar import ICAR
from pgmkit.terms.iid import IID
from pgmkit.terms.interaction import Interaction
from pgmkit.terms.noise import Noise
from pgmkit.terms.random_walk import RW1, RW2
from pgmkit.terms.seasonal import Seasonal

icar, bym, bym2, car, leroux = ICAR, BYM, BYM2, CAR, Leroux
rw1, rw2, ar1, seasonal, iid, noise = RW1, RW2, AR1, Seasonal, IID, Noise
interaction, spacetime_ar = Interaction, SpaceTimeAR

TERMS: dict[str, type[Term]] = {
    term.kind: term
    for terms in (
        (icar, bym, bym2, car, leroux),
        (rw1, rw2, ar1, seasonal, iid, noise),
        (interaction, spacetime_ar),
    )
    for term in terms
}

__all__ = ["TERMS", "BoundTerm", "Term"]
