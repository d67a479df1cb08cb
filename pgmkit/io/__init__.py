"""Users' files and tables, made ready for a model.

Each helper returns a new table and adds what it changed or set aside to `table.attrs["notes"]`.
"""

from pgmkit.io.areas import merge_areas
from pgmkit.io.covariates import join_covariates
from pgmkit.io.cumulative import read_cumulative
from pgmkit.io.expected import expected_counts
from pgmkit.io.series import lag, sum_periods
from pgmkit.io.tables import read_table, read_wonder, write_csv

__all__ = [
    "expected_counts",
    "join_covariates",
    "lag",
    "merge_areas",
    "read_cumulative",
    "read_table",
    "read_wonder",
    "sum_periods",
    "write_csv",
]
