"""Backtest the county model of California's deaths, the same without regimes, and the last value.

Needs the study's file: see docs/data.md. Prints the tables of docs/comparison.md, and writes each
forecast's scores to results/backtest.csv.
"""

from pathlib import Path

import pgmkit as pk
from pgmkit.backtesting import backtest

FORMULA = "deaths ~ poverty + income + vaccination_lead + white_share + median_age + sex_ratio"
ORIGINS = [32, 48, 64]  # evenly spaced; chosen before any forecast was scored
HORIZON = 4
# This covariate is the share vaccinated in the period before, so the next one's is known.
KNOWN = {"vaccination_lead": 1}


def models():
    panel, graph = pk.datasets.california(), pk.datasets.california_graph()
    shared = {
        "exposure": "expected",
        "time": "biweek",
        "terms": [
            pk.bym2("fips", graph, sd=pk.HalfNormal(1), rho=pk.Beta(2, 2)),
            pk.noise(sd=pk.HalfNormal(1)),
        ],
        "priors": {"intercept": pk.Normal(0, 3), "beta": pk.Normal(0, 1)},
    }
    regimes = pk.Regimes(2, time="biweek", by="fips")
    return {
        "county model": pk.Model(FORMULA, panel, regimes=regimes, **shared),
        "no regimes": pk.Model(FORMULA, panel, **shared),
    }


def main():
    result = backtest(models(), ORIGINS, HORIZON, seed=1, known=KNOWN)
    Path("results").mkdir(exist_ok=True)
    result.rows.to_csv("results/backtest.csv")
    tables = [result.summary("ahead"), result.summary("origin"), result.calibration()]
    tables.append(result.folds.drop(columns="verdict"))
    print(result, *(table.round(3).to_string() for table in tables), sep="\n\n")


if __name__ == "__main__":
    main()
