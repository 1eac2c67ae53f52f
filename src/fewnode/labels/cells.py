"""What a cell of labels says: no class, one, or several."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.labels.spelling import spelling_key
from fewnode.tables.columns import Column, as_text, is_list, trimmed, whole

_NO_LABEL = re.compile(
    r"[-–—?]+|#?n/a|n\.a|<na>|nan|null|\\n|\(blank\)|missing|tbd|to ?do"
    r"|(un|not[ _])(known|labell?ed|classified|assigned|defined|annotated|categori[sz]ed)|no[ _]label"
    r"|unbekannt|inconnu|desconocido|desconhecido|sconosciuto|onbekend"
)
# Also North America, a grade below `mild`, and the negative one of two classes.
_PERHAPS_NO_LABEL = ("na", "none", "-1")
_QUOTED = r"""(?:'([^']*)'|"([^"]*)")"""
_QUOTED_LIST = re.compile(rf"\[(\s*{_QUOTED}\s*,?)*\s*\]|[{{(](\s*{_QUOTED}\s*,?)+\s*[}})]")
_BARE_LIST = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}")
_FLAGS = dict.fromkeys(("1", "true", "yes", "y", "x"), 1) | dict.fromkeys(("0", "false", "no", "n"), 0)
NO_FLAG = -2


class Several(tuple):
    """The classes of a cell that came as a list. A plain tuple is the name of one class."""


@dataclass(frozen=True)
class Reading:
    """How to read labels.

    `multi_label` None follows the cells, True also joins a node's rows, and False splits no cell.
    `classes` is the user's list of them, and `earlier` are those of the labels read so far.
    """

    keep_spelling: bool = False
    multi_label: bool | None = None
    classes: Collection[Hashable] | None = None
    earlier: Collection[Hashable] = ()
    n_nodes: int | None = None

    @property
    def known(self) -> set[str]:
        return set(map(spelling_key, (*(self.classes or ()), *self.earlier)))


def class_cells(column: Column) -> list[Hashable]:
    """Untrimmed text, `Several` for a list, and None where blank."""
    cells = whole(column)
    if not is_list(cells):
        return pc.if_else(trimmed(cells).is_valid(), as_text(cells), None).to_pylist()
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    names = iter(trimmed(cells.flatten()).to_pylist())
    return [Several(filter(None, [next(names) for _ in range(length)])) or None for length in lengths]


def flag_values(column: Column) -> np.ndarray | None:
    """1, 0, -1 for a gap, or `NO_FLAG`; None unless most of the filled cells are 0, 1 or words for them."""
    if pa.types.is_nested(column.type):
        return None
    coded = trimmed(column).dictionary_encode()
    if len(coded.dictionary) > 2 * len(_FLAGS):
        return None
    keys = map(spelling_key, coded.dictionary.to_pylist())
    values = [-1 if key == "na" or _NO_LABEL.fullmatch(key) else _FLAGS.get(key, NO_FLAG) for key in keys]
    flags = np.array([*values, -1])[coded.indices.fill_null(-1).to_numpy()]
    return flags if 2 * (flags == NO_FLAG).sum() <= (flags >= 0).sum() else None


def flagged_cells(
    columns: Iterable[Any], names: Sequence[Hashable], where: Callable[[int], str]
) -> list[Hashable]:
    """From each class's `flag_values`. A row of zeros is in no class, unless most rows are zeros."""
    flags = np.column_stack(list(columns))
    for row, number in np.argwhere(flags == NO_FLAG)[:1]:
        raise InputError(
            f"{where(row)}: the column {names[number]!r} must hold 0 or 1. Correct or remove the row."
        )
    sizes, filled = (flags == 1).sum(axis=1), (flags >= 0).any(axis=1)
    if sizes.max(initial=0) < 2 or 2 * np.count_nonzero(sizes) < filled.sum():
        filled = sizes > 0
    return [
        Several(names[number] for number in np.flatnonzero(row == 1).tolist()) if is_filled else None
        for row, is_filled in zip(flags, np.asarray(filled), strict=True)
    ]


