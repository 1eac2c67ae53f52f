"""Finding a table's columns by name, and reading their cells as text."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeAlias
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.ids import TEXT

Column: TypeAlias = pa.Array | pa.ChunkedArray

# Usual names, as `plain_name` spells them, best first.
ID_NAMES = ("id", "node", "nodeid", "vertex", "vertexid")
END_NAMES = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("source", "destination"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("start", "end"),
    ("head", "tail"),
    ("citing", "cited"),
    ("sender", "recipient"),
    ("sender", "receiver"),
    ("parent", "child"),
    ("follower", "followee"),
    ("u", "v"),
    ("0", "1"),
    ("1", "2"),
)
WEIGHT_NAMES = ("weight", "weights", "edgeweight", "strength", "count", "value")
CLASS_NAMES = ("label", "class", "classname", "category", "topic", "target", "group", "y")

NODE_TYPE_NAME = re.compile(r".*(type|kind)|(node)?labels?v?|bipartite|mode")

_TYPE_SUFFIX = re.compile(
    r"(?<=.):(string|char|byte|short|int|long|float|double|bool|boolean|date|datetime)(\(\w+\))?(\[\])?$",
    re.I,
)
_DRAWING = re.compile(
    r"(?i)[xyzrgb]|v[xy]|pos|position|size|shape|(fill_?)?colou?r|fill|(viz|(label)?graphics)([.:].*)?"
)


def plain_name(name: str) -> str:
    """A column's name without case, spaces, punctuation or a type such as `:string`."""
    folded = _TYPE_SUFFIX.sub("", name.strip()).casefold()
    return re.sub(r"[\W_]+", "", folded) or folded


def usual_column(names: Sequence[str], usual: Iterable[str]) -> str | None:
    """The column with the first of the `usual` plain names."""
    by_plain_name = {plain_name(name): name for name in reversed(names)}
    return next((by_plain_name[name] for name in usual if name in by_plain_name), None)


def answering_column(names: Sequence[str], wanted: str) -> str | None:
    # Columns without a header are called "column 1", "column 2", and answer to their number.
    return wanted if wanted in names else usual_column(names, [plain_name(str(wanted)), f"column{wanted}"])


def named_column(names: Sequence[str], wanted: str, owner: str, option: str) -> str:
    """The column that a user asked for through `option`."""
    if (found := answering_column(names, wanted)) is None:
        choice = f"Choose from {some(names, 20)}" if names else "It has none; leave the option out"
        raise InputError(f"{owner} has no column {wanted!r} ({option}). {choice}.")
    return found


def end_columns(names: Sequence[str]) -> tuple[str, str] | None:
    """The columns of an edge's two ends, if they have usual names: `from`, `FromNodeId`, `id_1`."""
    neo4j = [[name for name in names if f":{end}_ID" in name.upper()] for end in ("START", "END")]
    if all(neo4j):
        return neo4j[0][0], neo4j[1][0]
    stems = {re.sub(r"node|vertex|n?id$|^id|name$", "", plain_name(name)): name for name in reversed(names)}
    return next(((stems[a], stems[b]) for a, b in END_NAMES if a in stems and b in stems), None)


def drawing_columns(columns: pa.Table) -> dict[str, str]:
    """Marks colours, sizes and positions, which a graph editor has often set from the classes."""
    drawn = filter(_DRAWING.fullmatch, columns.column_names)
    # PyTorch Geometric calls a vector of features `x`.
    return {name: "drawing" for name in drawn if not (name == "x" and is_list(columns["x"]))}


def distinct_names(names: Iterable[object]) -> list[str]:
    """Trimmed names, with a number for each that is blank or repeated."""
    seen: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        text = str(name).strip() or f"column {number}"
        while text in seen:
            text = f"{text} ({number})"
        seen[text] = None
    return list(seen)


def whole(column: Column) -> pa.Array:
    """One array of plain values, from chunks or a dictionary."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column):
        column = column.cast(TEXT)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def is_text(column: Column) -> bool:
    return str(column.type) in ("string", "large_string", "string_view")


def is_list(column: Column) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_text(column: Column) -> pa.Array:
    """Any cells as text. A whole float loses its point, as pandas makes floats of integers with gaps."""
    cells = whole(column)
    if pa.types.is_floating(cells.type):
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        integral = (np.abs(values) < 2**63) & (values == np.floor(values))
        integers = pa.array(np.where(integral, values, 0).astype(np.int64)).cast(TEXT)
        return pc.if_else(integral, integers, pc.if_else(np.isnan(values), None, cells.cast(TEXT)))
    if pa.types.is_decimal(cells.type):
        # The column's scale pads 7 to 7.000, and makes 0E-9 of 0.
        return pc.replace_substring_regex(cells.cast(TEXT), r"^(0)E-\d+$|\.0*$|(\.\d*[1-9])0+$", r"\1\2")
    if pa.types.is_nested(cells.type) or "extension" in str(cells.type):
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], TEXT)
    if "binary" in str(cells.type):
        coded = cells.cast(pa.large_binary()).dictionary_encode()
        return pa.array(map(_written, coded.dictionary.to_pylist()), TEXT).take(coded.indices)
    return cells.cast(TEXT)


def _written(cell: bytes) -> str:
    """Bytes as the text that they hold, or else as a UUID or in hexadecimal."""
    with suppress(UnicodeError):
        if all(map(str.isprintable, (text := cell.decode()).split())):
            return text
    return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()


def trimmed(column: Column) -> pa.Array:
    """Cells as text without surrounding spaces; a blank cell is null."""
    text = pc.utf8_trim_whitespace(as_text(column))
    blank = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(blank, None, text) if blank.true_count else text


def text_bytes(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of a string array, and where each cell starts and ends in them, without a copy."""
    _, offsets, data = text.buffers()
    width = np.dtype(np.int64 if text.type == TEXT else np.int32)
    bounds = np.frombuffer(offsets, width, len(text) + 1, text.offset * width.itemsize)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Whether each cell holds the regular expression; a null does not."""
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def column_of(values: Sequence[object]) -> pa.Array:
    """Python values or a pandas Series as a column. Mixed types, tuples and unusual objects become text."""
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        column = pa.array(values, from_pandas=True)
        if "extension" not in str(column.type) and not isinstance(next(iter(values), None), tuple):
            return column
    from pandas import isna

    return pa.array([None if isna(v) is True else str(v).encode(errors="replace") for v in values], TEXT)


def plain_table(table: pa.Table) -> pa.Table:
    """With distinct names, nested records as columns called `outer.inner`, and no views of strings."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    columns = [column.cast(TEXT) if str(column.type) == "string_view" else column for column in table.columns]
    return pa.table(columns, names=distinct_names(table.column_names))
