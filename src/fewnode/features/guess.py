"""What a node column holds. Every test looks at the whole column, so the order of rows cannot matter."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.features.cells import (
    LIKE_A_DATE,
    LIKE_A_VECTOR,
    date_format,
    list_lengths,
    number_lists,
    read_days,
)
from fewnode.tables.columns import is_list, is_text, matches, plain_name, trimmed, whole
from fewnode.tables.numbers import GAP, read_numbers

# The share of the filled cells that must be of a type; the others become gaps.
MOSTLY = 0.75
_FEW_CATEGORIES = 30
_ID_NAME = re.compile(r"(?i:(^|[\W_])(ids?|uuid|guid|key|idx)(:\w+)?$|^id[\W_])|[a-z](Id|ID)(:\w+)?$")
_CODE_NAME = re.compile(r"(code|zip|sku|isbn|phone)$")
_ROW_NAMES = ("index", "unnamed0", "indexlevel0", "row", "rownumber", "rowid", "nodeid", "userid", "itemid")
_TIME_NAME = re.compile(r"time|date|created|updated|epoch|^ts$")
_LIKE_A_NUMBER = r"(?i)^(\PL{0,3}\p{Nd}[^\pL]{0,40}(e[-+]?\d+|\pL\S{0,5})?|[-+]?inf(inity)?)$"


@dataclass(frozen=True)
class Use:
    """How a column is read. `kind` is text, category, number, date, tags, vector, or empty if left out.

    `form` is the decimal mark, the date format or the vector's length. `remark` goes into the summary.
    """

    name: str
    kind: str
    form: str = ""
    remark: str = ""


def guess_use(name: str, column: pa.ChunkedArray, said: str | None, decimal: str) -> Use:
    """`said` is the column's entry in `Graph.column_types`."""
    if said in ("ignore", "drawing"):
        return Use(name, "", remark="ignored" if said == "ignore" else "only for drawing")
    cells = whole(column)
    cells = trimmed(cells) if is_text(cells) else cells
    if cells.null_count == len(cells):
        return Use(name, "", remark="empty")
    if said is not None:
        return _as_said(name, cells, said, decimal)
    if is_list(cells):
        return _list_use(name, cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Use(name, "date", date_format(cells)[0])
    if pa.types.is_nested(cells.type) or re.search("binary|extension|interval", str(cells.type)):
        return Use(name, "", remark=f"{str(cells.type).partition('<')[0]} values")
    return _plain_use(name, cells, decimal)


@dataclass(frozen=True, eq=False)
class _Tally:
    """A column's distinct values, and how often each occurs."""

    values: pa.Array
    counts: np.ndarray

    @classmethod
    def of(cls, cells: pa.Array) -> "_Tally":
        tally = cells.drop_null().value_counts()
        return cls(tally.field("values"), tally.field("counts").to_numpy())

    def without_gaps(self) -> "_Tally":
        kept = ~matches(self.values, GAP)
        return _Tally(self.values.filter(kept), self.counts[kept])

    def share(self, pattern: str) -> float:
        return float(self.counts[matches(self.values, pattern)].sum() / max(self.counts.sum(), 1))

    @property
    def distinct(self) -> float:
        """The share of the cells that hold a new value."""
        return len(self.counts) / max(self.counts.sum(), 1)


def _plain_use(name: str, cells: pa.Array, decimal: str) -> Use:
    tally = _Tally.of(cells)
    if len(tally.counts) == 1:
        return Use(name, "category") if cells.null_count else Use(name, "", remark="the same for every node")
    if _ID_NAME.search(name) and is_text(cells) and tally.share(r"[|;,]") > 0.1:
        return Use(name, "tags")
    if _ID_NAME.search(name) or plain_name(name) in _ROW_NAMES or _CODE_NAME.search(plain_name(name)):
        if tally.distinct <= 0.5:
            return Use(name, "category")
        if not is_text(cells) or tally.share(r"\pL\s+\pL") < 0.5:
            return _an_id(name)
    # Plain numbers skip the patterns below, which would take seconds in a table of a thousand columns.
    if not is_text(cells) or tally.share(r"^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$") == 1:
        return _number_use(name, cells, decimal) or Use(name, "category")
    filled = tally.without_gaps()
    if filled.share(LIKE_A_DATE) >= MOSTLY and (use := _date_use(name, cells)):
        return use
    if filled.share(r"^0\d+$") > 0.01:
        return _an_id(name) if tally.distinct > 0.5 else Use(name, "category")
    if filled.share(_LIKE_A_NUMBER) >= MOSTLY and (use := _number_use(name, cells, decimal)):
        return use
    return _text_use(name, cells, filled)


def _text_use(name: str, cells: pa.Array, tally: _Tally) -> Use:
    if tally.share(LIKE_A_VECTOR) >= MOSTLY:
        return _list_use(name, cells)
    if tally.share(r"^\[.*\]$") >= MOSTLY or tally.share(r"^[^|]{1,40}(\|[^|]{1,40})+$") > 0.2:
        return Use(name, "tags")
    if tally.share(r"^#[[:xdigit:]]{6}$|^rgba?\(") >= MOSTLY:
        return Use(name, "", remark="colour codes")
    if tally.distinct > 0.9 and tally.share(r"^([[:alnum:]]+|[\w.:#/+=-]*\d[\w.:#/+=-]*|\S+@\S+)$") > 0.9:
        return _an_id(name)
    few = len(tally.counts) <= _FEW_CATEGORIES and tally.share(r"[;,]|(\S+\s+){3}") < 0.2
    single = tally.share(r"[\s;,]|\p{Han}.{4}|\p{Thai}.{12}") < 0.3
    return Use(name, "category" if tally.distinct <= 0.5 and (few or single) else "text")


def _number_use(name: str, cells: pa.Array, decimal: str, asked: bool = False) -> Use | None:
    numbers = read_numbers(cells, decimal)
    finite = numbers.values[np.isfinite(numbers.values)]
    unread = np.count_nonzero(numbers.unread)
    if not len(finite) or (not asked and len(finite) < MOSTLY * (len(finite) + unread)):
        return None
    if not asked and _counts_off(name, finite):
        return _an_id(name)
    if not asked and finite.min() == finite.max():
        return Use(name, "category")
    remark = f", {numbers.guess}" if numbers.guess else ""
    if unread:
        remark += f", {unread:,} cells such as {pc.min(cells.filter(numbers.unread)).as_py()!r} taken as gaps"
    return Use(name, "number", numbers.decimal, remark)


def _counts_off(name: str, values: np.ndarray) -> bool:
    """Whether numbers only tell the nodes apart: a serial number, or long whole numbers that never repeat."""
    if len(values) < 10 or (values != np.floor(values)).any() or _TIME_NAME.search(plain_name(name)):
        return False
    distinct = np.unique(values)
    serial = len(distinct) == len(values) and distinct[-1] - distinct[0] < 1.2 * len(values)
    long = len(distinct) > 0.95 * len(values) and distinct[0] >= 1e8 and np.mean(distinct % 100 == 0) < 0.5
    return bool(serial or long)


def _date_use(name: str, cells: pa.Array) -> Use | None:
    form, remark = date_format(cells)
    read = np.isfinite(read_days(cells, form)).sum()
    return Use(name, "date", form, remark) if 2 * read >= len(cells) - cells.null_count else None


def _list_use(name: str, cells: pa.Array) -> Use:
    """Numbers of one length are a vector, unless they are named as ids; all else is a set of tags."""
    if is_list(cells) and not re.match("u?int|float|double|half|bool|decimal", str(cells.type.value_type)):
        return Use(name, "tags")
    lists = number_lists(cells)
    lengths = list_lengths(lists)
    sizes = np.bincount(lengths[lengths > 0], minlength=1)
    fractions = pa.types.is_floating(cells.type.value_type) if is_list(cells) else matches(cells, r"\.").any()
    if sizes.max() and (fractions or (sizes.max() == sizes.sum() and not _ID_NAME.search(name))):
        return Use(name, "vector", str(sizes.argmax()))
    return Use(name, "tags" if is_list(cells) or matches(cells, "[,;|]").any() else "text")


def _as_said(name: str, cells: pa.Array, said: str, decimal: str) -> Use:
    if said in ("text", "category"):
        return Use(name, said)
    if said == "list":
        return _list_use(name, cells) if is_list(cells) or is_text(cells) else Use(name, "tags")
    use = _number_use(name, cells, decimal, asked=True) if said == "number" else _date_use(name, cells)
    if use is None:
        raise InputError(
            f"The column {name!r} cannot be read as {said}s (`types=`): it holds cells such as "
            f"{cells.drop_null()[0].as_py()!r}. Choose another type."
        )
    return use


def _an_id(name: str) -> Use:
    return Use(name, "", remark="id-like")
