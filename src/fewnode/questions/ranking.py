"""More nodes like these: a ranking from examples alone."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.labels import Labels, Task
from fewnode.methods.explain import explain
from fewnode.methods.model import Fitted, Prepared
from fewnode.questions.similarity import contrast, similarity
from fewnode.questions.views import sample_of, standardised
from fewnode.tables.columns import as_text
from fewnode.tables.graph import Graph

if TYPE_CHECKING:
    import pandas as pd

# The method is fitted this many times, each time with other nodes standing in for the unknown classes.
DRAWS, RIVALS = 4, 16
# No rival is drawn from this share of the nodes that are most like the examples.
SPARED = 0.1
# The fits' weight beside the similarity, and how fast it falls where the method's embedding misses the class.
FITS_WEIGHT, FADING = 3.0, 0.45
# Standard deviations of score for a unit of contrast, where the counter-examples are many.
REPULSION = 1.8
# Yes, no and blank.
MARKER_VALUES = 3
_SMALLEST = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """`rows` from the best down. `scores` are in standard deviations above the candidates' mean.

    `like` and `unlike` are the rows of the examples and counter-examples.
    """

    rows: np.ndarray
    scores: np.ndarray
    examples: Fitted
    like: np.ndarray
    unlike: np.ndarray

    def head(self, top: int | None) -> "Ranking":
        if top is not None and top < 1:
            raise InputError(f"`top=` must be at least 1, not {top}.")
        return replace(self, rows=self.rows[:top], scores=self.scores[:top])

    def to_frame(self) -> "pd.DataFrame":
        """Columns node, rank, score and reason: the examples that a node is most like, and how far away."""
        import pandas as pd

        ids, rows = self.examples.prepared.graph.ids, self.rows
        nodes = dict(zip(("node", "kind"), ids.split(rows) or [ids.values(rows)], strict=False))
        ranks = {"rank": np.arange(1, len(rows) + 1), "score": self.scores.astype(np.float64).round(4)}
        return pd.DataFrame({**nodes, **ranks, "reason": explain(self.examples, rows).to_text().to_pandas()})

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Ranking({len(self):,} nodes)"


@dataclass(frozen=True, eq=False, repr=False)
class _Examples(Fitted):
    """A fit that puts every node in the examples' class, so that explaining it names examples."""

    def chances(self, rows: np.ndarray) -> np.ndarray:
        return np.eye(1, self.task.labels.n_classes, dtype=np.float32).repeat(len(rows), axis=0)


def find(
    prepared: Prepared,
    like: np.ndarray,
    unlike: np.ndarray | None = None,
    candidates: np.ndarray | None = None,
) -> Ranking:
    """Rank the rows `candidates` by how much they are like the rows `like`, and not like `unlike`.

    By default the candidates are all other nodes of the examples' kinds.
    """
    graph = prepared.graph
    like, unlike = (np.unique(np.asarray([] if each is None else each, np.int64)) for each in (like, unlike))
    if not len(like):
        raise InputError("`like=` names no node. Give at least one example.")
    if len(both := np.intersect1d(like, unlike)):
        raise InputError(
            f"These nodes are in both `like=` and `unlike=`: {some(graph.ids.values(both).tolist())}. "
            "Keep each in one."
        )
    peers = np.arange(graph.n_nodes)
    if graph.kinds is not None:
        peers = peers[np.isin(graph.kinds.codes, graph.kinds.codes[like])]
    given = np.concatenate([like, unlike])
    listed = np.setdiff1d(peers if candidates is None else candidates, given)
    if not len(listed):
        raise InputError("No node is left to rank: every candidate is in `like=` or `unlike=`.")
    # A short list of candidates may hold nothing but good ones, so rivals come from all the examples' peers.
    peers = np.setdiff1d(peers, given)
    if not len(peers):
        raise InputError("Every node of the examples' kind is in `like=` or `unlike=`. Leave some out.")

    sample = sample_of(prepared, peers)
    likeness = np.zeros(graph.n_nodes, dtype=np.float32)
    likeness[peers], lead = similarity(prepared, like, peers, sample)
    unlikely = sample[likeness[sample] <= np.quantile(likeness[sample], 1 - SPARED)]
    # A near miss as a class of its own would take the examples' neighbourhood, so it counts by contrast.
    by_contrast = len(unlike) > 0 and likeness.any()
    known = unlike[:0] if by_contrast else unlike
    tasks = [_task(prepared, like, known, unlikely, peers, draw) for draw in range(DRAWS)]
    fits, scored = prepared.fit_many(tasks), np.union1d(peers, listed)
    chances = np.stack([fit.chances(scored)[:, 0] for fit in fits]).clip(_SMALLEST, 1 - _SMALLEST)
    fitted = standardised(np.log(chances / (1 - chances)).mean(axis=0))
    scores = FITS_WEIGHT * np.exp(-FADING * lead) * fitted + likeness[scored]
    likeness[scored] = standardised(scores)
    if by_contrast:
        likeness[peers] += (
            REPULSION * len(unlike) / (len(unlike) + 2) * contrast(prepared, like, unlike, peers)
        )
    scores = standardised(likeness[scored])[np.searchsorted(scored, listed)]
    order = np.lexsort((graph.ids.keys[listed], -scores))
    return Ranking(listed[order], scores[order], _Examples(prepared, fits[0].task, fits[0].fit), like, unlike)


def hide_markers(graph: Graph, like: Iterable[Hashable]) -> Graph:
    """The graph without the columns that only mark the examples, which would set them apart from all else."""
    markers = _markers(graph, graph.ids.rows(like, "examples"), graph.columns.column_names)
    notes = (f"{name}: left out, it only marks the examples" for name in markers)
    return replace(graph.without_columns(markers), notes=(*graph.notes, *notes)) if markers else graph


def refuse_markers(prepared: Prepared, examples: np.ndarray) -> None:
    present = [name for name in prepared.encoder.column_names if name in prepared.graph.columns.column_names]
    if markers := _markers(prepared.graph, examples, present):
        raise InputError(
            f"The column {some(markers)} only marks the examples, and was prepared as a feature. "
            f"Prepare the graph again, read with `ignore={markers[0]!r}`."
        )


def _markers(graph: Graph, examples: np.ndarray, names: Iterable[str]) -> list[str]:
    examples, markers = np.unique(examples), []
    for name in names:
        column = graph.columns[name]
        if pa.types.is_nested(column.type) or len(marks := as_text(column.take(examples)).unique()) != 1:
            continue
        cells = as_text(column)
        if pc.is_in(cells, marks).true_count == len(examples) and len(cells.unique()) <= MARKER_VALUES:
            markers.append(name)
    return markers


def _task(
    prepared: Prepared,
    like: np.ndarray,
    unlike: np.ndarray,
    unlikely: np.ndarray,
    peers: np.ndarray,
    draw: int,
) -> Task:
    """The examples as class 0. Some counter-examples and `unlikely` nodes each get a class of their own."""
    graph, known = prepared.graph, sample_of(prepared, unlike, RIVALS, draw + 1)
    count = min(max(RIVALS - len(known), RIVALS // 2), len(unlikely) // 4 + 1)
    rivals = np.concatenate([known, sample_of(prepared, unlikely, count, draw + 1)])
    classes = range(len(rivals) + 1)
    labels = Labels.from_rows(graph.ids, np.append(like, rivals), [0] * len(like) + [*classes[1:]], classes)
    return Task(labels, None if graph.kinds is None else np.setdiff1d(peers, rivals), complete=True)
