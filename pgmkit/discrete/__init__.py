"""Discrete Bayesian and Markov networks, and finite Markov chains."""

from pgmkit.discrete.bayesian import BayesianNetwork
from pgmkit.discrete.chain import MarkovChain
from pgmkit.discrete.draws import frequencies, to_frame
from pgmkit.discrete.errors import FormatError, ImpossibleEvidenceError
from pgmkit.discrete.events import Event, Is
from pgmkit.discrete.factor import Factor
from pgmkit.discrete.formats import read, read_evidence, write, write_evidence
from pgmkit.discrete.markov import MarkovNetwork
from pgmkit.discrete.network import Independence, Network
from pgmkit.discrete.samplers.density import metropolis, random_walk

__all__ = [
    "BayesianNetwork",
    "Event",
    "Factor",
    "FormatError",
    "ImpossibleEvidenceError",
    "Independence",
    "Is",
    "MarkovChain",
    "MarkovNetwork",
    "Network",
    "frequencies",
    "metropolis",
    "random_walk",
    "read",
    "read_evidence",
    "to_frame",
    "write",
    "write_evidence",
]
