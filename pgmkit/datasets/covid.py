"""COVID-19 deaths in California, 2020-2022, from the file of Rasim M. Musal's study."""

import hashlib
import os
from pathlib import Path

import numpy as np
import pandas as pd

from pgmkit.datasets.maps import california_names
from pgmkit.errors import DataError
from pgmkit.io.notes import noted
from pgmkit.paths import cache_dir

FILE = Path("california", "data_for_spatial.csv")
URL = (
    "https://raw.githubusercontent.com/mmusal/mmusal.github.io/"
    "fd7b1389f1719089a470382a474fe353aef704f6/Data/data_for_spatial.csv"
)
SHA256 = "7f74e41672b4a6b892255b7090433aed73f3975fbe17b7379e4a44067004bce8"

_STATE_POPULATION = 40_129_160
_PERIODS = np.arange(1, 78)
_YEARS = 2020 + (_PERIODS > 25) + (_PERIODS > 51)
_YEARLY = {"poverty": "Poverty", "income": "Income", "gini": "Gini"}
_CONSTANT = {"density": "Density", "median_age": "Age", "sex_ratio": "Sex", "white_share": "PercW"}


def california() -> pd.DataFrame:
    """Deaths and covariates for 58 counties by 77 two-week periods, one row for each.

    The study's file is looked for under `PGMKIT_DATA`, then in the cache, and is otherwise
    downloaded once. docs/data.md describes the columns.
    """
    wide = pd.read_csv(_study_file())
    deaths, smr, vaccinated = (
        wide[[f"{prefix}{period}" for period in _PERIODS]].to_numpy()
        for prefix in ("y", "SMR_", "VacPop_")
    )
    population = _population(deaths, smr)
    share = population / _STATE_POPULATION
    before = np.pad(vaccinated[:, :-1], ((0, 0), (1, 0)))
    fips = wide["ID"].map("06{:03d}".format)
    columns = {
        "fips": fips.to_numpy()[:, None],
        "county": fips.map(california_names()).to_numpy()[:, None],
        "biweek": _PERIODS,
        "year": _YEARS,
        "deaths": deaths,
        "population": population[:, None],
        "expected": np.outer(share, deaths.sum(axis=0)),
        "vaccinated": before,
        "vaccination_lead": before - share @ before,
    }
    for name, prefix in _YEARLY.items():
        columns[name] = np.where(_YEARS == 2020, wide[[f"{prefix}20"]], wide[[f"{prefix}21"]])
    columns |= {name: wide[[source]].to_numpy() for name, source in _CONSTANT.items()}
    panel = long_panel(columns, deaths.shape)
    panel.attrs["expected"] = {
        "count": "deaths",
        "population": "population",
        "time": "biweek",
        "per_period": True,
        "name": "expected",
    }
    return noted(
        panel,
        [],
        "Populations were recovered from the study's standardised mortality ratios.",
        "Expected deaths are each county's share of the population times the state's deaths in "
        "that period.",
        "The file has no poverty, income or Gini index for 2022, so those of 2021 are carried on.",
    )


def long_panel(columns: dict[str, np.ndarray], shape: tuple[int, ...]) -> pd.DataFrame:
    """One row for each county and period, from arrays that broadcast to (county, period)."""
    return pd.DataFrame({name: np.broadcast_to(v, shape).ravel() for name, v in columns.items()})


def _population(deaths: np.ndarray, smr: np.ndarray) -> np.ndarray:
    """Deaths over SMR is expected deaths. The one county with no death gets the remainder."""
    shares = pd.DataFrame(deaths / np.where(deaths > 0, smr, np.nan) / deaths.sum(axis=0))
    population = (shares.median(axis=1) * _STATE_POPULATION).round()
    return population.fillna(_STATE_POPULATION - population.sum()).to_numpy(dtype=np.int64)


def _study_file() -> Path:
    folder, cached = os.environ.get("PGMKIT_DATA"), cache_dir() / "data" / FILE
    if folder and (own := Path(folder).expanduser() / FILE).is_file():
        if hashlib.sha256(own.read_bytes()).hexdigest() != SHA256:
            raise DataError(f"{own} is not the study's file (its checksum differs). Get {URL}")
        return own

    import pooch

    try:
        return Path(pooch.retrieve(URL, f"sha256:{SHA256}", cached.name, cached.parent))
    except (OSError, ValueError) as error:
        reason = "its checksum differs" if isinstance(error, ValueError) else type(error).__name__
        raise DataError(
            f"Could not download the California data ({reason}). Get {URL} and save it as "
            f"{cached}, or as {FILE} in a folder that PGMKIT_DATA names. "
            "pgmkit.datasets.simulated_california() needs no download."
        ) from error
