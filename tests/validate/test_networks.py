"""The large networks against pyAgrum, and long runs of the blocks that large networks get."""

import numpy as np
import pandas as pd
import pytest

from pgmkit import discrete
from pgmkit.discrete.samplers import blocks
from tests.discrete.oracles import assert_matches_pyagrum, simulated_evidence

pytestmark = pytest.mark.validate


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize("name", ["barley", "diabetes", "munin", "munin1"])
def test_marginals_match_pyagrum(shared_data, tmp_path, name, observed):
    assert_matches_pyagrum(shared_data / "networks" / "bif" / f"{name}.bif.gz", observed, tmp_path)


@pytest.mark.parametrize("name", ["alarm", "hepar2", "andes", "pigs"])
def test_partial_blocks_converge_to_the_exact_marginals(shared_data, monkeypatch, name):
    monkeypatch.setattr(blocks, "_ONCE", 1)
    network = discrete.read(shared_data / "networks" / "bif" / f"{name}.bif.gz")
    evidence = simulated_evidence(network)
    draws = network.sample(10_000, evidence, seed=1)
    assert draws.attrs["converged"]
    assert not draws.attrs["independent"]
    estimates, exact = (
        pd.concat(discrete.frequencies(draws)),
        pd.concat(network.marginals(evidence)),
    )
    ess = draws["diagnostics"]["ess"].to_series().fillna(40_000)
    error = np.sqrt((exact * (1 - exact)).div(ess, level=0))
    assert ((estimates - exact).abs() <= 5 * error + 1e-4).all()
