"""Excel workbooks. Cells are read as text, as in a CSV file; a formula gives its saved value."""

import re
import zipfile
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from fewnode.core.errors import InputError, some
from fewnode.core.limits import require_memory
from fewnode.io.dialect import Dialect
from fewnode.io.formulas import guarded
from fewnode.io.layout import SAMPLE_ROWS, IsNode, find_layout
from fewnode.io.source import Source
from fewnode.tables.columns import TEXT, plain_name, trimmed
from fewnode.tables.numbers import shown_decimal
from fewnode.tables.sheet import Sheet

MAX_ROWS = 1_048_576
# What XML cannot hold, and text that looks like the escape for it.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^>]*(?<!/)>""")
_SHARED_CELL = re.compile(rb"""\st=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,10})""")
# In calamine, and then as a Python object.
_BYTES_A_CELL = 64


def read_excel(source: Source, dialect: Dialect, is_node: IsNode, role: str) -> Sheet:
    """A sheet called as the `role` is preferred, so that one workbook can hold edges, nodes and labels."""
    from python_calamine import CalamineError, CalamineWorkbook

    source.check_archive()
    with source.parsing("an .xlsx workbook", CalamineError, KeyError), source.open() as file:
        require_memory(_unfolded_size(file), f"Reading {source.name}", "Clear the cells outside the table")
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        title = _choose_page(book, source.name, dialect.sheet, role)
        page = book.get_sheet_by_name(title, load_merged_cells=False)
        rows = page.to_python(preserve_errors=True)
    alone = len(book.sheet_names) == 1
    name = source.name if alone else f"{source.name} (sheet {title!r})"
    chosen = alone or dialect.sheet is not None or plain_name(title) == role
    others = () if chosen else (f"{name}: the other sheets were not read (`sheet=` picks one)",)
    columns = [pa.array([_text(value) for value in cells], TEXT) for cells in zip(*rows, strict=True)]
    columns = _without_margins(columns)
    grid = list(zip(*(column[:SAMPLE_ROWS].fill_null("").to_pylist() for column in columns), strict=True))
    above = page.start[0] if page.start else 0
    layout = find_layout(
        [[""] * len(columns)] * above + grid, name, dialect.header, is_node, role, expect_header=True
    )
    filled = np.any([trimmed(column).is_valid().to_numpy(zero_copy_only=False) for column in columns], axis=0)
    filled[: layout.start - above] = False
    places = np.flatnonzero(filled)
    return Sheet(
        name,
        pa.table(columns, names=layout.names).take(places),
        place=lambda index: f"row {above + places[index] + 1}",
        has_header=layout.has_header,
        typed=True,
        decimal=dialect.decimal or _decimal_of_text(rows),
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


def _unfolded_size(file: BinaryIO) -> int:
    """calamine fills the rectangle around a sheet's cells, and copies a shared string into each that uses it.

    A small file can ask for any amount of either, and running out would end the process without a message.
    """
    with zipfile.ZipFile(file) as archive:
        archive.getinfo("xl/workbook.xml")
        shared = b"".join(
            archive.read(name) for name in archive.namelist() if "sharedstrings" in name.lower()
        )
        lengths = np.array([*map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:]), 0])
        sizes = [0]
        for content in map(archive.read, archive.namelist()):
            if b"sheetData" in content and (cells := _FILLED_CELL.findall(content)):
                width = max(map(_column_number, {letters for letters, _ in cells}))
                height = max(map(int, {digits for _, digits in cells}))
                used = np.array(_SHARED_CELL.findall(content), dtype=np.int64)
                sizes.append(_BYTES_A_CELL * width * height + 3 * int(lengths.take(used, mode="clip").sum()))
    return max(sizes)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _choose_page(book: Any, owner: str, wanted: str | None, role: str) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    pages = [page for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
    by_name = {plain_name(page.name): page.name for page in reversed(pages)}
    if len(pages) == 1:
        return pages[0].name
    if not pages or (wanted is not None and plain_name(wanted) not in by_name):
        raise InputError(
            f"{owner} has no sheet {wanted or role!r} (`sheet=`). It has {some(book.sheet_names, 20)}."
        )
    visible = (page.name for page in pages if page.visible == SheetVisibleEnum.Visible)
    tables = (
        title for title in visible if _holds_table(book.get_sheet_by_name(title, load_merged_cells=False))
    )
    return by_name.get(plain_name(wanted or role)) or next(tables, pages[0].name)


def _holds_table(page: Any) -> bool:
    """A cover sheet has notes in one column."""
    return sum(len(row) - row.count("") > 1 for row in page.to_python(nrows=20)) > 1


def _without_margins(columns: list[pa.Array]) -> list[pa.Array]:
    filled = [place for place, column in enumerate(columns) if column.null_count < len(column)]
    return columns[filled[0] : filled[-1] + 1] if filled else []


def _decimal_of_text(rows: list[list[Any]]) -> str:
    """Numbers that were typed as text show their own mark, unless a true 1.607 could be taken for one."""
    fractions = (value for row in rows for value in row if isinstance(value, float) and value % 1)
    if any(str(value)[-4:-3] == "." for value in fractions):
        return "."
    typed = {value for row in rows[:SAMPLE_ROWS] for value in row if isinstance(value, str)}
    return shown_decimal(pa.array(typed, TEXT))


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value or None
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else str(value)
    # An error such as #N/A has its text as a value.
    return str(getattr(value, "value", value)).removesuffix(" 00:00:00")
