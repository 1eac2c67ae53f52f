"""What a person needs in order to judge a node: its name, its cells and its neighbours."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.tables.columns import TEXT, as_text, is_list, is_text, matches, plain_name, trimmed, whole
from fewnode.tables.graph import Graph

NAME_LENGTH, MOST_ITEMS, MOST_COLUMNS = 90, 50, 100
SAMPLE = 2_000
_USUAL_NAMES = ("name", "title", "label", "subject", "headline")


class Describer:
    """Reads the columns of `graph`, but for those whose type is among `hidden`."""

    def __init__(self, graph: Graph, hidden: tuple[str, ...] = ("drawing",)) -> None:
        self.graph = graph
        shown = [name for name in graph.columns.column_names if graph.column_types.get(name) not in hidden]
        # Of a very wide table, the columns that are not features matter most: they are there to be read.
        kept = set(sorted(shown, key=lambda name: graph.column_types.get(name) != "ignore")[:MOST_COLUMNS])
        self.columns = [name for name in shown if name in kept]

    @cached_property
    def name_columns(self) -> list[str]:
        """The columns that tell nodes apart in words, the most like a name first."""
        sample = np.unique(np.linspace(0, self.graph.n_nodes - 1, SAMPLE).astype(np.int64))
        ranks = {}
        for name in self.columns:
            if not is_text(self.graph.columns[name]):
                continue
            cells = trimmed(_take(self.graph.columns[name], sample)).drop_null()
            worded = cells.filter(matches(cells, r"\pL{2}") & ~matches(cells, r"^\w+://|^\d{4}-\d\d-\d\d"))
            usual = plain_name(name).endswith(_USUAL_NAMES)
            if len(worded.unique()) > len(cells) / (20 if usual else 4):
                spaced = matches(worded, " ").mean() > 0.3
                ranks[name] = (not usual, not spaced, pc.mean(pc.utf8_length(worded)).as_py())
        return sorted(ranks, key=ranks.__getitem__)

    def cells(self, name: str, rows: np.ndarray) -> pa.Array:
        """Whole cells as text, null where blank."""
        cells = _take(self.graph.columns[name], rows)
        if is_list(cells):
            lists = cells.to_pylist()
            items = ([*each[:MOST_ITEMS], *"…"[: len(each) > MOST_ITEMS]] if each else [] for each in lists)
            cells = pa.array([", ".join(map(str, each)) for each in items], TEXT)
        return trimmed(as_text(cells))

    def names(self, rows: np.ndarray) -> pa.Array:
        """A line that names each node; null where its id has to do."""
        named = pc.coalesce(
            *(self.cells(name, rows) for name in self.name_columns), pa.nulls(len(rows), TEXT)
        )
        return one_line(named, NAME_LENGTH)

    def neighbours(self, rows: np.ndarray, limit: int) -> list[np.ndarray]:
        """For each of `rows`, at most `limit` neighbours, the most heavily linked first."""
        links = self.graph.undirected
        spans = (slice(links.indptr[row], links.indptr[row + 1]) for row in rows)
        return [links.indices[span][np.argsort(-links.data[span], kind="stable")[:limit]] for span in spans]

    def peers(self, row: int, limit: int) -> np.ndarray:
        """Nodes of `row`'s kind that share its neighbours of other kinds. A rare one counts for most."""
        links, kinds = self.graph.undirected, self.graph.kinds
        (near,) = self.neighbours(np.array([row]), SAMPLE)
        if kinds is None:
            return near[:0]
        degrees = links.indptr[near + 1] - links.indptr[near]
        shared = links[near[(kinds.codes[near] != kinds.codes[row]) & (degrees <= SAMPLE)]]
        sizes = np.diff(shared.indptr)
        rows, places = np.unique(shared.indices, return_inverse=True)
        rows = rows[np.argsort(-np.bincount(places, 1 / sizes.repeat(sizes), len(rows)), kind="stable")]
        return rows[(kinds.codes[rows] == kinds.codes[row]) & (rows != row)][:limit]


def clipped(cells: pa.Array, length: int) -> pa.Array:
    """Cells longer than `length` end in an ellipsis."""
    short = pc.utf8_replace_slice(pc.utf8_slice_codeunits(cells, 0, length), length - 1, length, "…")
    return pc.if_else(pc.greater(pc.utf8_length(cells), length), short, cells)


def one_line(cells: pa.Array, length: int) -> pa.Array:
    return pc.replace_substring_regex(clipped(cells, length), r"\s+", " ")


def _take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.Array:
    """Arrow's `take` joins all chunks of a text column first, which for a few rows is most of the work."""
    if column.num_chunks < 2 or not len(rows):
        return whole(column.take(rows))
    starts, order = np.cumsum([0, *map(len, column.chunks)]), np.argsort(rows)
    groups = zip(
        column.chunks, np.split(rows[order], rows[order].searchsorted(starts[1:-1])), starts, strict=False
    )
    parts = pa.chunked_array([chunk.take(inside - start) for chunk, inside, start in groups if len(inside)])
    return whole(parts).take(np.argsort(order))
