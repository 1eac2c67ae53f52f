"""Columns of numbers and dates as a matrix, and what the summary says of each column's cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core import shards
from fewnode.core.errors import InputError, some
from fewnode.features.dates import choose_format, date_formats, order_of, read_days
from fewnode.features.guess import Use
from fewnode.features.kinds import kinds_with, rows_of
from fewnode.features.scaling import NARROW
from fewnode.tables.columns import matches, trimmed, whole
from fewnode.tables.graph import Graph
from fewnode.tables.node_table import decimal_mark
from fewnode.tables.numbers import GAP, Notation, read_numbers

_ORDERS = {"%d/%m": ", day before month", "%m/%d": ", month before day", "": ""}


def column_of(graph: Graph, use: Use) -> pa.ChunkedArray:
    return graph.columns[_field(graph, use).name]


def with_date_formats(uses: Sequence[Use], graph: Graph) -> list[Use]:
    """The cells decide each date's format; where they leave it open, the other dates, and then its `form`."""
    dates = {use: _distinct_dates(column_of(graph, use)) for use in uses if use.kind == "date"}
    formats = {use.name: date_formats(cells) for use, cells in dates.items()}
    shown = {order_of(found[0]) for found in formats.values() if len(found) == 1} - {""}

    def settled(use: Use) -> Use:
        said = use.legacy or graph.column_types.get(use.name, "").startswith("date-")
        order = (
            next(iter(shown)) if len(shown) == 1 and not (said and order_of(use.form)) else order_of(use.form)
        )
        form = choose_format(use.name, dates[use], formats[use.name], order)
        return use if use.legacy and not (order_of(form) and order_of(use.form)) else replace(use, form=form)

    return [settled(use) if use.kind == "date" else use for use in uses]


def _distinct_dates(column: pa.ChunkedArray) -> pa.Array:
    """Those of all shards. Dates that are not text have no format to find."""
    cells = whole(column)
    return cells if pa.types.is_temporal(cells.type) else shards.joined(cells.unique())


def read_scalars(uses: Sequence[Use], graph: Graph) -> tuple[np.ndarray, dict[str, str]]:
    """One column for each use, with NaN for a gap; and the remarks on each."""
    matrix = np.empty((graph.n_nodes, len(uses)), np.float64 if len(uses) <= NARROW else np.float32, "F")
    remarks = {}
    for number, use in enumerate(uses):
        column = column_of(graph, use)
        if use.kind == "date":
            values, remark = read_days(column, use.form, use.legacy), _ORDERS[order_of(use.form)]
        else:
            numbers = read_numbers(
                column, decimal_mark(_field(graph, use)), Notation(use.form, use.unit, use.legacy)
            )
            values, remark = numbers.values, f", {numbers.guess}" if numbers.guess else ""
        gaps = ~np.isfinite(values)
        remarks[use.name] = remark + gap_remark(graph, column, gaps) + _unread_remark(use, column, gaps)
        with np.errstate(over="ignore"):
            matrix[:, number] = values
    return np.ascontiguousarray(matrix), remarks


def gap_remark(graph: Graph, column: pa.ChunkedArray, gaps: np.ndarray) -> str:
    """Counts the gaps of the kinds that have the column, and names those unless they are all."""
    codes = kinds_with(graph.kinds, column)
    rows, remark = rows_of(graph.kinds, codes), ""
    if graph.kinds is not None and not isinstance(rows, slice):
        remark = f", for {some((graph.kinds.names[code] for code in codes), 3)}"
    count = shards.total(int(np.count_nonzero(gaps[rows])))
    return remark + (f", {count:,} gap{'s' * (count > 1)}" if count else "")


def _unread_remark(use: Use, column: pa.ChunkedArray, gaps: np.ndarray) -> str:
    if not (n_gaps := shards.total(np.count_nonzero(gaps))):
        return ""
    written = trimmed(column.filter(gaps)).drop_null()
    if not len(unread := shards.joined(written.filter(~matches(written, GAP)))):
        return ""
    example = pc.min(unread).as_py()[:40]
    if n_gaps == shards.node_count(len(gaps)):
        raise InputError(
            f"The model was made with {use.kind}s in the column {use.name!r}, but here it holds cells "
            f"such as {example!r}. Correct the column, or prepare a new model."
        )
    return f" ({len(unread):,} unreadable, such as {example!r})"


def _field(graph: Graph, use: Use) -> pa.Field:
    schema = graph.columns.schema
    return schema.field(use.name if schema.get_field_index(use.name) >= 0 else graph.column_name(use.name))
