import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgmkit import discrete
from pgmkit.discrete import BayesianNetwork, Factor, FormatError, formats
from pgmkit.errors import DataError, LimitError
from tests.discrete.oracles import chest, generators, grid, random_network

BIF = """network "rain" { property a = "b; {c}"; }
variable rain { type discrete [ 2 ] { yes, no }; }  // a comment
variable wet { type discrete [ 3 ] { very wet, <5, a/b }; property p = (1, 2); }
probability ( rain ) { table 0.2, 0.8; }
/* another
   comment */ probability ( wet | rain ) {
  (no) 0.1, 0.2, 0.7;
  (yes) 0.6, 0.3, 0.1;
}
"""
NET = """net { note = "100% {odd}; text"; }
node rain { states = ("yes" "no"); }  % a comment
discrete node wet { states = ("very wet" "<5" "a/b"); }
potential (rain |) { data = (0.2 0.8); }
potential (wet | rain) { data = ((0.6 0.3 0.1)
                                 (0.1 0.2 0.7)); }
"""
XML = """<?xml version="1.0"?><BIF VERSION="0.3"><NETWORK>
<VARIABLE><NAME>rain</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE><NAME>wet</NAME><OUTCOME>very wet</OUTCOME><OUTCOME>&lt;5</OUTCOME>
<OUTCOME>a/b</OUTCOME></VARIABLE><DEFINITION><FOR>rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><TABLE>0.6 0.3 0.1
0.1 0.2 0.7</TABLE></DEFINITION></NETWORK></BIF>
"""
UAI = "BAYES\n2\n2 3\n2\n1 0\n2 0 1\n2\n0.2 0.8\n6\n0.6 0.3 0.1\n0.1 0.2 0.7\n"
SAMPLES = {"bif": BIF, "net": NET, "xml": XML, "uai": UAI}
ROWS = "(no) 0.1, 0.2, 0.7;\n  (yes) 0.6, 0.3, 0.1;"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("networks")


def read(folder, ending, content):
    path = folder / f"file.{ending}"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return discrete.read(path)


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        *SAMPLES.items(),
        *(
            (ending.upper(), "\ufeff" + text.replace("\n", "\r\n"))
            for ending, text in SAMPLES.items()
        ),
        ("bif", BIF.replace(ROWS, "table 0.6 0.1 0.3 0.2 0.1 0.7;")),
        ("bif", BIF.replace("(no)", "default")),
        ("bif", BIF.replace("( wet | rain )", '( "wet" "rain" )')),
    ],
)
def test_one_network_in_every_spelling(folder, ending, text):
    network = read(folder, ending, text)
    np.testing.assert_allclose(network.factors[1].values, [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]])
    assert ending.lower() == "uai" or network.states["wet"] == ("very wet", "<5", "a/b")


@given(generators, st.sampled_from(list(SAMPLES)), st.sampled_from(["", ".gz"]))
def test_round_trips_are_exact(folder, rng, ending, zipped):
    network = random_network(rng, directed=None if ending == "uai" else True)
    discrete.write(network, path := folder / f"out.{ending}{zipped}")
    again = discrete.read(path)
    assert type(again) is type(network)
    np.testing.assert_allclose(again.joint().values, network.joint().values)
    assert ending == "uai" or again.factors == network.factors


@settings(max_examples=150)
@given(
    st.lists(
        st.text('a1 ,;|(){}[]"\\/*%<&é\n\t', min_size=1, max_size=4),
        min_size=2,
        max_size=2,
        unique=True,
    ),
    st.sampled_from(["bif", "net", "xml"]),
)
def test_any_name_survives_or_is_refused(folder, names, ending):
    first = Factor({names[0]: names}, [0.5, 0.5])
    network = BayesianNetwork([first, Factor(dict.fromkeys(names, names), [0.1, 0.9, 0.3, 0.7])])
    try:
        discrete.write(network, path := folder / f"names.{ending}")
    except DataError:
        assert ending != "net"
    else:
        assert discrete.read(path).factors == network.factors


