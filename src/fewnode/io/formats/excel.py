"""Excel workbooks. Cells are read as text, as in a CSV file; a formula gives its saved value."""

import re
import warnings
from itertools import chain, islice
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from fewnode.core.errors import InputError, some
from fewnode.core.limits import require_memory
from fewnode.io.dialect import Dialect
from fewnode.io.formulas import guarded
from fewnode.io.layout import SAMPLE_ROWS, IsNode, find_layout, is_blank
from fewnode.io.source import Source
from fewnode.tables.columns import TEXT, plain_name
from fewnode.tables.sheet import Sheet

MAX_ROWS = 1_048_576
# What XML cannot hold, and text that looks like the escape for it.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")


def read_excel(source: Source, dialect: Dialect, is_node: IsNode, role: str) -> Sheet:
    """A sheet called as the `role` is preferred, so that one workbook can hold edges, nodes and labels."""
    import openpyxl

    source.check_archive()
    errors = (KeyError, TypeError, IndexError, ParseError)
    with source.parsing("an Excel workbook", *errors), source.open() as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        page = _choose_page(book.worksheets, source.name, dialect.sheet, role)
        name = source.name if len(book.worksheets) == 1 else f"{source.name} (sheet {page.title!r})"
        grid = _cells(page, name)
    chosen = len(book.worksheets) == 1 or dialect.sheet is not None or plain_name(page.title) == role
    others = () if chosen else (f"{name}: the other sheets were not read (`sheet=` picks one)",)
    margin = min((next(i for i, cell in enumerate(row) if cell) for row in grid if row), default=0)
    width = max(map(len, grid), default=0)
    require_memory(24 * width * len(grid), f"Reading {name}", "Clear the cells outside the table")
    grid = [(row + [""] * (width - len(row)))[margin:] for row in grid]
    layout = find_layout(grid[:SAMPLE_ROWS], name, dialect.header, is_node, role, expect_header=True)
    places = [place for place in range(layout.start, len(grid)) if not is_blank(grid[place])]
    columns = [pa.array([grid[place][i] or None for place in places], TEXT) for i in range(len(layout.names))]
    return Sheet(
        name,
        pa.table(columns, names=layout.names),
        place=lambda index: f"row {places[index] + 1}",
        has_header=layout.has_header,
        typed=True,
        decimal=dialect.decimal or ".",
        notes=(*layout.notes, *others),
    )


def write_excel(table: pa.Table, file: BinaryIO) -> None:
    """Text goes into cells of type text, which Excel never runs as formulas or turns into numbers."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    if len(table) >= MAX_ROWS:
        raise InputError(
            f"Excel holds {MAX_ROWS - 1:,} rows, and there are {len(table):,}. Write CSV or Parquet."
        )
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("fewnode")
    page.freeze_panes = "A2"

    def cell(value: Any) -> object:
        if not isinstance(value, str):
            return value
        if value.startswith("'"):
            # Reading takes a guard off, as a CSV file may have been saved as a workbook.
            value = str(guarded(pa.array([value]))[0])
        text = WriteOnlyCell(page, _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
        text.data_type = "s"
        if value.startswith(("=", "+", "-", "@")):
            # So that it stays text when someone edits the cell.
            text.quotePrefix = True
        return text

    for row in chain(
        [table.column_names], zip(*(column.to_pylist() for column in table.columns), strict=True)
    ):
        page.append([cell(value) for value in row])
    book.save(file)


def _choose_page(pages: list[Any], owner: str, wanted: str | None, role: str) -> Any:
    by_name = {plain_name(page.title): page for page in reversed(pages)}
    if wanted is not None and len(pages) > 1:
        if plain_name(wanted) not in by_name:
            raise InputError(
                f"{owner} has no sheet {wanted!r} (`sheet=`). It has {some((p.title for p in pages), 20)}."
            )
        return by_name[plain_name(wanted)]
    tables = (page for page in pages if page.sheet_state == "visible" and _holds_table(page))
    return by_name.get(role) or next(tables, pages[0])


def _holds_table(page: Any) -> bool:
    """A cover sheet has notes in one column."""
    page.reset_dimensions()
    return sum(len(row) - row.count(None) > 1 for row in islice(page.values, 20)) > 1


def _cells(page: Any, name: str) -> list[list[str]]:
    from openpyxl.utils.escape import unescape

    # Some programs state a sheet's size wrongly.
    page.reset_dimensions()
    grid: list[list[str]] = []
    for values in page.values:
        row = [unescape(value) if isinstance(value, str) else _text(value) for value in values]
        while row and not row[-1]:
            row.pop()
        grid.append(row)
        if len(grid) > MAX_ROWS:
            raise InputError(f"{name} has more than Excel's {MAX_ROWS:,} rows. Save it as CSV or Parquet.")
    return grid


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).removesuffix(" 00:00:00")
