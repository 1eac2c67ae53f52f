"""Results out: whole or not at all, and never over an input."""

import gzip
import json
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core import shards
from fewnode.core.errors import InputError
from fewnode.core.prediction import Prediction, Status
from fewnode.io.formats.excel import write_excel
from fewnode.io.formulas import guarded
from fewnode.io.graph_copies import write_gexf, write_graphml
from fewnode.io.outputs import COLUMNS, checked_confidence, is_prediction, joined
from fewnode.io.parts import part_paths
from fewnode.io.source import AnyPath
from fewnode.tables.columns import TEXT, Column, as_text, is_list, matches, text_bytes, whole
from fewnode.tables.graph import Graph

_ROWS_AT_ONCE = 2**17
_DIGITS = 6


def check_outputs(outputs: Iterable[AnyPath | None], inputs: Iterable[AnyPath | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace an input or each other."""
    read = [part for path in inputs if path is not None for part in part_paths(path)]
    written: list[Path] = []
    for path in (Path(path).expanduser() for path in outputs if path is not None):
        with _failing_plainly(path):
            if _is_stream(path):
                continue
        if any(_same_file(path, other) for other in read):
            raise InputError(f"The output {path} is also an input, and would be lost. Choose another name.")
        if any(_same_file(path, other) for other in written):
            raise InputError(f"Two outputs are both {path}. Give each its own name.")
        if path.is_dir():
            raise InputError(f"The output {path} is a folder. Name a file in it.")
        if not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder is missing. Make it, or choose another.")
        with _failing_plainly(path), TemporaryFile(dir=path.resolve().parent, buffering=0) as trial:
            trial.write(b"room")
            if path.exists():
                # Fails if the file is read-only, or is open in Excel on Windows.
                path.open("ab").close()
        written.append(path)


def check_format(path: AnyPath | None, *, graph_formats: bool = True) -> None:
    known = [*_TABLE_WRITERS, *(_GRAPH_WRITERS if graph_formats else ())]
    if path is not None and _ending(Path(path)) not in known:
        raise InputError(f"Cannot tell the format of {path} from its name. End it in {', '.join(known)}.")


def is_graph_format(path: AnyPath) -> bool:
    return _ending(Path(path)) in _GRAPH_WRITERS


@contextmanager
def atomic(path: AnyPath) -> Iterator[Path]:
    """A temporary file that takes the place of `path` only if the block ends well."""
    with _failing_plainly(path):
        if _is_stream(Path(path)):
            yield Path(path)
            return
        final = Path(path).expanduser().resolve()
        draft = final.with_name(f".fewnode-{secrets.token_hex(4)}{final.suffix}")
        draft.touch(exist_ok=False)
        try:
            if final.exists():
                shutil.copymode(final, draft)
            yield draft
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _failing_plainly(target: AnyPath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # The reader has seen enough, as `head` does.
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Choose another place."
        ) from error


def write_table(table: pa.Table, path: AnyPath | None, graph: Graph | None = None) -> None:
    """In the format that the path's ending names; None is CSV on standard output.

    GraphML and GEXF are copies of `graph`, with the table's columns on the nodes in its first column.
    """
    check_format(path, graph_formats=graph is not None)
    ending = ".csv" if path is None else _ending(Path(path))
    table = _plain_cells(table, keep_lists=ending in (".parquet", ".jsonl"))
    if (
        graph is not None
        and graph.ids.spaces
        and ending in _GRAPH_WRITERS
        and table.column_names[1] == "kind"
    ):
        rows = graph.ids.locate(whole(table["node"]), kinds=whole(table["kind"]))
        table = table.set_column(0, "node", graph.ids.text.take(rows))
    if is_prediction(table.column_names):
        # A copy of the graph has all of its columns, so the digits answer for the results alone.
        checked = checked_confidence(table.select(COLUMNS) if ending in _GRAPH_WRITERS else table)
        table = table.set_column(table.column_names.index("confidence"), "confidence", checked)
    if path is None:
        with _failing_plainly("standard output"):
            sys.stdout.flush()
            _write_delimited(table, sys.stdout.buffer, ",")
            sys.stdout.buffer.flush()
        return
    with atomic(path) as draft, draft.open("wb") as plain, _packed(plain, Path(path)) as file:
        if graph is not None and ending in _GRAPH_WRITERS:
            _GRAPH_WRITERS[ending](graph, table, file)
        else:
            _TABLE_WRITERS[ending](table, file)


def can_join(path: AnyPath) -> bool:
    """Whether `join_tables` can make this output."""
    return _ending(Path(path)) in _TABLE_WRITERS.keys() - {".xlsx"} and not _is_stream(Path(path))


def join_tables(parts: Sequence[Path], path: AnyPath) -> None:
    """Make one file of those that shards wrote with `write_table`, holding little of them at a time."""
    from pyarrow.parquet import ParquetFile, ParquetWriter, read_schema

    with atomic(path) as draft, draft.open("wb") as plain, _packed(plain, Path(path)) as file:
        if _ending(Path(path)) != ".parquet":
            for part in parts:
                with part.open("rb") as lines:
                    shutil.copyfileobj(lines, file)
            return
        with ParquetWriter(file, read_schema(parts[0])) as writer:
            for part in parts:
                for batch in ParquetFile(part).iter_batches(_ROWS_AT_ONCE):
                    writer.write_batch(batch)


def _plain_cells(table: pa.Table, keep_lists: bool) -> pa.Table:
    """Numbers with gaps for NaN, and text, which every format can hold. Lists of classes become `a|b`."""

    def plain(name: str, column: pa.ChunkedArray) -> Column:
        if pa.types.is_floating(column.type):
            return pc.if_else(pc.is_nan(column), None, column)
        if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
            return column
        if is_list(column) and keep_lists:
            return column
        return as_text(joined(column) if name in ("label", "guess") else column)

    return pa.table(list(map(plain, table.column_names, table.columns)), names=table.column_names)


def prediction_table(
    prediction: Prediction, probabilities: bool = False, only: int | None = None
) -> pa.Table:
    """The columns of `Prediction.to_frame`, with ids and classes as text.

    Without `probabilities`, the class number `only` may have its own column all the same.
    """
    classes = [str(name) for name in prediction.classes]
    order = np.array(sorted(range(len(classes)), key=classes.__getitem__))
    names = pa.array(classes, TEXT)
    if prediction.members is None:
        labels = names.take(pa.array(prediction.targets, mask=prediction.targets < 0))
    else:
        starts = np.append(0, prediction.members.sum(axis=1).cumsum())
        labels = pa.LargeListArray.from_arrays(
            starts, names.take(order[prediction.members[:, order].nonzero()[1]])
        )
    nodes, kinds = prediction.ids.split(prediction.rows) or (prediction.ids.text.take(prediction.rows), None)
    columns = {
        "node": nodes,
        **({} if kinds is None else {"kind": kinds}),
        "label": labels,
        "confidence": _rounded(prediction.confidence),
        "status": pa.array([status.name.lower() for status in Status], TEXT).take(prediction.status),
    }
    for number in order[order < prediction.probabilities.shape[1]]:
        if probabilities or number == only:
            columns[f"p({classes[number]})"] = _rounded(prediction.probabilities[:, number])
    return pa.table(columns)


def _rounded(chances: np.ndarray) -> np.ndarray:
    return chances.astype(np.float64).round(_DIGITS)


def _write_delimited(table: pa.Table, file: BinaryIO, separator: str) -> None:
    """Arrow's own writer puts quotes around all text, so the lines are joined here."""
    header = [pa.array([name], TEXT) for name in table.column_names]
    between, nothing, line_end = (pa.scalar(text, TEXT) for text in (separator, "", "\n"))
    batches = [batch.columns for batch in table.to_batches(_ROWS_AT_ONCE) if len(batch)]
    # The shards' files are joined, so only the first has a header.
    for columns in batches if shards.first_row() else [header, *batches]:
        lines = pc.binary_join_element_wise(*map(_csv_cells, columns), between, null_handling="replace")
        file.write(text_bytes(pc.binary_join_element_wise(lines, nothing, line_end))[0].data)


def _csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.cast(TEXT)
    cells = guarded(as_text(column))
    # Semicolons and tabs too: a spreadsheet that splits at them would find a formula after one.
    if not np.isin(text_bytes(cells)[0], list(b'",;\t\r\n'), kind="table").any():
        return cells
    quoted = pc.replace_substring_regex(pc.replace_substring(cells, '"', '""'), r"(?s)^(.+)$", r'"\1"')
    return pc.if_else(matches(cells, r'[",;\t\r\n]'), quoted, cells)


def _write_workbook(table: pa.Table, file: BinaryIO) -> None:
    """In memory first: openpyxl, stopped by a full disk, prints tracebacks as it is cleared away."""
    write_excel(table, content := BytesIO())
    file.write(content.getbuffer())


def _write_parquet(table: pa.Table, file: BinaryIO) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, file)


def _write_json_lines(table: pa.Table, file: BinaryIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for batch in table.to_batches(_ROWS_AT_ONCE):
        file.write("".join(f"{encode(record)}\n" for record in batch.to_pylist()).encode())


@contextmanager
def _packed(file: BinaryIO, path: Path) -> Iterator[Any]:
    if path.suffix.lower() != ".gz":
        yield file
        return
    # Without a name or a time, the same result is the same file.
    with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        yield packed


def _ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix or ".csv"


def _is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/stdout, which must be written to and not replaced."""
    return path.is_fifo() or path.is_char_device() or str(path).startswith(("/dev/std", "/dev/fd/"))


def _same_file(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )


_TABLE_WRITERS: dict[str, Callable[[pa.Table, BinaryIO], None]] = {
    ".csv": lambda table, file: _write_delimited(table, file, ","),
    ".txt": lambda table, file: _write_delimited(table, file, ","),
    ".tsv": lambda table, file: _write_delimited(table, file, "\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".xlsx": _write_workbook,
}
_GRAPH_WRITERS = {".graphml": write_graphml, ".gexf": write_gexf}
