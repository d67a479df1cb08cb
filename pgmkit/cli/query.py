"""Answer a question about a discrete Bayesian or Markov network.

Prints the posterior marginals of the named variables, or of all, given the evidence.
For example: pgmkit query asia.bif lung tub --given smoke=yes --given xray=yes
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgmkit.errors import DataError, ModelError

if TYPE_CHECKING:
    import pandas as pd

    from pgmkit.discrete import Network

_QUESTIONS = {
    "joint": "the variables' joint distribution",
    "map": "the variables' most probable joint state",
    "log-evidence": "the natural log of the evidence's probability",
    "log-partition": "the natural log of the partition function, given the evidence",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", help="a .bif, .xml, .net or .uai file, gzipped or not")
    parser.add_argument("variables", nargs="*", help="the variables asked about (default: all)")
    parser.add_argument(
        "-g", "--given", action="append", default=[], metavar="VARIABLE=STATE", help="repeatable"
    )
    parser.add_argument("--evidence", metavar="FILE", help="a UAI evidence file")
    parser.add_argument(
        "--cases", metavar="TABLE", help="a CSV or workbook with one case of evidence in each row"
    )
    question = parser.add_mutually_exclusive_group()
    for name, meaning in _QUESTIONS.items():
        question.add_argument(
            f"--{name}", dest="question", action="store_const", const=name, help=meaning
        )
    question.add_argument(
        "--sample", type=int, metavar="DRAWS", help="estimate marginals from four Gibbs chains"
    )
    parser.add_argument("--seed", type=int, default=1, help="for --sample")
    parser.add_argument("--memory", type=float, default=4, metavar="GB", help="(default: 4)")
    parser.add_argument("-o", "--output", metavar="CSV", help="write the answer to this file")


def run(arguments: argparse.Namespace) -> int:
    from pgmkit import discrete
    from pgmkit.paths import refuse_to_replace

    if arguments.output:
        inputs = filter(None, [arguments.network, arguments.evidence, arguments.cases])
        refuse_to_replace(map(Path, inputs), [Path(arguments.output)])
    network = discrete.read(arguments.network)
    answer = _answer(network, _evidence(network, arguments), arguments)
    if arguments.output:
        from pgmkit.io import write_csv

        write_csv(answer, arguments.output)
    else:
        print(answer.to_string(index=False, float_format="{:.7g}".format))
    return 0


def _evidence(network: "Network", arguments: argparse.Namespace) -> Any:
    from pgmkit import discrete

    given = discrete.read_evidence(arguments.evidence, network) if arguments.evidence else {}
    for pair in arguments.given:
        name, equals, state = pair.partition("=")
        if not equals:
            raise DataError(f"--given takes VARIABLE=STATE, not {pair!r}.")
        if name in given:
            raise DataError(f"{name} is given twice; give it once.")
        given[name] = state
    if not arguments.cases:
        return given
    from pgmkit.io.tables import read_labels

    cases = read_labels(arguments.cases, network.states)
    for note in cases.attrs["notes"]:
        print(note, file=sys.stderr)
    if twice := given.keys() & cases.columns:
        raise DataError(f"{twice.pop()} is both given and a column of {arguments.cases}.")
    cases[list(given)] = list(given.values())
    return cases.set_axis(range(1, len(cases) + 1)).rename_axis("case")


def _answer(network: "Network", evidence: Any, arguments: argparse.Namespace) -> "pd.DataFrame":
    import pandas as pd

    variables, memory = arguments.variables or None, arguments.memory * 1e9
    by_case = isinstance(evidence, pd.DataFrame)
    if arguments.question == "joint":
        joint = network.query(variables or network.variables, evidence, memory=memory)
        if by_case:
            return _rows(joint.stack(joint.columns.names, future_stack=True))
        return _rows(joint.to_series())
    if arguments.question == "map":
        best = network.map(evidence, variables, memory=memory)
        if by_case:
            return best.reset_index(allow_duplicates=True)
        return pd.DataFrame(best.items(), columns=["variable", "state"])
    if arguments.question:
        name = arguments.question.replace("-", "_")
        logs = getattr(network, name)(evidence, memory=memory)
        return _rows(logs, name) if by_case else pd.DataFrame({name: [logs]})
    if arguments.sample is None:
        marginals = network.marginals(evidence, variables, memory=memory)
    else:
        marginals = _sampled(network, evidence, arguments)
    if by_case:
        wide = pd.concat(marginals, axis=1, names=["variable", "state"])
        return _rows(wide.stack(["variable", "state"], future_stack=True))
    return _rows(pd.concat(marginals, names=["variable", "state"]))


def _rows(values: "pd.Series", name: str = "probability") -> "pd.DataFrame":
    return values.reset_index(name=name, allow_duplicates=True)


def _sampled(network: "Network", evidence: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    import warnings

    from pgmkit import discrete
    from pgmkit.discrete.names import Labels
    from pgmkit.errors import ConvergenceWarning

    known = Labels(network.variables, "a variable of the network")
    wanted = [known.labels[v] for v in known.positions(arguments.variables or known.labels)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        draws = network.sample(arguments.sample, evidence, seed=abs(arguments.seed))
    if not draws.attrs["converged"]:
        raise ModelError(f"The chains did not converge. {draws.attrs['problems']}")
    estimates = discrete.frequencies(draws)
    return {name: estimates[name] for name in wanted}
