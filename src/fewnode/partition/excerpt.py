"""The few nodes that the caller holds: those that the labels may name, and a sample of the others.

They make a small graph without edges, against which labels are read and checked as against the whole.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from fewnode.core import shards
from fewnode.core.errors import InputError
from fewnode.core.ids import TEXT, NodeIds, letter_spelling, number_spelling, without_zeros
from fewnode.core.labels import Task
from fewnode.io.dialect import Dialect
from fewnode.io.formulas import unguarded
from fewnode.io.source import AnyPath, Source
from fewnode.io.tables import open_table
from fewnode.tables.columns import as_text, trimmed
from fewnode.tables.graph import Graph
from fewnode.tables.node_table import distinct_columns, name_columns
from fewnode.tables.numbering import whole_numbers

# The sample is as large as the one on which columns are checked for leaks. It also outnumbers the named
# nodes, since a file that names most of a graph's nodes is read as an export, with marks for gaps.
SAMPLE, SAMPLED_A_NAMED_NODE = 5_000, 3


@dataclass(frozen=True, eq=False)
class Excerpt:
    """`rows` are those of the `graph`'s nodes in the whole graph, rising."""

    graph: Graph
    rows: np.ndarray

    @classmethod
    def of(cls, part: Graph, spellings: pa.Array, label_column: str | None) -> "Excerpt":
        """All shards must call it, and all get the same."""
        named = np.zeros(part.n_nodes, dtype=bool)
        for names in (part.ids.text, *(as_text(part.columns[name]) for name in name_columns(part.columns))):
            named |= pc.is_in(plain_spelling(names), spellings).to_numpy(zero_copy_only=False)
        if label_column is not None:
            cells = trimmed(part.columns[part.column_name(label_column, "`label_column=`")])
            named |= cells.is_valid().to_numpy(zero_copy_only=False)
        size = max(SAMPLE, SAMPLED_A_NAMED_NODE * shards.total(int(named.sum())))
        step = max(shards.node_count(part.n_nodes) // size, 1)
        named[-shards.first_row() % step :: step] = True
        own = np.flatnonzero(named)

        ids, columns = NodeIds(shards.joined(part.ids.text.take(own))), part.columns
        columns = shards.joined(columns.take(own)) if columns.num_columns else columns
        graph = Graph(
            ids,
            sp.csr_array((len(ids), len(ids)), dtype=np.float32),
            columns=columns,
            notes=part.notes,
            column_types=part.column_types,
            aliases=tuple(distinct_columns(columns, name_columns(columns))),
        )
        return cls(graph, shards.joined(own + shards.first_row()))

    def widened(self, task: Task) -> Task:
        """A task on these nodes, in the rows of the whole graph."""
        candidates = None if task.candidates is None else self.rows[task.candidates]
        return replace(
            task, labels=replace(task.labels, rows=self.rows[task.labels.rows]), candidates=candidates
        )


def plain_spelling(text: pa.Array) -> pa.Array:
    """Alike for a cell and the id that `NodeIds.locate` finds by it."""
    if whole_numbers(text) is not None:
        return text
    return letter_spelling(without_zeros(number_spelling(text)))


def spellings_in(columns: Iterable[pa.Array]) -> pa.Array:
    """Each way in which a cell may name a node. Which columns hold nodes is not known yet."""
    found = [pa.array([], TEXT)]
    for cells in (column.drop_null().unique() for column in columns):
        found += map(plain_spelling, (cells, unguarded(cells), unguarded(pc.utf8_trim_whitespace(cells))))
    return pa.concat_arrays(found).unique()


def cells_of(path: AnyPath, dialect: Dialect, role: str) -> Sequence[pa.Array]:
    """The columns of a file, and its header, which may turn out to be a row."""
    source = Source.at(path)
    try:
        table = open_table(source, dialect, role).read()
    except InputError:
        # Whoever reads it in earnest will say what is wrong.
        return []
    return [pa.array(table.column_names, TEXT), *map(as_text, table.columns)]