@pytest.mark.parametrize(
    ("ending", "old", "new", "line", "message"),
    [
        ("bif", "(no) 0.1, 0.2, 0.7;", "", 6, "no row for wet given rain=no"),
        ("bif", "(yes) 0.6", "(no) 0.6", 8, "repeats the row of wet on line 7"),
        ("bif", "(yes) 0.6", "(maybe) 0.6", 8, "not a state of rain"),
        ("bif", "0.6, 0.3", "0.6, 0.4", 8, "sum to 1.1"),
        ("bif", "0.6, 0.3", "0.9", 8, "needs 3 probabilities"),
        ("bif", "0.6, 0.3", "nan, 0.3", 8, "'nan' is not a finite"),
        ("bif", "0.7;", "0.7", 7, "ends in ';'"),
        ("bif", "[ 3 ]", "[ 5 ]", 3, "5 states"),
        ("bif", "| rain", "| snow", 6, "'snow' is not declared"),
        ("bif", "probability ( rain ) { table 0.2, 0.8; }", "", 2, "rain has no table"),
        ("bif", "( rain ) { table", "( rain | wet ) { default", 4, "cycle"),
        ("net", "0.2 0.7", "0.2 0.6", 6, "sum to 0.9"),
        ("net", "0.2 0.7", "0.9", 5, "needs 6 numbers"),
        ("net", "discrete node", "continuous node", 3, "discrete chance node"),
        ("net", "data = (0.2 0.8);", "", 4, "no data"),
        ("xml", "0.2 0.7", "0.2 x", 6, "'x'"),
        ("xml", "</GIVEN>", "", 6, "mismatched tag"),
        ("xml", "<BIF ", '<!DOCTYPE BIF [<!ENTITY a "b">]><BIF ', 1, "entities"),
        ("uai", "2 0 1", "2 0 7", 6, "'7' is not declared"),
        ("uai", "\n6\n", "\n5\n", 9, "needs 6 numbers"),
        ("uai", " 0.7", "", 11, "end of the file"),
        ("uai", " 0.7", " 0.7\n1", 12, "Expected the end"),
    ],
)
def test_a_malformed_file_gets_its_line(folder, ending, old, new, line, message):
    with pytest.raises(FormatError, match=rf"file\.{ending}, line {line}: .*{message}"):
        read(folder, ending, SAMPLES[ending].replace(old, new))


@pytest.mark.parametrize("ending", SAMPLES)
def test_fuzzed_files_are_read_or_refused_with_a_line(folder, ending):
    rng = np.random.default_rng(0)
    original = re.findall(rb"[\w.]+|\W", SAMPLES[ending].encode())
    spare = [
        *original,
        b"",
        b"0",
        b"-1",
        b"1e999",
        b"1e308",
        b"9" * 5000,
        b"\xff",
        b"\0",
        b"MARKOV",
    ]
    for _ in range(500):
        pieces = list(original)
        for start in rng.integers(len(pieces), size=rng.integers(1, 4)):
            pieces[start : start + rng.choice([0, 1, 1, 8])] = [spare[rng.integers(len(spare))]]
        try:
            network = read(folder, ending, b"".join(pieces))
        except FormatError as error:
            assert 1 <= error.line <= b"".join(pieces).count(b"\n") + 1
        else:
            assert all(np.isfinite(factor.values).all() for factor in network.factors)


@pytest.mark.parametrize("ending", SAMPLES)
@pytest.mark.parametrize("piece", ["/* ", '"', '\\"', "(", " ", "<a>", "property ", "1 ", "{"])
def test_long_repetitions_do_not_hang(folder, ending, piece):
    text = SAMPLES[ending]
    with pytest.raises(FormatError):
        read(folder, ending, text[: text.index("0.6")] + piece * 30_000)


def test_small_files_that_declare_huge_networks_are_refused(folder, monkeypatch):
    with pytest.raises(LimitError, match="line 1"):
        read(folder, "uai", "MARKOV 1 999999999999 0")
    with pytest.raises(LimitError, match="entries"):
        read(folder, "uai", "MARKOV 3 1000 1000 1000 1 3 0 1 2")
    monkeypatch.setattr(formats, "MAX_BYTES", 1000)
    with pytest.raises(LimitError, match="MB"):
        read(folder, "bif.gz", gzip.compress(b" " * 2000))


def test_unreadable_files(folder):
    with pytest.raises(DataError, match="Could not read"):
        discrete.read(folder / "absent.bif")
    with pytest.raises(DataError, match="Could not read"):
        read(folder, "bif.gz", gzip.compress(BIF.encode())[:-20])
    with pytest.raises(DataError, match=r"must end in \.bif"):
        read(folder, "txt", BIF)
    with pytest.raises(DataError, match=r"only a \.uai"):
        discrete.write(grid(2, 1), folder / "grid.bif")


def test_uai_evidence(folder):
    network, path = chest(), folder / "case.evid"
    discrete.write_evidence({"smoke": "no", "asia": "yes"}, path, network)
    assert path.read_text() == "2 2 1 0 0\n"
    path.write_text("1\n2 2 1 0 0\n")
    assert discrete.read_evidence(path, network) == {"smoke": "no", "asia": "yes"}
    for text in ("1 2 2", "1 8 0", "2 0 1 0 0", "2 0 1", "", "1 0 1 2 1"):
        path.write_text(text)
        with pytest.raises(FormatError, match="line 1"):
            discrete.read_evidence(path, network)
