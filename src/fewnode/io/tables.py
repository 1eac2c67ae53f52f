"""Opens a table of any kind."""

import re
from dataclasses import replace

from fewnode.core.errors import InputError
from fewnode.io.dialect import Dialect
from fewnode.io.formats.delimited import read_delimited
from fewnode.io.formats.excel import read_excel
from fewnode.io.formats.records import read_feather, read_json_table, read_parquet
from fewnode.io.layout import IsNode
from fewnode.io.source import Source
from fewnode.tables.sheet import Sheet

_NO_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as .xlsx or CSV",
    b"\x93NUMPY": "a NumPy array. Give features as `features=`, and edges as a table or a Matrix Market file",
    b"SQLite format": "a packed or piped database. Give the file itself",
    b"PK\x03\x04": "an archive. Unpack it, or if it is a spreadsheet, save it as .xlsx or CSV",
    **{
        bytes([0x80, protocol]): "a pickle, which is never opened. Save it as CSV or Parquet"
        for protocol in range(2, 6)
    },
}


def open_table(source: Source, dialect: Dialect, role: str, is_node: IsNode = None) -> Sheet:
    """`role` is edges, nodes, labels or candidates. The content decides the format where it can."""
    return without_ignored(_open(source, dialect, role, is_node))


def without_ignored(sheet: Sheet) -> Sheet:
    """`:IGNORE` is neo4j-admin's mark for a column that is not to be imported."""
    if not (ignored := [name for name in sheet.names if re.search(r":IGNORE( \(\d+\))?$", name)]):
        return sheet
    rest = (batch.drop_columns(ignored) for batch in sheet.rest)
    return replace(sheet, head=sheet.head.drop_columns(ignored), rest=rest)


def _open(source: Source, dialect: Dialect, role: str, is_node: IsNode) -> Sheet:
    if source.database is not None:
        return source.database.read(role)
    start = source.start(1024)
    if start.startswith(b"PAR1") and (b"\0" in start or source.ending == ".parquet"):
        return read_parquet(source)
    if start.startswith(b"ARROW1\0"):
        return read_feather(source)
    if start.startswith(b"PK\x03\x04") and (
        source.ending.startswith(".xls") or re.search(rb"xl/|docProps|Content_T", start)
    ):
        return read_excel(source, dialect, is_node, role)
    for magic, what in _NO_TABLES.items():
        if start.startswith(magic):
            raise InputError(f"{source.name} is no table, but {what}.")
    if source.ending in (".parquet", ".xlsx") or re.match(rb"(?i)<(!doctype|html|\?xml)", source.opening):
        raise InputError(f"{source.name} is no table of the kind that its name promises. Export it again.")
    source = source.as_utf8(dialect.encoding)
    if source.ending in (".json", ".jsonl", ".ndjson") or re.match(rb'(\[\s*)?\{\s*"', source.opening):
        sheet = read_json_table(source, role)
    else:
        sheet = read_delimited(source, dialect, is_node, role)
    return replace(sheet, notes=(*source.notes, *sheet.notes))
