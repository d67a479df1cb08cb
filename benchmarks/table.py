"""The sampling benchmark's tables, from its records."""

import numpy as np

from benchmarks.measuring import Record, markdown
from benchmarks.plan import DRAWS
from pgmkit.convergence import MAX_RHAT

_MIXED_RHAT = 1.2  # above it, ESS counts the chains and does not grow with their length
_LABELS = {
    "pgmkit": "pgmkit",
    "pgmkit_default": "pgmkit, default",
    "nutpie": "PyMC + nutpie",
    "numpyro": "NumPyro",
    "stan": "plain Stan",
}
Runs = list[Record]  # of one sampler on one model, one for each seed


def _is_projected(run: Record) -> bool:
    return run["capped"] and run["rhat"] <= _MIXED_RHAT


def ess_rate(run: Record) -> float:
    """A capped run is carried on to the full number of draws, so warm-up does not count extra."""
    growth = DRAWS / run["draws"] if _is_projected(run) else 1.0
    share = run["warmup_share"] or 0.0
    return run["ess"] * growth / (run["seconds"] * (share + (1 - share) * growth))


def _latest(records: list[Record]) -> dict[str, dict[str, Runs]]:
    last = {(record["model"], record["sampler"]): record["batch"] for record in records}
    found: dict[str, dict[str, Runs]] = {}
    for record in records:
        if record["batch"] == last[record["model"], record["sampler"]]:
            found.setdefault(record["model"], {}).setdefault(record["sampler"], []).append(record)
    return found


def _finished(runs: Runs) -> Runs:
    return [run for run in runs if "failure" not in run]


def _median(runs: Runs, field: str) -> float:
    return float(np.median([run[field] for run in runs]))


def _rate(runs: Runs) -> float:
    return float(np.median([ess_rate(run) for run in runs]))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _notes(runs: Runs) -> list[str]:
    done = _finished(runs)
    notes = [run["failure"].splitlines()[-1] for run in runs if "failure" in run]
    if unconverged := sum(run["rhat"] > MAX_RHAT or not run["approved"] for run in done):
        notes.append("unconverged" + f" in {unconverged} of {len(done)}" * (len(done) > 1))
    if any(run["capped"] for run in done):
        notes.append("capped" + ", projected" * any(map(_is_projected, done)))
    return notes


_MEASURED = (
    "draws",
    "seeds",
    "s",
    "ESS",
    "ESS/s",
    "R-hat",
    "divergences",
    "gap",
    "compile s",
    "MB",
)


def _measured(runs: Runs) -> list[str]:
    if not runs:
        return [""] * len(_MEASURED)
    gaps = [run["gap"] for run in runs if run["gap"] is not None]
    compiling = runs[0]["compile_seconds"]
    return [
        f"{runs[0]['chains']} x {_median(runs, 'draws'):,.0f}",
        str(len(runs)),
        *map(_figure, (_median(runs, "seconds"), _median(runs, "ess"), _rate(runs))),
        f"{max(run['rhat'] for run in runs):.3f}",
        f"{_median(runs, 'divergences'):.0f}",
        f"{max(gaps):.1f}" if gaps else "",
        "cached" if compiling is None else f"{compiling:.0f}",
        f"{max(run['peak_mb'] for run in runs):,.0f}",
    ]


def _comparison(model: str, samplers: dict[str, Runs]) -> dict[str, str] | None:
    done = {name: _finished(runs) for name, runs in samplers.items() if _finished(runs)}
    peers = {name: _rate(runs) for name, runs in done.items() if not name.startswith("pgmkit")}
    if "pgmkit" not in done or not peers:
        return None
    best, own = max(peers, key=peers.__getitem__), _rate(done["pgmkit"])
    notes = [f"{_LABELS[name]}: {note}" for name in ("pgmkit", best) for note in _notes(done[name])]
    return {
        "model": model,
        "pgmkit ESS/s": _figure(own),
        "best peer": _LABELS[best],
        "its ESS/s": _figure(peers[best]),
        "ratio": _figure(own / peers[best]),
        "notes": "; ".join(notes),
    }


def _county_baseline(samplers: dict[str, Runs]) -> list[str]:
    plain, own = (_finished(samplers.get(name, [])) for name in ("stan", "pgmkit_default"))
    if not plain or not own or plain[0]["capped"]:
        return []
    sides = [
        f"{_median(runs, 'seconds'):.0f} s (R-hat {max(run['rhat'] for run in runs):.3f}, "
        f"ESS {_median(runs, 'ess'):.0f})"
        for runs in (plain, own)
    ]
    ratio = _median(plain, "seconds") / _median(own, "seconds")
    return [
        f"On the county model plain Stan took {sides[0]} and pgmkit's default fit {sides[1]}: "
        f"a ratio of {ratio:.1f}."
    ]


def tables(records: list[Record]) -> str:
    """From the latest runs of each sampler on each model."""
    latest = _latest(records)
    rows = [
        {"model": model, "sampler": label}
        | dict(zip(_MEASURED, _measured(_finished(samplers[name])), strict=True))
        | {"notes": "; ".join(_notes(samplers[name]))}
        for model, samplers in latest.items()
        for name, label in _LABELS.items()
        if name in samplers
    ]
    ratios = [row for each in latest.items() if (row := _comparison(*each))]
    parts = [markdown(ratios)] * bool(ratios) + _county_baseline(latest.get("county", {}))
    return "\n\n".join([*parts, markdown(rows)])
