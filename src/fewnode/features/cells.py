"""Dates and vectors out of a column's cells."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.limits import require_memory
from fewnode.tables.columns import Column, is_list, matches, trimmed, whole

ISO = "ISO8601"
_DAY_FIRST, _MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_DATE_FORMATS = (_DAY_FIRST, _MONTH_FIRST, "%Y/%m/%d", "%d/%b/%Y", "%b/%d/%Y", "%d/%B/%Y", "%B/%d/%Y")
_SHORT_YEARS = ("%d/%m/%y", "%m/%d/%y", "%d/%b/%y")
LIKE_A_DATE = (
    r"^(\d{4}-\d\d($|-)|\d{4}/\d+/\d+$|"
    r"(\d{1,4}|\pL{3,9})[-/. ]+(\d{1,2}|\pL{3,9})[-/., ]+\d{2,4}($|[ T,]+\d+:))"
)
_NUMBER = r"(?i:[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan)"
LIKE_A_VECTOR = rf"^[\[({{]?\s*{_NUMBER}([,;|\s]+{_NUMBER})+\s*[\])}}]?$"


def date_format(column: Column) -> tuple[str, str]:
    """The format that reads the most cells, and a remark if day and month could be either way round."""
    if pa.types.is_temporal(column.type):
        return ISO, ""
    cells = trimmed(column).unique().drop_null()
    if 2 * matches(cells, r"^\d{4}-").sum() >= len(cells):
        return ISO, ""
    cells = _without_time(cells).unique()
    read = {form: np.isfinite(read_days(cells, form)).sum() for form in (*_DATE_FORMATS, *_SHORT_YEARS)}
    best = max(read, key=read.__getitem__)
    swapped = best.replace("%d/%m", "%m/%d")
    unclear = swapped != best and read[swapped] == read[best]
    return best, ", taken as day before month (write them as YYYY-MM-DD if that is wrong)" if unclear else ""


def read_days(column: Column, form: str) -> np.ndarray:
    """Days since 1970; NaN for a cell that is no date of this format or of ISO 8601."""
    import pandas as pd

    def days(cells: pa.Array, form: str) -> np.ndarray:
        times = pd.to_datetime(cells.to_pandas(), format=form, errors="coerce", utc=True)
        return (
            times.dt.tz_localize(None).to_numpy("datetime64[ms]") - np.datetime64(0, "ms")
        ) / np.timedelta64(1, "D")

    cells = whole(column)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return days(cells.cast(pa.timestamp("ms"), safe=False), ISO)
    coded = trimmed(cells).fill_null("").dictionary_encode()
    values = days(pc.replace_substring(coded.dictionary, " UTC", "Z"), ISO)
    if form != ISO:
        values = np.where(np.isnan(values), days(_without_time(coded.dictionary), form), values)
    return values[coded.indices.to_numpy()]


def _without_time(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(
        pc.replace_substring_regex(cells, r"[ T,]+\d+:.*", ""), r"[-/., ]+", "/"
    )


def number_lists(column: Column) -> pa.Array:
    """Lists of numbers, or text such as `[0.1, 0.2]` split into lists; other text is null."""
    cells = whole(column)
    if is_list(cells):
        return cells
    cells = trimmed(cells)
    cells = pc.if_else(matches(cells, LIKE_A_VECTOR), pc.utf8_trim(cells, "[](){} \t\r\n"), None)
    for separator in ",;|":
        cells = pc.replace_substring(cells, separator, " ")
    return pc.ascii_split_whitespace(cells)


def list_lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def read_vectors(column: Column, name: str, width: int) -> np.ndarray:
    """(n, width) float32, with a row of zeros for a gap."""
    lists = number_lists(column)
    lengths = list_lengths(lists)
    if (odd := (lengths > 0) & (lengths != width)).any():
        raise InputError(
            f"The column {name!r} must hold lists of {width} numbers, but the node in position "
            f"{odd.argmax() + 1} has {lengths[odd.argmax()]}. Correct it."
        )
    require_memory(8 * len(lists) * width, f"The column {name!r}")
    try:
        values = lists.flatten().cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        raise InputError(f"The column {name!r} must hold lists of numbers ({error}). Correct it.") from error
    vectors = np.zeros((len(lists), width), dtype=np.float32)
    vectors[lengths > 0] = values.reshape(-1, width)
    return vectors
