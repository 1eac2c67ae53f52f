"""Which nodes a column is about. Where nodes have kinds, a person's blank budget is no gap."""

import numpy as np

from fewnode.core.kinds import Kinds
from fewnode.tables.columns import Column, is_text, matches, trimmed, whole
from fewnode.tables.numbers import GAP

Rows = np.ndarray | slice


def filled_cells(column: Column) -> np.ndarray:
    cells = whole(column)
    cells = trimmed(cells) if is_text(cells) else cells
    return ~cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)


def kinds_with(kinds: Kinds | None, column: Column) -> tuple[int, ...]:
    """The kinds that have a value in the column, and not only words for a gap; none for an untyped graph."""
    if kinds is None:
        return ()
    filled = filled_cells(column)
    if is_text(cells := whole(column)):
        filled &= ~matches(cells, GAP)
    return kinds_among(kinds, filled)


def kinds_among(kinds: Kinds | None, chosen: np.ndarray) -> tuple[int, ...]:
    return () if kinds is None else tuple(np.flatnonzero(np.bincount(kinds.codes[chosen])).tolist())


def rows_of(kinds: Kinds | None, codes: tuple[int, ...]) -> Rows:
    """All rows for no codes."""
    if kinds is None or len(codes) in (0, len(kinds.names)):
        return slice(None)
    return np.flatnonzero(np.isin(kinds.codes, codes))
