"""What a node column holds. Every test looks at the whole column, so the order of rows cannot matter."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.features.cells import LIKE_A_VECTOR, list_lengths, number_lists
from fewnode.features.dates import DAY_FIRST, ISO, LIKE_A_DATE, MONTH_FIRST, date_formats, read_days
from fewnode.features.kinds import kinds_with, rows_of
from fewnode.features.tally import Tally, tallies
from fewnode.tables.columns import is_list, is_text, matches, plain_name, trimmed, whole
from fewnode.tables.graph import Graph
from fewnode.tables.node_table import decimal_mark
from fewnode.tables.numbers import GAP, LIKE_A_NUMBER, read_numbers

# The share of the filled cells that must be of a type; the others become gaps.
MOSTLY = 0.75
_FEW_CATEGORIES = 30
_ID_NAME = re.compile(r"(?i:(^|[\W_])(ids?|uuid|guid|key|idx)(:\w+)?$|^id[\W_])|[a-z](Id|ID)(:\w+)?$")
_CODE_NAME = re.compile(r"(code|zip|sku|isbn|phone)$")
_ROW_NAMES = ("index", "unnamed0", "indexlevel0", "row", "rownumber", "rowid", "nodeid", "userid", "itemid")
_TIME_NAME = re.compile(r"time|date|created|updated|epoch|^ts$")
# A few words among many different numbers stand for gaps, however often and in whatever language.
_FEW_WORDS, _MANY_NUMBERS = 3, 10
_SAID_ORDERS = {"date-dmy": DAY_FIRST, "date-mdy": MONTH_FIRST}


@dataclass(frozen=True)
class Use:
    """How a column is read. `kind` is text, category, number, date, tags, vector, or empty if left out.

    `form` is the decimal mark, the date format or the vector's length. `remark` says why it is left out.
    `legacy` marks the reading of models saved in format 1.
    """

    name: str
    kind: str
    form: str = ""
    remark: str = ""
    unit: str = ""
    legacy: bool = False


def guess_uses(graph: Graph) -> list[Use]:
    """Each column is judged by the nodes of the kinds that have it."""
    columns = []
    for name, column in zip(graph.columns.column_names, graph.columns.columns, strict=True):
        cells = whole(column[:0] if graph.column_types.get(name) in ("ignore", "drawing") else column)
        if len(cells) and not isinstance(rows := rows_of(graph.kinds, kinds_with(graph.kinds, cells)), slice):
            cells = cells.take(rows)
        columns.append(trimmed(cells) if is_text(cells) else cells)
    return [
        _guess_use(field.name, cells, tally, graph.column_types.get(field.name), decimal_mark(field))
        for field, cells, tally in zip(graph.columns.schema, columns, tallies(columns), strict=True)
    ]


def _guess_use(name: str, cells: pa.Array, tally: Tally, said: str | None, decimal: str) -> Use:
    """`said` is the column's entry in `Graph.column_types`."""
    if said in ("ignore", "drawing"):
        return Use(name, "", remark="ignored" if said == "ignore" else "only for drawing")
    if cells.null_count == len(cells):
        return Use(name, "", remark="empty")
    if said is not None:
        return _as_said(name, cells, said, decimal)
    if is_list(cells):
        return _list_use(name, cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Use(name, "date", ISO)
    if pa.types.is_nested(cells.type) or re.search("binary|extension|interval", str(cells.type)):
        return Use(name, "", remark=f"{str(cells.type).partition('<')[0]} values")
    return _plain_use(name, cells, tally, decimal)


def _plain_use(name: str, cells: pa.Array, tally: Tally, decimal: str) -> Use:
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
        return _number_use(name, cells, decimal, 1) or Use(name, "category")
    filled = tally.without(GAP)
    worded = len(filled.without(r"\d").counts)
    if 0 < worded <= _FEW_WORDS and len(filled.counts) - worded >= _MANY_NUMBERS:
        valued = filled.without(r"^\D*$")
    else:
        valued = filled
    least = MOSTLY * valued.counts.sum()
    if valued.share(LIKE_A_DATE) >= MOSTLY and (use := _date_use(name, cells, least)):
        return use
    if valued.share(r"^0\d+$") > 0.01:
        return _an_id(name) if tally.distinct > 0.5 else Use(name, "category")
    if valued.share(LIKE_A_NUMBER) >= MOSTLY and (use := _number_use(name, cells, decimal, least)):
        return use
    return _text_use(name, cells, filled)


def _text_use(name: str, cells: pa.Array, tally: Tally) -> Use:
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


def _number_use(name: str, cells: pa.Array, decimal: str, least: float, asked: bool = False) -> Use | None:
    """None unless `least` cells hold a number."""
    numbers = read_numbers(cells, decimal)
    finite = numbers.values[np.isfinite(numbers.values)]
    if len(finite) < least:
        return None
    if not asked and _counts_off(name, finite):
        return _an_id(name)
    if not asked and finite.min() == finite.max():
        return Use(name, "category")
    return Use(name, "number", numbers.notation.decimal, unit=numbers.notation.unit)


def _counts_off(name: str, values: np.ndarray) -> bool:
    """Whether numbers only tell the nodes apart: a serial number, or long whole numbers that never repeat."""
    if len(values) < 10 or (values != np.floor(values)).any() or _TIME_NAME.search(plain_name(name)):
        return False
    distinct = np.unique(values)
    serial = len(distinct) == len(values) and distinct[-1] - distinct[0] < 1.2 * len(values)
    long = len(distinct) > 0.95 * len(values) and distinct[0] >= 1e8 and np.mean(distinct % 100 == 0) < 0.5
    return bool(serial or long)


def _date_use(name: str, cells: pa.Array, least: float, assumed: str = "") -> Use | None:
    """The format is left open, for the table's other dates may show the order of day and month."""
    read = np.isfinite(read_days(cells, date_formats(cells)[0])).sum()
    return Use(name, "date", assumed) if read >= least else None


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
    if said == "number":
        use = _number_use(name, cells, decimal, 1, asked=True)
    else:
        use = _date_use(name, cells, 1, _SAID_ORDERS.get(said, ""))
    if use is None:
        raise InputError(
            f"The column {name!r} cannot be read as {said.partition('-')[0]}s (`types=`): it holds cells "
            f"such as {cells.drop_null()[0].as_py()!r}. Choose another type."
        )
    return use


def _an_id(name: str) -> Use:
    return Use(name, "", remark="id-like")
