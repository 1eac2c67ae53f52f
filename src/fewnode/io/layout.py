"""Where the table starts in a grid of cells, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fewnode.core.errors import InputError, some
from fewnode.tables.columns import (
    CLASS_NAMES,
    ID_NAMES,
    WEIGHT_NAMES,
    distinct_names,
    end_columns,
    plain_name,
)

Row = Sequence[str]
# Tells whether a cell is the id of a known node; None where no node is known yet.
IsNode = Callable[[str], bool] | None

SAMPLE_ROWS = 1_000
_PREAMBLE_ROWS = 12
_HEADER_WORDS = {
    *ID_NAMES,
    *CLASS_NAMES,
    *WEIGHT_NAMES,
    *(
        "name",
        "title",
        "text",
        "type",
        "source",
        "user",
        "item",
        "person",
        "friend",
        "author",
        "paper",
        "product",
    ),
} - {"y"}
_COMMENT = re.compile(r"\s*([#%]([\s#%]|$)|```)")


@dataclass(frozen=True)
class Layout:
    """The data begins `start` rows into the grid."""

    start: int
    names: list[str]
    has_header: bool
    notes: tuple[str, ...] = ()


def is_blank(row: Row) -> bool:
    return not any(cell.strip() for cell in row)


def is_comment(row: Row, width: int) -> bool:
    """A hashtag can be an id, so a row of the table's width needs more than a leading `#`."""
    if len(row) == width:
        return row[0].startswith("```")
    return row[0].lstrip().startswith(("#", "%", "```"))


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
    return widths.most_common(1)[0][0] if 2 * widths.total() >= len(rows) > 0 else 1


def filled_rows(grid: Sequence[Row]) -> dict[int, Row]:
    """The rows that are neither blank nor plainly comments, by their place in the grid."""
    return {
        place: row
        for place, row in enumerate(grid)
        if not is_blank(row) and not (_COMMENT.match(row[0]) and (row[0].strip() != "#" or len(row) == 1))
    }


def find_layout(
    grid: Sequence[Row], owner: str, header: bool | None, is_node: IsNode, role: str, expect_header: bool
) -> Layout:
    """`expect_header` decides where neither `header` nor the cells do."""
    filled = filled_rows(grid)
    width = usual_width(list(filled.values()))
    filled = {
        place: [cell.strip() for cell in row] for place, row in filled.items() if not is_comment(row, width)
    }
    if not filled:
        raise InputError(f"{owner} has no rows. Export it again.")
    places, rows = list(filled), list(filled.values())
    if _names_rows_apart(rows):
        return Layout(places[0] + 1, distinct_names(["", *rows[0]]), True)
    top = _preamble_length(rows, places, width)
    notes = [f"{owner}: skipped what stands above the table in row {places[top] + 1}"] if top else []
    if role != "edges" and _names_columns(rows[top:]):
        # One option serves all tables, and a bare edge list often comes with a node table that has names.
        header = header or None
    if header is None and (header := _is_header(rows[top:], is_node)) is None:
        header = expect_header
        reading, option = ("column names", "`header=False`") if header else ("data", "`header=True`")
        if is_node is not None and header and role != "edges":
            notes.append(f"{owner}: took the row {some(rows[top], 3)} as column names, as it names no node")
        elif is_node is None or not header:
            notes.append(
                f"{owner}: took the row {some(rows[top], 3)} as {reading} ({option} if that is wrong)"
            )
    names = rows[top] if header else _names_in_comment(grid[: places[top]], len(rows[top]))
    return Layout(places[top] + header, distinct_names(names), any(names), tuple(notes))


def _names_rows_apart(rows: Sequence[Row]) -> bool:
    """R's `write.table` gives the column of row names no header. They count up, or are a matrix's nodes."""
    first, body = rows[0], rows[1:]
    if len(body) < 2 or len(first) < 2 or any(len(row) != len(first) + 1 for row in body):
        return False
    names = [row[0] for row in body]
    return names == [str(number + 1) for number in range(len(body))] or set(names) <= set(first)