def gap_marks(counts: Mapping[Hashable, int], reading: Reading) -> tuple[list[Hashable], list[str]]:
    """The cells that stand for no label, such as `unknown`, and notes on what was made of such words."""
    listed, known = bool(reading.classes), reading.known
    keys = {cell: key for cell in counts if (key := spelling_key(cell)) not in known}
    plain = [cell for cell, key in keys.items() if _NO_LABEL.fullmatch(key)]
    marks = plain + [cell for cell, key in keys.items() if key in _PERHAPS_NO_LABEL]
    total, n_nodes = sum(counts.values()), reading.n_nodes or np.inf

    def on_most_rows(cells: list[Hashable]) -> bool:
        return 2 * sum(counts[cell] for cell in cells) > total

    # Nobody labels most of a graph by hand: such a table lists nodes whether or not they have a label.
    is_export = 2 * total > n_nodes and len(counts) >= len(marks) + 2
    if listed or (is_export and on_most_rows(marks) and not reading.keep_spelling):
        gaps = marks
    else:
        gaps = plain if (on_most_rows(plain) or total >= n_nodes) and not reading.keep_spelling else []
    notes = []
    if gaps:
        option = "" if listed else " (`keep_spelling=` keeps it as a class)"
        notes.append(
            f"Took {some(gaps)}, on {sum(counts[cell] for cell in gaps):,} rows, as no label{option}"
        )
    if kept := [cell for cell in marks if cell not in gaps]:
        notes.append(f"Took {some(kept)} as a class. Where the class is unknown, leave the cell blank")
    return gaps, notes


def split_cells(
    cells: Collection[Hashable], reading: Reading, joins_rows: bool, where: Callable[[Hashable], str]
) -> dict[Hashable, tuple[Hashable, ...]]:
    """The classes that each distinct cell names.

    A bar always separates classes. A semicolon or a comma may be part of a name, as in `Food, drink`, and
    separates them where the other cells show it, or where `multi_label` leaves no other reading.
    """
    texts = [cell for cell in cells if isinstance(cell, str)] if reading.multi_label is not False else []
    parts = {cell: tuple(cell) if isinstance(cell, Several) else (cell,) for cell in cells}
    fixed = reading.known
    texts = [cell for cell in texts if spelling_key(cell) not in fixed]
    lists = _written_lists(texts, bool(reading.multi_label))
    parts |= lists
    for mark in "|;,":
        names = dict.fromkeys(str(name) for cell in texts if cell not in lists for name in parts[cell])
        pieces = {
            name: _pieces(name, mark) for name in names if mark in name and spelling_key(name) not in fixed
        }
        if not (pieces := {name: found for name, found in pieces.items() if found}):
            continue
        is_shown = _pieces_recur(pieces.values(), fixed | set(map(spelling_key, names.keys() - pieces)))
        is_several = joins_rows or any(len(found) > 1 for found in parts.values())
        if mark == "|" or is_shown or (reading.multi_label and (mark == ";" or not is_several)):
            for cell in (cell for cell in texts if cell not in lists):
                parts[cell] = tuple(piece for name in parts[cell] for piece in pieces.get(str(name), [name]))
        elif mark == ";":
            cell = next(cell for cell in texts if pieces.keys() & parts[cell])
            raise InputError(
                f"{where(cell)}: {cell!r} may be several classes or the name of one. Say which, with "
                "`multi_label=True` or `multi_label=False`."
            )
    return parts


def _pieces(name: str, mark: str) -> list[str]:
    return [piece.strip() for piece in name.split(mark) if piece.strip()]


def _pieces_recur(split: Collection[list[str]], classes: set[str]) -> bool:
    """Whether some cell's pieces all occur elsewhere too, one of them as a class on its own."""
    keys = [set(map(spelling_key, pieces)) for pieces in split]
    uses = Counter(key for group in (*keys, classes) for key in group)
    return any(group & classes and all(uses[key] > 1 for key in group) for group in keys)


def _written_lists(texts: Iterable[str], expected: bool) -> dict[Hashable, tuple[Hashable, ...]]:
    """Lists that were saved as text. Without quotes, `[0, 10]` may be a range, whose length never varies."""
    quoted: dict[Hashable, tuple[Hashable, ...]] = {}
    bare: dict[Hashable, tuple[Hashable, ...]] = {}
    for cell in texts:
        if _QUOTED_LIST.fullmatch(cell.strip()):
            quoted[cell] = tuple(filter(None, map("".join, re.findall(_QUOTED, cell))))
        elif _BARE_LIST.fullmatch(cell.strip()):
            bare[cell] = tuple(name.strip("\"'") for name in _pieces(cell.strip()[1:-1], ","))
    return quoted | bare if expected or len(set(map(len, bare.values()))) > 1 else quoted
