"""Times as people write them, turned into numbers, dates or pandas Periods."""

import datetime
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from pgmkit.errors import DataError

DAY_AND_MONTH = re.compile(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})([ T].*)?")
_ISO_WEEK = re.compile(r"(\d{4})-?W(\d{1,2})", re.IGNORECASE)
_QUARTER = re.compile(r"(\d{4})[ -]?Q([1-4])|Q([1-4])[ -]?(\d{4})", re.IGNORECASE)
_MONTH = re.compile(r"\d{4}[/-]\d{1,2}|\d{1,2}[/-]\d{4}|[A-Za-z]{3,9}[., -]+\d{4}")
# A lenient parser fills in whatever is absent, so a year, a month and a day must all be there.
_FULL_DATE = re.compile(
    r"\d{4}[/.-]\d{1,2}[/.-]\d{1,2}([ T].*)?"
    r"|([A-Za-z]+,? )?\d{1,2}(st|nd|rd|th)?[ .-]*[A-Za-z]{3,9}[., -]*(\d{4}|\d{2})( .*)?"
    r"|([A-Za-z]+,? )?[A-Za-z]{3,9}[. -]+\d{1,2}(st|nd|rd|th)?[, -]+\d{4}( .*)?"
)


def looks_like_date(value: Any) -> bool:
    """Whether a cell or a column's name is written as one day."""
    text = str(value).strip()
    return bool(DAY_AND_MONTH.fullmatch(text) or _FULL_DATE.fullmatch(text))


def day_comes_first(values: Iterable[Any], column: str, default: bool | None = None) -> bool | None:
    """Whether 01/02/2024 is 1 February, judging by all the values. None if it does not matter."""
    dates = [m for v in values if isinstance(v, str) and (m := DAY_AND_MONTH.fullmatch(v.strip()))]
    day_first = next((m[0] for m in dates if int(m[1]) > 12), None)
    month_first = next((m[0] for m in dates if int(m[2]) > 12), None)
    if day_first and month_first:
        raise DataError(
            f"Column {column!r} puts the day first in {day_first!r} and the month first in "
            f"{month_first!r}. Write every date as year-month-day."
        )
    if day_first or month_first:
        return bool(day_first)
    unclear = next((m[0] for m in dates if int(m[1]) != int(m[2])), None)
    if unclear and default is None:
        raise DataError(
            f"Column {column!r}: {unclear!r} could be day/month or month/day. Write the dates as "
            "year-month-day, or give dayfirst=True or dayfirst=False to read_table."
        )
    return default


def parse_times(values: pd.Index, column: str, dayfirst: bool | None = None) -> pd.Index:
    """Distinct values as a numeric index, a DatetimeIndex without a zone, or a PeriodIndex."""
    if isinstance(values, pd.CategoricalIndex):
        values = pd.Index(values.tolist())
    if isinstance(values, pd.PeriodIndex):
        return values
    if isinstance(values, pd.DatetimeIndex):
        return _without_zone(values)
    numbers = pd.Index(pd.to_numeric(values, errors="coerce"))
    if not isinstance(values, pd.TimedeltaIndex) and not numbers.hasnans:
        return _from_numbers(pd.Index(numbers.tolist()))
    dayfirst = day_comes_first(values, column, dayfirst)
    times = [_parse_time(value, column, bool(dayfirst)) for value in values]
    if all(isinstance(time, pd.Timestamp) for time in times):
        return pd.DatetimeIndex([time.tz_localize(None) for time in times])
    if isinstance(periods := pd.Index(times), pd.PeriodIndex):
        return periods
    raise DataError(f"Column {column!r} mixes days, months or quarters. Use one kind of period.")


def _without_zone(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Clock time for one reading a day, and UTC for finer ones, so that summer time is no gap."""
    local = dates.tz_localize(None)
    return local if dates.tz is None or len(set(local.time)) == 1 else dates.tz_convert(None)


def _from_numbers(numbers: pd.Index) -> pd.Index:
    if not all(abs(number) < 2**53 and number == int(number) for number in numbers):
        return numbers
    whole = numbers.astype("int64")
    if whole.min() >= 1800_01_01 and whole.max() <= 2200_12_31:
        dates = pd.to_datetime(whole.astype(str), format="%Y%m%d", errors="coerce")
        return whole if dates.hasnans else dates
    return whole


def _parse_time(value: Any, column: str, dayfirst: bool) -> pd.Timestamp | pd.Period:
    if isinstance(value, pd.Period):
        return value
    if isinstance(value, datetime.date):
        return pd.Timestamp(value)
    text = " ".join(str(value).split())
    try:
        if parts := DAY_AND_MONTH.fullmatch(text):
            day, month = (parts[1], parts[2]) if dayfirst else (parts[2], parts[1])
            layout = "%Y %m %d" if len(parts[3]) == 4 else "%y %m %d"
            date = datetime.datetime.strptime(f"{parts[3]} {month} {day}", layout)
            return pd.Timestamp(f"{date:%Y-%m-%d}{parts[4] or ''}")
        if week := _ISO_WEEK.fullmatch(text):
            return pd.Timestamp.fromisocalendar(int(week[1]), int(week[2]), 1)
        if quarter := _QUARTER.fullmatch(text):
            return pd.Period(f"{quarter[1] or quarter[4]}Q{quarter[2] or quarter[3]}", "Q")
        if _MONTH.fullmatch(text):
            return pd.Period(re.sub(r"[., ]+", " ", text), "M")
        if _FULL_DATE.fullmatch(text):
            return pd.Timestamp(text)
    except ValueError:
        pass
    raise DataError(
        f"Column {column!r}: {value!r} is not a time. Use numbers, dates such as 2024-02-01, "
        "or an ordered pandas Categorical that lists the periods in order."
    )
