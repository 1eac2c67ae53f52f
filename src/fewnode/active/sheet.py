"""The to-label file: suggested nodes, with an empty `label` column to fill in."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.active.describe import Describer, one_line
from fewnode.core.prediction import Prediction
from fewnode.io.write import prediction_table
from fewnode.tables.columns import TEXT, distinct_names
from fewnode.tables.graph import Graph

SHOWN_COLUMNS, SHOWN_NEIGHBOURS = 20, 5
# Well within the 32,767 characters of a spreadsheet's cell.
SHOWN_CHARACTERS = 5_000
_OWN_NAMES = ("id", "node", "label", "status", "guess", "confidence")


def suggestion_table(graph: Graph, rows: np.ndarray, guesses: Prediction | None = None) -> pa.Table:
    """Each node's id, the current guess if there is one, its columns, and some neighbours by name."""
    describer = Describer(graph)
    columns = [("node", graph.ids.text.take(rows)), ("label", pa.nulls(len(rows), TEXT))]
    if guesses is not None:
        table = prediction_table(guesses)
        columns += [("guess", table["label"]), ("confidence", pc.round(table["confidence"], 2))]
    for name in describer.columns[:SHOWN_COLUMNS]:
        # A node column called `id` or `status` must not pass for the file's own when it is read back.
        title = f"{name} of node" if name.casefold() in _OWN_NAMES else name
        columns.append((title, one_line(describer.cells(name, rows), SHOWN_CHARACTERS)))

    near = describer.neighbours(rows, SHOWN_NEIGHBOURS)
    linked = np.concatenate([np.empty(0, dtype=np.int64), *near])
    names = pc.coalesce(describer.names(linked), graph.ids.text.take(linked))
    lists = pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, near)]), names)
    columns.append(("links", pa.array(np.diff(graph.undirected.indptr)[rows])))
    columns.append(("linked to", pc.binary_join(lists, pa.scalar("; ", TEXT))))
    return pa.table([cells for _, cells in columns], names=distinct_names(title for title, _ in columns))
