"""Tables whose cells have types: Parquet, Feather, JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.limits import require_memory
from fewnode.io.source import Source
from fewnode.tables.columns import ID_NAMES, TEXT, as_text, end_columns, plain_table, usual_column
from fewnode.tables.convert import attribute_table
from fewnode.tables.sheet import Sheet

_BATCH_ROWS = 2**20
_BLOCK_BYTES = 2**23
# Python's objects take about this many times the room of their JSON.
_JSON_EXPANSION = 15


def read_parquet(source: Source) -> Sheet:
    batches = parquet_batches(source)
    return Sheet(source.name, next(batches), batches)


def read_feather(source: Source) -> Sheet:
    require_memory(2 * source.size, f"Reading {source.name}")
    with source.parsing("a whole Feather file"):
        table = pa.ipc.open_file(source.arrow()).read_all()
        table.validate(full=True)
    return Sheet(source.name, plain_table(table))


def is_json_lines(source: Source) -> bool:
    """Within one JSON value, a comma stands between two objects, and no string holds a line break."""
    return re.search(rb"\}[ \t\0]*[\r\n][\s\0]*\{", source.start(_BLOCK_BYTES)) is not None


def read_json_table(source: Source, role: str) -> Sheet:
    """One object a line, an array of objects, or an object that holds a table."""
    if not source.opening.startswith(b"[") and (
        source.ending in (".jsonl", ".ndjson") or is_json_lines(source)
    ):
        return _read_lines(source)
    require_memory(_JSON_EXPANSION * source.size, f"Reading {source.name}", "Save it as CSV or Parquet")
    content = parse_json(source.text(), source.name)
    content = _records_in(content, role) if isinstance(content, dict) and content else content
    return sheet_of_records(content if isinstance(content, list) else [content], source.name)


def _records_in(content: dict[str, Any], role: str) -> list[Any]:
    """An object's keys are the names of columns, or of a table within it, or else they are nodes."""
    keys, values = list(content), list(content.values())
    arrays = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if keys == ["nodes", "rels"] and all(isinstance(part, list | dict) for part in values):
        return [row for part in values for row in (part.values() if isinstance(part, dict) else part)]
    if len(arrays) == 1:
        return arrays[0]
    if arrays:
        return [content]
    named = end_columns(keys) not in (None, ("0", "1"), ("1", "2")) or usual_column(keys, ID_NAMES)
    if all(isinstance(value, dict) for value in values):
        inner = dict.fromkeys(key for value in values for key in value)
        if not named and role != "edges" and len(inner) < len(keys):
            return [{"id": node} | cells for node, cells in content.items()]
        return [{name: column.get(row) for name, column in content.items()} for row in inner]
    with suppress(KeyError, TypeError, ValueError):
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
    lists = [value if isinstance(value, list) else [value] for value in values]
    if named:
        return [dict(zip(keys, row, strict=True)) for row in zip_longest(*lists)]
    if role == "edges":
        return [{"source": a, "target": b} for a, ends in zip(keys, lists, strict=True) for b in ends]
    return [{"id": node, "label" if role == "labels" else "value": cell} for node, cell in content.items()]


def _read_lines(source: Source) -> Sheet:
    """Arrow reads a block at a time. Python reads those in which Arrow would refuse or change a value."""
    require_memory(source.size, f"Reading {source.name}", "Save it as CSV or Parquet")
    tables, times = [], pa.schema([])
    with source.open() as file:
        while block := file.read(_BLOCK_BYTES) + file.readline():
            try:
                table, times = _by_arrow(block, times)
            except pa.ArrowException:
                table = _by_python(source, block, file.tell() - len(block))
            tables.append(plain_table(table))

    def place(index: int) -> str:
        return f"row {next(islice(_numbered_lines(source.text()), index, None))[0]}"

    return Sheet(source.name, _stacked(tables), place=place)


def _by_arrow(block: bytes, times: pa.Schema) -> tuple[pa.Table, pa.Schema]:
    """`times` are the fields known to hold text that Arrow would turn into timestamps."""
    from pyarrow.json import ParseOptions, read_json

    table = read_json(pa.BufferReader(block), parse_options=ParseOptions(explicit_schema=times))
    if timed := [
        field.with_type(_untimed(field.type)) for field in table.schema if "timestamp" in str(field.type)
    ]:
        times = pa.schema([*(field for field in times if field.name not in pa.schema(timed).names), *timed])
        table = read_json(pa.BufferReader(block), parse_options=ParseOptions(explicit_schema=times)).select(
            table.column_names
        )
    for column in plain_table(table).columns:
        if pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53:
            raise pa.ArrowInvalid("a whole number may have been rounded")
    return table, times


def _untimed(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_untimed(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_untimed(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _by_python(source: Source, block: bytes, start: int) -> pa.Table:
    require_memory(_JSON_EXPANSION * len(block), f"Reading {source.name}", "Save it as CSV or Parquet")
    lines = dict(_numbered_lines(block.decode(errors="replace")))
    with suppress(ValueError, RecursionError):
        records = json.loads(f"[{','.join(lines.values())}]")
        if len(records) == len(lines) and all(isinstance(record, dict) for record in records):
            return attribute_table(records)
    before = source.view()[:start].count(b"\n")
    records = [parse_json(line, source.name, before + number) for number, line in lines.items()]
    return sheet_of_records(records, source.name, [before + number for number in lines]).head


def _numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _stacked(tables: list[pa.Table]) -> pa.Table:
    """A column whose type changes from block to block becomes text, unless one type holds all values."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.column_names):
        parts = [table[name] if name in table.column_names else pa.nulls(len(table)) for table in tables]
        try:
            columns[name] = pa.concat_tables(
                [pa.table([part], [name]) for part in parts], promote_options="permissive"
            )[name]
        except pa.ArrowException:
            columns[name] = pa.chunked_array(map(as_text, parts), TEXT)
    return pa.table(columns)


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


def parquet_batches(
    source: Source, rows_at_once: int = _BATCH_ROWS, groups: Sequence[int] | None = None
) -> Iterator[pa.Table]:
    """Of these row groups, or of all. There is at least one batch."""
    from pyarrow.parquet import ParquetFile

    with source.parsing("a whole Parquet file"):
        file = ParquetFile(source.arrow())
        numbers = range(file.num_row_groups) if groups is None else groups
        read = [file.metadata.row_group(number) for number in numbers]
        values = sum(group.column(i).num_values for group in read for i in range(group.num_columns))
        require_memory(
            max(8 * values, sum(group.total_byte_size for group in read)), f"Reading {source.name}"
        )
        if not any(group.num_rows for group in read):
            yield plain_table(file.schema_arrow.empty_table())
            return
        for batch in file.iter_batches(rows_at_once, list(numbers)):
            batch.validate(full=True)
            yield plain_table(pa.Table.from_batches([batch]))
