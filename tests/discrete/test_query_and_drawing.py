from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from pgmkit import discrete
from pgmkit.cli import main
from pgmkit.errors import LimitError
from pgmkit.io.tables import read_labels
from tests.discrete.oracles import chest, grid, posterior

LUNG = posterior(chest(), ["lung"], {"smoke": "yes", "xray": "yes"})


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    discrete.write(chest(), "chest.bif")
    (tmp_path / "cases.csv").write_text("xray;dysp\nyes;\nno;yes\n")
    (tmp_path / "xray.evid").write_text("1 6 0")

    def run(words):
        assert main(["query", "chest.bif", *words.split(), "-o", "answer.csv"]) == 0
        return pd.read_csv("answer.csv")

    return run


def test_marginals_are_printed(ask, capsys):
    assert main(["query", "chest.bif", "lung", "-g", "smoke=yes", "--given", "xray=yes"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split() == ["lung", "yes", f"{LUNG[0]:.7g}"]


def test_each_question(ask):
    given = "-g smoke=yes --evidence xray.evid"
    np.testing.assert_allclose(ask(f"lung {given} --sample 5000")["probability"], LUNG, atol=0.02)
    joint = ask(f"lung tub {given} --joint")
    np.testing.assert_allclose(joint.groupby("lung", sort=False)["probability"].sum(), LUNG)
    assert ask(f"lung {given} --map").values.tolist() == [["lung", "yes"]]
    assert ask("-g smoke=yes --log-evidence").iat[0, 0] == pytest.approx(np.log(0.5))


def test_a_table_of_cases(ask):
    given = "-g smoke=yes --cases cases.csv"
    for words in ("lung", "lung --joint"):
        np.testing.assert_allclose(ask(f"{words} {given}").query("case == 1")["probability"], LUNG)
    assert len(ask(f"lung tub {given} --joint")) == 8
    assert ask(f"lung {given} --map")["lung"].tolist() == ["yes", "no"]
    assert list(ask("--cases cases.csv --log-partition")) == ["case", "log_partition"]


@pytest.mark.parametrize("rare", ["-", "NA", "None", "1.0", "01", "very high", "Total", "(x)"])
def test_a_case_is_read_as_the_state_that_it_spells(tmp_path, rare):
    states = {"sign": [rare, "other"], "ill": ["yes", "no"]}
    network = discrete.MarkovNetwork([discrete.Factor(states, [[9, 1], [1, 9]])])
    (tmp_path / "cases.csv").write_text(f"sign,ill\n{rare},\nn/a,\n{rare}\n")
    cases = read_labels(tmp_path / "cases.csv", network.states)
    np.testing.assert_allclose(network.marginals(cases)["ill"]["yes"], [0.9, 0.5, 0.9])


def test_variables_may_follow_the_options(ask):
    np.testing.assert_allclose(ask("-g smoke=yes lung -g xray=yes")["probability"], LUNG)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-g smoke", "VARIABLE=STATE"),
        ("-g smoke=yes -g smoke=no", "twice"),
        ("-g tub=yes -g either=no", "probability zero"),
        ("-g xray=no --cases cases.csv", "both given"),
        ("--cases cases.csv -o ./cases.csv", "would replace the input"),
        ("lungs", "not a variable"),
        ("--memory 1e-9", "--sample"),
    ],
)
def test_mistakes_get_a_message(ask, capsys, words, message):
    assert main(["query", "chest.bif", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_picture_shows_each_marginal_in_a_box_of_its_own(tmp_path):
    figure = chest().draw({"smoke": "yes", "xray": "yes"})
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert texts[texts.index("lung") + 2] == f"{LUNG[0]:.1%}"
    boxes = [patch.get_bbox() for patch in figure.axes[0].patches if patch.zorder == 2]
    assert len(boxes) == 8
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    odd = discrete.MarkovNetwork([discrete.Factor({r"$\x$": range(20)}, np.ones(20))]).draw()
    odd.savefig(tmp_path / "odd.png")
    assert "13 others" in [text.get_text() for text in odd.axes[0].texts]
    with pytest.raises(LimitError):
        grid(16, 1).draw()
