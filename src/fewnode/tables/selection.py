"""Nodes chosen by their cells."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.tables.columns import trimmed
from fewnode.tables.graph import Graph


def nodes_where(graph: Graph, cells: Sequence[tuple[str, str]], among: list[str] | None = None) -> list[str]:
    """The nodes that have, in every column named in `cells`, one of the values given for it."""
    matches: dict[str, np.ndarray] = {}
    for name, value in cells:
        column = graph.column_name(name, "`where=`")
        text = trimmed(graph.columns[column])
        equal = pc.equal(text, value.strip()).fill_null(False).to_numpy(zero_copy_only=False)
        if not equal.any():
            usual = some(text.drop_null().unique()[:6].to_pylist())
            raise InputError(f"No node has {value!r} in {column!r} (`where=`). Its values are {usual}.")
        matches[column] = equal | matches.get(column, False)
    rows = np.flatnonzero(np.all(list(matches.values()), axis=0))
    return graph.ids.text.take(
        rows if among is None else np.intersect1d(rows, graph.ids.find(among))
    ).to_pylist()
