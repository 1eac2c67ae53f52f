"""Dates out of a column's cells, and the order of their day and month."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.tables.columns import Column, matches, trimmed, whole

ISO = "ISO8601"
DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_NAMED_MONTHS = ("%d/%b/%Y", "%b/%d/%Y", "%d/%B/%Y", "%B/%d/%Y", "%d/%b/%y", "%b/%Y", "%b/%y")
_FORMATS = (DAY_FIRST, MONTH_FIRST, "%Y/%m/%d", *_NAMED_MONTHS, "%d/%m/%y", "%m/%d/%y", "%m/%Y")
# How German, French, Spanish, Portuguese, Italian and Dutch begin a month, where English does otherwise.
_FOREIGN = {
    **{
        "jan": "ene|gen|jän",
        "feb": "f[eé]v",
        "mar": "mär|mrz|mrt|maa",
        "apr": "a[bv]r",
        "may": "mai|mei|mag",
    },
    **{
        "jun": "juin|giu",
        "jul": "juil|lug",
        "aug": "ago|aoû",
        "sep": "set",
        "oct": "o[kut]t",
        "dec": "dez|d[ié]c",
    },
}
_MONTH = f"(?i:{'|'.join([*_FOREIGN, 'nov', *_FOREIGN.values()])})"
_WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* +"
_ORDINAL = r"(?:st|nd|rd|th)"
_PART = rf"(\d{{1,2}}{_ORDINAL}?|{_MONTH}\pL*)"
LIKE_A_DATE = (
    rf"^(\d{{4}}-\d\d($|-)|\d{{4}}[/年] ?\d+[/月]|({_MONTH}[A-Za-z]*\.? |\d\d/)(19|20)\d\d$|({_WEEKDAY})?"
    rf"(\d{{4}}|{_PART})[-/. ]+(de )?{_PART}[-/., ]+(de )?\d{{2,4}}(\.?$|:.* \d{{4}}$|[ T,]+(at )?\d+:)"
    rf"|(\d\d{_MONTH}\d\d|{_MONTH}-)\d\d$)"
)
_MOSTLY_ISO = 0.9
_CLOCK = r"(?i)[ T,](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?[.\d]* ?(?P<half>[ap]?)"


def date_formats(column: Column) -> list[str]:
    """The format that reads the most cells; two if day and month could be either way round."""
    if pa.types.is_temporal(column.type):
        return [ISO]
    cells = trimmed(column).unique().drop_null()
    iso = matches(cells, r"^\d{4}-")
    cells = _date_part(cells.filter(~iso), legacy=False).unique()
    read = {form: np.isfinite(_days(cells, form)).sum() for form in _FORMATS if len(cells)}
    if not any(read.values()):
        return [ISO]
    best = max(read, key=read.__getitem__)
    swapped = best.replace("%d/%m", "%m/%d")
    if swapped == best or read[swapped] < read[best]:
        return [best]
    # A few unclear cells among ISO dates are gaps, and no reason to stop.
    return [ISO] if iso.mean() > _MOSTLY_ISO else [best, swapped]


def order_of(form: str) -> str:
    """`%d/%m`, `%m/%d`, or nothing for a format in which the two cannot be mistaken."""
    return form[:5] if form[:5] in (DAY_FIRST[:5], MONTH_FIRST[:5]) else ""


def choose_format(name: str, column: Column, formats: list[str], order: str) -> str:
    """One of `date_formats`. `order` is what other columns, the user or a saved model say."""
    if len(formats) == 1 or order:
        return next((form for form in formats if order_of(form) == order), formats[0])
    cells = _date_part(trimmed(column).unique(), legacy=False)
    parts = pc.extract_regex(cells, r"^0?(?P<first>\d\d?)/0?(?P<second>\d\d?)/").drop_null()
    # A part that never changes is the day of monthly dates. Were it the month, the order would be the same.
    for form, part in zip(formats, parts.flatten(), strict=True):
        if len(part.unique()) == 1:
            return form
    first, second = parts.flatten()
    if not len(unlike := parts.filter(pc.not_equal(first, second))):
        return formats[0]
    example = "/".join(unlike[0].as_py().values())
    raise InputError(
        f"The dates in the column {name!r} can be read day first or month first: no cell shows what "
        f"{example} means. Give the column the type 'date-dmy' or 'date-mdy' (`types=`), or write YYYY-MM-DD."
    )


def read_days(column: Column, form: str, legacy: bool = False) -> np.ndarray:
    """Days since 1970; NaN for a cell that is no date of this format, of ISO 8601 or with a month's name.

    The `legacy` reading, of models saved in format 1, knows fewer spellings and only ISO 8601's times of day.
    """
    cells = whole(column)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _days(cells.cast(pa.timestamp("ms"), safe=False), ISO)
    coded = trimmed(cells).fill_null("").dictionary_encode()
    values = _days(pc.replace_substring(coded.dictionary, " UTC", "Z"), ISO)
    if form != ISO and len(rest := np.flatnonzero(np.isnan(values))):
        typed = coded.dictionary.take(rest)
        dates = _date_part(typed, legacy).dictionary_encode()
        days = _days(dates.dictionary, form)
        for other in () if legacy else _NAMED_MONTHS:
            days = np.where(np.isnan(days), _days(dates.dictionary, other), days)
        values[rest] = days[dates.indices.to_numpy()] + (0 if legacy else _time_of_day(typed))
    return values[coded.indices.to_numpy()]


def _days(cells: pa.Array, form: str) -> np.ndarray:
    import pandas as pd

    times = pd.to_datetime(cells.to_pandas(), format=form, errors="coerce", utc=True).dt.tz_localize(None)
    return (times.to_numpy("datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "D")


def _date_part(cells: pa.Array, legacy: bool) -> pa.Array:
    spellings = [
        (rf"^{_WEEKDAY}|日| (at|de)\b|\.$", ""),
        # C's and Twitter's dates have the year after the time, and SAS's no separators.
        (r" \d\d:\d\d:.* (\d{4})$", r" \1"),
        (r"^(\d\d)(\pL{3})(\d{4})$", r"\1/\2/\3"),
        *((rf"(?i)\b({foreign})\pL*", month) for month, foreign in _FOREIGN.items()),
        (rf"(\d){_ORDINAL}\b", r"\1"),
        (rf"({_MONTH})\pL+", r"\1"),
        ("[年月]", "/"),
    ]
    for pattern, replacement in (*(() if legacy else spellings), (r"[ T,]+\d+:.*", ""), (r"[-/., ]+", "/")):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _time_of_day(cells: pa.Array) -> np.ndarray:
    *parts, half = pc.extract_regex(cells, _CLOCK).flatten()
    hour, minute, second = (
        pc.utf8_lpad(part.fill_null(""), 1, "0").cast(pa.int64()).to_numpy() for part in parts
    )
    hour = np.where(matches(half, "."), hour % 12 + 12 * matches(half, "(?i)p"), hour)
    return (hour + (minute + second / 60) / 60) / 24
