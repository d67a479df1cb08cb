"""Real networks, against pyAgrum and published answers. The slow ones are in tests/validate."""

import numpy as np
import pandas as pd
import pytest

from pgmkit import discrete
from pgmkit.errors import ConvergenceWarning
from tests.discrete.oracles import assert_matches_pyagrum, chest, simulated_evidence

QUICK = "alarm andes asia cancer earthquake hepar2 pathfinder pigs sachs survey water"
# Base 10. Exact elimination confirmed the optimum for all but two, which have a solver's best.
BEST_SCORES = {
    "Alchemy_11": 583.6918,
    "Grids_11": 168.4606,
    "Grids_12": 302.1929,
    "ObjectDetection_11": -104.8209,
    "Pedigree_11": -28.5524,
    "Promedus_14": -8.0643,
    "Segmentation_11": -24.3365,
}


@pytest.fixture
def folder(shared_data):
    return shared_data / "networks"


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize("name", QUICK.split())
def test_marginals_match_pyagrum(folder, tmp_path, name, observed):
    assert_matches_pyagrum(folder / "bif" / f"{name}.bif.gz", observed, tmp_path)


@pytest.mark.parametrize("name", BEST_SCORES)
def test_the_uai_competition(folder, name):
    path = folder / "uai" / f"{name}.uai"
    network = discrete.read(path)
    evidence = discrete.read_evidence(f"{path}.evid", network)
    published, marginals = (
        np.array(path.with_suffix(f".uai.{task}").read_text().split()[1:], dtype=float)
        for task in ("PR", "MAR")
    )
    assert network.log_partition(evidence) / np.log(10) == pytest.approx(published[0], rel=3e-6)
    ours = np.concatenate([[len(p), *p] for p in network.marginals(evidence).values()])
    np.testing.assert_allclose(ours, marginals[1:], rtol=0, atol=1e-6)
    score = network.log_score(network.map(evidence)) / np.log(10)
    assert score == pytest.approx(BEST_SCORES[name], abs=1e-4)


def test_files_from_other_programs(folder):
    burglary = discrete.read(folder / "xmlbif" / "aima-alarm.xml")
    assert burglary.marginals({"J": True, "M": True})["B"]["true"] == pytest.approx(0.284, abs=5e-4)
    dog = discrete.read(folder / "xmlbif" / "dog-problem.xml")
    assert dog.table("light-on")[{"family-out": "false", "light-on": "true"}] == 0.05
    clinic = discrete.read(folder / "hugin" / "chest_clinic.net")
    np.testing.assert_allclose(clinic.query(list("ATSLBEXD")).values, chest().joint().values)
    golf = discrete.read(folder / "hugin" / "golf.net")
    assert golf.marginals()["Result"]["miss"] == pytest.approx((0.1 + 0.3) / 6)
    assert len(discrete.read(folder / "hugin" / "cancer.net").variables) == 5


@pytest.mark.parametrize("ending", ["bif", "xml", "net"])
def test_pyagrum_and_pgmkit_read_each_others_files(tmp_path, ending):
    import pyagrum as gum

    ours, theirs = (tmp_path / f"{who}.{ending.replace('xml', 'bifxml')}" for who in "ab")
    discrete.write(chest(), ours)
    loaded = gum.loadBN(str(ours))
    dysp = gum.getPosterior(loaded, target="dysp").toarray()
    np.testing.assert_allclose(dysp, chest().marginals()["dysp"], atol=1e-6)
    gum.saveBN(loaded, str(theirs))
    joint = discrete.read(theirs).query(chest().variables)
    np.testing.assert_allclose(joint.values, chest().joint().values, atol=1e-6)


def test_pigs_traps_single_updates_but_not_blocks(folder):
    pigs = discrete.read(folder / "bif" / "pigs.bif.gz")
    evidence = simulated_evidence(pigs)
    with pytest.warns(ConvergenceWarning, match="disagree"):
        pigs.sample(200, evidence, blocks=[], warmup=50, seed=1)
    draws = pigs.sample(1000, evidence, seed=1)
    assert draws.attrs["converged"]
    estimates, exact = pd.concat(discrete.frequencies(draws)), pd.concat(pigs.marginals(evidence))
    np.testing.assert_allclose(estimates, exact, rtol=0, atol=0.035)


def test_sachs_tables_leave_out_the_cells_that_were_set(folder):
    cells = pd.read_csv(folder / "sachs" / "sachs_discrete.csv")
    edges = pd.read_csv(folder / "sachs" / "consensus_edges.csv")
    targets = cells["INT"].map(dict(enumerate(cells.columns[:11], 1)))
    network = discrete.BayesianNetwork.learn(edges, cells, prior=1, interventions=targets)
    free = cells[targets != "PKA"]
    counts = pd.crosstab(free["PKC"], free["PKA"]).to_numpy() + 1
    np.testing.assert_allclose(network.table("PKA").values, counts / counts.sum(axis=1)[:, None])
