"""Cytoscape's simple interaction format: on each line a node, a relation and any number of other nodes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.io.formats.document import Document
from fewnode.io.source import Source
from fewnode.tables.columns import TEXT, plain_name, trimmed
from fewnode.tables.edge_columns import TYPE_NAMES
from fewnode.tables.sheet import Sheet


def read_sif(source: Source) -> Document:
    """As the format says: tabs separate if there are any, else spaces, and a repeated line counts once."""
    text = source.text()
    lines = pa.array(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), TEXT)
    split = pc.split_pattern(lines, "\t" if "\t" in text else " ")
    words = trimmed(split.flatten())
    owners = pc.list_parent_indices(split).filter(words.is_valid()).to_numpy()
    words, firsts = words.drop_null(), np.searchsorted(owners, owners)
    if len(short := np.flatnonzero(np.bincount(owners) == 2)):
        raise InputError(
            f"{source.name}, line {short[0] + 1}: expected a node alone, or a node, a relation and other "
            f"nodes, but found {lines[short[0]].as_py()[:60]!r}. Correct it."
        )
    places = np.arange(len(words)) - firsts
    # The format has no header, but Pathway Commons and tables saved under its ending do.
    in_header = (firsts == 0) & _is_header(words.filter(firsts == 0).to_pylist(), words)
    targets = np.flatnonzero((places > 1) & ~in_header)
    columns = {"source": firsts[targets], "target": targets, "relation": firsts[targets] + 1}
    edges = pa.table({name: words.take(rows) for name, rows in columns.items()})
    nodes = pa.table({"id": words.filter((places != 1) & ~in_header).unique()})
    distinct = edges.group_by(list(columns), use_threads=False).aggregate([])
    return Document(Sheet(source.name, nodes), Sheet(source.name, distinct))


def _is_header(first: list[str], words: pa.Array) -> bool:
    named = len(first) > 2 and plain_name(first[1]) in TYPE_NAMES
    return named and pc.equal(words, first[1]).true_count == 1
