"""One table in several files, as Spark, Dask and warehouses export it: a folder, or a pattern of names."""

import os
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from glob import glob
from itertools import islice
from pathlib import Path

import pyarrow as pa

from fewnode.core.errors import InputError, some
from fewnode.io.source import AnyPath, Source
from fewnode.tables.columns import plain_table
from fewnode.tables.sheet import Sheet


def part_paths(path: AnyPath) -> list[Path]:
    """The parts in the order of their names, without empty files and markers such as `_SUCCESS`.

    Any other path is its own only part.
    """
    given = Path(path).expanduser()
    if os.path.isdir(given):
        found = list(given.iterdir())
    elif os.path.exists(given) or not (found := list(map(Path, glob(str(given))))):
        return [given]
    parts = sorted(part for part in found if part.name[0] not in "._" and part.stat().st_size)
    if not parts or not all(part.is_file() for part in parts):
        raise InputError(
            f"{path} must hold the parts of one table, and no folders. Name a file or a pattern."
        )
    return parts


def with_parts(first: Sheet, others: Sequence[Path], open_part: Callable[[Path], Sheet], name: str) -> Sheet:
    """`first`, followed by the rows of the `others`, each of which is opened when it is reached."""
    if not others:
        return first
    first = with_types_of(first, others)
    starts, places = [0], [(first.name, first.place)]

    def rest() -> Iterator[pa.Table]:
        count = len(first.head)
        for batch in first.rest:
            count += len(batch)
            yield batch
        for part in map(open_part, others):
            starts.append(count)
            places.append((part.name, part.place))
            for batch in alike(part, first):
                count += len(batch)
                yield batch

    def place(index: int) -> str:
        number = bisect(starts, index) - 1
        file, within = places[number]
        return f"{within(index - starts[number])} of {Path(file).name}"

    return replace(first, name=name, rest=rest(), place=place)


def with_types_of(first: Sheet, others: Sequence[Path]) -> Sheet:
    """With types that hold the `others`' cells too: a Parquet part has none for a column of blanks."""
    from pyarrow.parquet import read_schema

    schema = first.head.schema
    for source in (Source(path) for path in others if not first.typed):
        with source.parsing("like the table's other parts"):
            if source.start(4) == b"PAR1":
                own = plain_table(read_schema(source.path).empty_table()).schema
                schema = pa.unify_schemas([schema, own], promote_options="permissive")
    typed = replace(first, head=first.head.cast(pa.schema(map(schema.field, first.names))))
    return replace(typed, rest=islice(alike(first, typed), 1, None))


def alike(part: Sheet, first: Sheet) -> Iterator[pa.Table]:
    """The rows of `part`, which must have the columns of `first`."""
    if part.names != first.names:
        raise InputError(
            f"{part.name} has the columns {some(part.names)}, but the table's first part has "
            f"{some(first.names)}. Keep other files apart from a table's parts."
        )
    for batch in part.batches():
        try:
            yield batch if batch.schema == first.head.schema else batch.cast(first.head.schema)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(
                f"{part.name} has other types of cell than the table's first part ({error}). Export it again."
            ) from error
