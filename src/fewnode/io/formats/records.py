"""Tables whose cells have types: Parquet, Feather, JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.core.limits import require_memory
from fewnode.io.source import Source
from fewnode.tables.columns import plain_table
from fewnode.tables.convert import attribute_table
from fewnode.tables.sheet import Sheet

_BATCH_ROWS = 2**20
# Python's objects take about this many times the room of their JSON.
_JSON_EXPANSION = 15


def read_parquet(source: Source) -> Sheet:
    batches = _parquet_batches(source)
    return Sheet(source.name, next(batches), batches)


def read_feather(source: Source) -> Sheet:
    require_memory(2 * source.size, f"Reading {source.name}")
    with source.parsing("a whole Feather file"):
        table = pa.ipc.open_file(source.arrow()).read_all()
        table.validate(full=True)
    return Sheet(source.name, plain_table(table))


def read_json_table(source: Source, encoding: str | None) -> Sheet:
    """One object a line, or one array of objects."""
    require_memory(_JSON_EXPANSION * source.size, f"Reading {source.name}", "Save it as CSV or Parquet")
    text = source.text(encoding)
    if re.match(r"\s*\[\s*[{\]]", text):
        return sheet_of_records(parse_json(text, source.name), source.name)
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    try:
        records = json.loads(f"[{','.join(lines[number - 1] for number in numbers)}]")
    except (ValueError, RecursionError):
        records = []
    if len(records) != len(numbers):
        records = [parse_json(lines[number - 1], source.name, number) for number in numbers]
    return sheet_of_records(records, source.name, numbers)


def parse_json(text: str, owner: str, row: int | None = None) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        where = f"{owner}, row {row or getattr(error, 'lineno', 1)}"
        raise InputError(
            f"{where}: this is not JSON ({getattr(error, 'msg', error)}). Correct it."
        ) from error


def sheet_of_records(records: list[Any], name: str, rows: list[int] | None = None) -> Sheet:
    def place(index: int) -> str:
        return f"record {index + 1}" if rows is None else f"row {rows[index]}"

    odd = next((index for index, record in enumerate(records) if not isinstance(record, dict)), None)
    if odd is not None:
        raise InputError(f'{name}, {place(odd)}: expected an object, such as {{"id": "a"}}. Correct it.')
    return Sheet(name, plain_table(attribute_table(records)), place=place)


def _parquet_batches(source: Source) -> Iterator[pa.Table]:
    from pyarrow.parquet import ParquetFile

    with source.parsing("a whole Parquet file"):
        file = ParquetFile(source.arrow())
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
        require_memory(
            max(8 * values, sum(group.total_byte_size for group in groups)), f"Reading {source.name}"
        )
        if not file.metadata.num_rows:
            yield plain_table(file.schema_arrow.empty_table())
        for batch in file.iter_batches(_BATCH_ROWS):
            batch.validate(full=True)
            yield plain_table(pa.Table.from_batches([batch]))
