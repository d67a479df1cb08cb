"""How long each run is. Lengths are fixed in advance, so that no run is cut off unfinished."""

from typing import NamedTuple

CHAINS, WARMUP, DRAWS = 4, 400, 1_000
_SHORTEST = 0.375  # of the warm-up: Stan's and NumPyro's windows need 150 iterations
_FEWEST_DRAWS = 100

# Rough seconds for a full run on 2 cores. They only size the runs, and are never reported.
_FULL_SECONDS = {
    "scotland": {"nutpie": 1, "numpyro": 1},
    "new_york": {"nutpie": 14, "numpyro": 12, "stan": 70},
    "us_counties": {"nutpie": 22, "numpyro": 22, "stan": 200},
    "long_series": {"nutpie": 35, "numpyro": 25},
    "short_series": {"nutpie": 7, "numpyro": 5},
    "interaction": {"nutpie": 2, "numpyro": 6},
    "county": {"nutpie": 350, "numpyro": 300, "stan": 900},
}


class Length(NamedTuple):
    chains: int
    warmup: int
    draws: int
    expected_seconds: float = 0.0
    capped: bool = False


def length_of(model: str, sampler: str, cap: float, quick: bool) -> Length | None:
    """None where the sampler has no program for the model."""
    if sampler.startswith("pgmkit"):
        return Length(CHAINS, 0, 0 if sampler == "pgmkit_default" else 100 if quick else DRAWS, 300)
    full = _FULL_SECONDS[model].get(sampler)
    if full is None:
        return None
    if quick and model == "county":
        return Length(2, 4, 4, capped=True)
    if quick:
        warmup, draws = 150, _FEWEST_DRAWS
    elif (model, sampler) == ("county", "stan"):
        return Length(2, 400, 400, full)
    else:
        share = min(cap / full, 1)
        warmup = round(WARMUP * max(share, _SHORTEST))
        draws = max(round(share * (WARMUP + DRAWS)) - warmup, _FEWEST_DRAWS)
    return Length(CHAINS, warmup, draws, full * (warmup + draws) / (WARMUP + DRAWS), draws < DRAWS)
