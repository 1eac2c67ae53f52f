"""Opens a table of any kind."""

import re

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
    b"SQLite format": "a database. Export its tables as CSV or Parquet",
    b"PK\x03\x04": "an archive. Unpack it, or if it is a spreadsheet, save it as .xlsx or CSV",
    **{
        bytes([0x80, protocol]): "a pickle, which is never opened. Save it as CSV or Parquet"
        for protocol in range(2, 6)
    },
}


def open_table(source: Source, dialect: Dialect, role: str, is_node: IsNode = None) -> Sheet:
    """`role` is edges, nodes, labels or candidates. The content decides the format where it can."""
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
    if source.ending in (".json", ".jsonl", ".ndjson") or re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start):
        return read_json_table(source, dialect.encoding)
    if source.ending in (".parquet", ".xlsx") or re.match(rb"(?i)\s*<(!doctype|html|\?xml)", start):
        raise InputError(f"{source.name} is no table of the kind that its name promises. Export it again.")
    return read_delimited(source, dialect, is_node, role)