def _preamble_length(rows: Sequence[Row], places: Sequence[int], width: int) -> int:
    """How many titles and export details stand above the table."""
    if _has_usual_ids(rows[0]) and _count(rows[0]) > 1 and len(rows[0]) == width:
        return 0
    tops = [
        (top, places[top] > places[top - 1] + 1)
        for top in range(1, min(len(rows), _PREAMBLE_ROWS))
        if len(rows[top]) == width and _count(rows[top]) >= min(width, 2)
    ]
    for top, after_gap in tops:
        unlike = all(len(set(row) - {""}) < _count(rows[top]) or len(row) != width for row in rows[:top])
        if (unlike or after_gap or end_columns(rows[top])) and _names_columns(rows[top:]):
            return top
    if not tops or width == 1 or _has_usual_ids(rows[0]):
        return 0
    top, after_gap = tops[0]
    return top if _is_title(rows[:top], rows[top:], after_gap) else 0


def _is_title(above: Sequence[Row], table: Sequence[Row], after_gap: bool) -> bool:
    """Where no row is surely the header, a short first row may as well be data that lacks a cell."""
    width, worded = len(table[0]), " " in above[0][0]
    if after_gap and all(len(row) != width for row in above):
        return True
    if not all(row[0] and _count(row) == 1 for row in above) or _same_shape(table[0][0])(above[0][0]):
        return False
    if len(above[0]) != width:
        return worded or _is_header(table, None) is not False
    return worded and (after_gap or width > 2)


def _is_header(rows: Sequence[Row], is_node: IsNode) -> bool | None:
    first, body = rows[0], rows[1:]
    usual = _count(first) > 1 and (_has_usual_ids(first) or set(map(plain_name, first)) <= _HEADER_WORDS)
    if is_node is not None and not usual and is_node(first[0]):
        return False
    if _names_columns(rows) or (usual and is_node is not None and not is_node(first[0])):
        return True
    ends = {cell for row in body for cell in row[:2]} - {""}
    if first[0] in ends or (len(first) in (2, 3) and first[1] in ends and first[0]):
        return False
    if not first[0] or _differs_from_body(first, body, range(len(first))):
        return True
    return False if _is_number(first[0]) or any(map(_same_shape(first[0]), ends)) else None


def _names_columns(rows: Sequence[Row]) -> bool:
    """Whether the first row is surely a header."""
    first, body = rows[0], rows[1:]
    if _is_number(first[0]):
        return False
    data = {cell for row in body for cell in row[:3]} - {""}
    if _has_usual_ids(first) and not data.intersection(first[:1] if len(first) > 2 else first):
        return True
    if data.intersection(first[:2] if len(first) < 4 else first[:1]) or any(map(_same_shape(first[0]), data)):
        return False
    return any(plain_name(cell) in _HEADER_WORDS for cell in first) or _differs_from_body(first, body, [0])


def _has_usual_ids(row: Row) -> bool:
    ends = end_columns(row)
    return (ends is not None and not _is_number(ends[0])) or plain_name(row[0]) in ID_NAMES


def _differs_from_body(first: Row, body: Sequence[Row], columns: Sequence[int]) -> bool:
    """Whether a cell without digits heads a column in which every cell has some."""
    for column in columns:
        cells = [row[column] for row in body if len(row) > column and row[column]]
        if cells and first[column] and not _has_digit(first[column]) and all(map(_has_digit, cells)):
            return True
    return False


def _names_in_comment(above: Sequence[Row], width: int) -> list[str]:
    """SNAP and NumPy put the column names in the last comment."""
    names = re.findall(r"[^\s#%]+", " ".join(above[-1])) if above else []
    return names if len(names) == width and _has_usual_ids(names) else [""] * width


def _same_shape(cell: str) -> Callable[[str], bool]:
    """A test for ids of one series, such as P07 and P123."""
    shape = re.sub(r"\d+", "0", cell)
    return lambda other: "0" in shape and re.sub(r"\d+", "0", other) == shape


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?\d[\d.,]*", cell) is not None
