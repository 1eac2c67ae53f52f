"""A table in one file or several, of which each worker reads a stretch of rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from math import ceil
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import read_metadata

from fewnode.core.errors import InputError
from fewnode.core.shards import Link
from fewnode.io.formats.records import parquet_batches
from fewnode.io.parts import alike, part_paths, with_parts, with_types_of
from fewnode.io.source import AnyPath, Source, shown
from fewnode.io.tables import without_ignored
from fewnode.partition.errors import NeedsWholeGraph
from fewnode.tables.sheet import Sheet

Opener = Callable[[Source], Sheet]

# The columns are chosen on a table's head. Each block of text is read behind the opening of its file,
# from which the reader takes the separator, the header and the decimal mark, as it would of the whole.
HEAD_BYTES, OPENING_BYTES, BLOCK_BYTES = 2**23, 2**18, 2**26
PARQUET_ROWS, FIRST_GROUP = 2**16, 1e-12
# A compressed file is read whole, by one worker.
LARGEST_PACKED = 2**28
_TEXT_ENDINGS = (".csv", ".tsv", ".txt")


@dataclass(frozen=True, eq=False)
class SplitTable:
    """`head` is the first rows, with no `rest`. `sizes` are those of the `files`, in bytes."""

    head: Sheet
    files: list[Path]
    sizes: list[int]
    open_text: Opener

    @classmethod
    def at(cls, path: AnyPath, open_text: Opener) -> "SplitTable":
        files = part_paths(path)
        for file in files:
            _check_divisible(file, path)
        sheet = (
            _open_parquet(files[0], 0, FIRST_GROUP)
            if _is_parquet(files[0])
            else open_text(_start_of(files[0]))
        )
        name = shown(path) if files[1:] else sheet.name
        head = replace(with_types_of(sheet, files[1:]), name=name, rest=(), place=Sheet.place)
        return cls(
            head, [file.resolve() for file in files], [file.stat().st_size for file in files], open_text
        )

    def check_seen(self) -> None:
        for file, size in zip(self.files, self.sizes, strict=True):
            if not file.is_file() or file.stat().st_size != size:
                raise NeedsWholeGraph(f"a worker does not see {file}")

    def whole(self) -> Sheet:
        """All the rows as a stream, which knows their places."""
        first, *others = self.files
        return with_parts(self._open(first), others, self._open, self.head.name)

    def stretch(self, link: Link) -> Sheet:
        """The rows in this worker's share of the bytes. All workers must call it."""
        low, high = (sum(self.sizes) * rank // link.size for rank in (link.rank, link.rank + 1))
        spans = {
            number: (max(low - (end - size), 0), min(high - (end - size), size))
            for number, (end, size) in enumerate(zip(accumulate(self.sizes), self.sizes, strict=True))
            if end - size < high and low < end
        }
        # A line break ends a row only after an even number of quotes.
        quotes = {
            number: _count_quotes(self.files[number], *span)
            for number, span in spans.items()
            if _is_text(self.files[number]) and span[1] < self.sizes[number]
        }
        earlier = link.share(quotes)[: link.rank]

        def batches(number: int) -> Iterator[pa.Table]:
            file, (start, stop) = self.files[number], spans[number]
            if _is_text(file):
                before = sum(counts.get(number, 0) for counts in earlier)
                ends = _row_start(file, start, before), _row_start(file, stop, before + quotes.get(number, 0))
                return self._text_rows(file, *ends)
            if _is_parquet(file):
                return alike(
                    _open_parquet(file, start / self.sizes[number], stop / self.sizes[number]), self.head
                )
            return iter(()) if start else alike(self._open(file), self.head)

        return replace(self.head, head=self.head.head[:0], rest=chain.from_iterable(map(batches, spans)))

    def _open(self, file: Path) -> Sheet:
        return _open_parquet(file) if _is_parquet(file) else self.open_text(Source.at(file))

    def _text_rows(self, file: Path, start: int, stop: int) -> Iterator[pa.Table]:
        opening = _rows_from(file, 0, OPENING_BYTES)
        first = self.open_text(Source(file, opening))
        first = replace(first, head=first.read(), rest=())
        if not start and stop:
            yield from alike(first, self.head)
        start = max(start, len(opening))
        while start < stop:
            block = _rows_from(file, start, min(BLOCK_BYTES, stop - start - 1))[: stop - start]
            start += len(block)
            sheet = self.open_text(Source(file, opening + block))
            # Such as a guess at another encoding, where a byte is damaged.
            if len(sheet.notes) > max(len(first.notes), len(self.head.notes)):
                raise InputError(f"{file} does not go on as it begins.")
            yield from alike(replace(sheet, head=sheet.read()[len(first.head) :], rest=()), self.head)


def _is_parquet(file: Path) -> bool:
    return Source(file).start(4) == b"PAR1"


def _is_text(file: Path) -> bool:
    return file.suffix.lower() in _TEXT_ENDINGS and not _is_parquet(file)


def _check_divisible(file: Path, path: AnyPath) -> None:
    if not file.is_file() or not (_is_parquet(file) or Source(file).ending in _TEXT_ENDINGS):
        raise NeedsWholeGraph(f"{shown(path)} is not a CSV or Parquet file")
    if _is_text(file) and (b"\0" in (start := Source(file).start(4096)) or not start):
        raise NeedsWholeGraph(f"{file} is empty, or not UTF-8 text")
    if not _is_text(file) and not _is_parquet(file) and file.stat().st_size > LARGEST_PACKED:
        raise NeedsWholeGraph(f"{file} is one large compressed file")


def _open_parquet(file: Path, start: float = 0, stop: float = 1) -> Sheet:
    """The row groups that begin between these shares of the way through the file."""
    source = Source(file)
    with source.parsing("a whole Parquet file"):
        count = read_metadata(file).num_row_groups
    batches = parquet_batches(source, PARQUET_ROWS, range(ceil(start * count), ceil(stop * count)))
    return without_ignored(Sheet(str(file), next(batches), batches))


def _start_of(file: Path) -> Source:
    return Source(file, _rows_from(file, 0, HEAD_BYTES)) if _is_text(file) else Source.at(file)


def _read(file: Path, start: int, count: int) -> bytes:
    with file.open("rb") as stream:
        stream.seek(start)
        return stream.read(count)


def _count_quotes(file: Path, start: int, stop: int) -> int:
    blocks = range(start, stop, BLOCK_BYTES)
    return sum(_read(file, first, min(BLOCK_BYTES, stop - first)).count(b'"') for first in blocks)


def _rows_from(file: Path, start: int, least: int) -> bytes:
    """Whole rows from `start`, where one begins: more than `least` bytes of them, if the file has those."""
    content = _read(file, start, least)
    end = start + len(content)
    return content + _read(file, end, _row_end(file, end, content.count(b'"')) - end)


def _row_start(file: Path, place: int, quotes: int) -> int:
    return place and _row_end(file, place, quotes)


def _row_end(file: Path, place: int, quotes: int) -> int:
    """Where the row at `place` ends, after so many `quotes`.

    A stray quote spoils the count, and then any line break serves. Should that lie within a cell,
    the reader refuses the quote that is left open.
    """
    window = np.frombuffer(_read(file, place, HEAD_BYTES), np.uint8)
    breaks = np.flatnonzero(window == ord("\n"))
    outside = breaks[(quotes + np.searchsorted(np.flatnonzero(window == ord('"')), breaks)) % 2 == 0]
    if len(ends := outside if len(outside) else breaks):
        return place + int(ends[0]) + 1
    if len(window) == HEAD_BYTES:
        raise NeedsWholeGraph(f"{file} has no line break to cut it at")
    return place + len(window)
