"""Which labelled nodes lie behind a prediction, and how many steps away they are, for any method."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core.errors import InputError
from fewnode.core.ids import NodeIds
from fewnode.core.labels import Task
from fewnode.core.prediction import Prediction, Status
from fewnode.core.progress import track
from fewnode.ops.reachability import HORIZON, NO_PATH, TOO_FAR, nearest_source, steps_between

if TYPE_CHECKING:
    import pandas as pd

Basis = Literal["influence", "similarity", "steps"]
# Positions among the rows asked about, then (positions, k) labelled rows and their weights.
Ranked = tuple[np.ndarray, np.ndarray, np.ndarray]

CELLS_AT_ONCE = 2**25
# Ranking by steps may visit this many nodes and edges before it settles for fewer searches.
SEARCH_BUDGET = 100_000_000


class Fitted(Protocol):
    """What an explanation reads of `model.Fitted`, which imports this module."""

    @property
    def prepared(self) -> Any: ...
    @property
    def task(self) -> Task: ...
    @property
    def fit(self) -> Any: ...
    def predict_rows(self, rows: np.ndarray) -> Prediction: ...


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """For each of `rows`, labelled nodes of its predicted class, the weightiest first.

    `sources`, `weights` and `steps` are (len(rows), top). A source of -1 fills an unused place, and
    all places of a node that was not predicted. Steps ignore direction, and may be NO_PATH or TOO_FAR.

    `basis` says what a weight is: the method's own `influence`; the cosine `similarity` of
    embeddings; or 1 / `steps`. Only the first tells how the method reasoned.

    On a graph with kinds, `via` is a node that a row shares with its source along a path in use, or -1.
    """

    ids: NodeIds
    rows: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    steps: np.ndarray
    basis: Basis
    via: np.ndarray | None = None

    def to_frame(self) -> "pd.DataFrame":
        """Columns node, rank, source, weight and steps, which is inf for no path and NaN for too far.

        On a graph with kinds also via, which is None where no node is shared.
        """
        import pandas as pd

        at, place = np.nonzero(self.sources >= 0)
        steps = self.steps[at, place]
        frame = pd.DataFrame(
            {
                "node": self.ids.values(self.rows[at]),
                "rank": place + 1,
                "source": self.ids.values(self.sources[at, place]),
                "weight": self.weights[at, place].astype(np.float64),
                "steps": np.select([steps == NO_PATH, steps == TOO_FAR], [np.inf, np.nan], steps),
            }
        )
        if self.via is not None:
            via = self.via[at, place]
            frame["via"] = pd.Series(self.ids.values(via.clip(min=0)), dtype=object).where(via >= 0, None)
        return frame

    def connections(self) -> pa.Array:
        """For each place in use, row by row, how its source is connected: "2 steps", or "via Ann"."""
        kind, used = self.ids.text.type, self.sources >= 0
        distinct, slots = np.unique(self.steps[used], return_inverse=True)
        distances = pa.array(map(describe_steps, distinct), kind).take(slots)
        if self.via is None:
            return distances
        names = self.ids.text.take(pa.array(self.via[used], mask=self.via[used] < 0))
        shared = pc.binary_join_element_wise(pa.scalar("via", kind), names, pa.scalar(" ", kind))
        return pc.coalesce(shared, distances)

    def to_text(self) -> pa.Array:
        """One cell a row, as in "P0069 (1 step); P0110 (via Ann)"; empty where nothing was predicted."""
        kind, used = self.ids.text.type, self.sources >= 0
        opening, closing, nothing = (pa.scalar(text, kind) for text in (" (", ")", ""))
        names = self.ids.text.take(self.sources[used])
        entries = pc.binary_join_element_wise(names, opening, self.connections(), closing, nothing)
        offsets = np.concatenate([[0], used.sum(axis=1).cumsum()])
        return pc.binary_join(pa.LargeListArray.from_arrays(offsets, entries), pa.scalar("; ", kind))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Explanation({len(self):,} nodes, by {self.basis})"


def describe_steps(steps: int) -> str:
    special = {NO_PATH: "no path", TOO_FAR: f"over {HORIZON} steps", 1: "1 step"}
    return special.get(steps, f"{steps} steps")


def explain(fitted: Fitted, rows: np.ndarray, top: int = 3) -> Explanation:
    """The `top` labelled nodes behind the prediction for each of `rows`."""
    if top < 1:
        raise InputError(f"An explanation names at least one labelled node, not {top}. Raise `top`.")
    graph, rows = fitted.prepared.graph, np.asarray(rows, dtype=np.int64)
    ranker = _Ranker.of(fitted, rows, top)
    basis, ranked = ranker.best()
    sources = np.full((len(rows), top), -1)
    weights = np.zeros((len(rows), top), dtype=np.float32)
    for at, labelled, weight in ranked:
        sources[at, : labelled.shape[1]] = np.where(weight > 0, labelled, -1)
        weights[at, : labelled.shape[1]] = weight.clip(min=0)
    at, place = np.nonzero(sources >= 0)
    steps = np.full(sources.shape, NO_PATH)
    steps[at, place] = steps_between(graph.undirected, graph.components, sources[at, place], rows[at])
    prepared, via = fitted.prepared, None
    shared = prepared.method.shared_neighbours(prepared.encoding, fitted.fit, rows[at], sources[at, place])
    if shared is not None:
        via = np.full(sources.shape, -1)
        via[at, place] = shared
    return Explanation(graph.ids, rows, sources, weights, steps, basis, via)


@dataclass(frozen=True, eq=False)
class _Ranker:
    """Ranks the labels of a node's predicted class. `order` is the predicted rows, class by class."""

    fitted: Fitted
    rows: np.ndarray
    predicted: np.ndarray
    order: np.ndarray
    labelled: np.ndarray
    targets: np.ndarray
    top: int

    @classmethod
    def of(cls, fitted: Fitted, rows: np.ndarray, top: int) -> "_Ranker":
        prediction, task = fitted.predict_rows(rows), fitted.task
        known = [task.labels]
        if task.validation and fitted.prepared.method.abilities.trains_on_validation:
            known.append(task.validation)
        labelled = np.concatenate([labels.rows for labels in known])
        targets = np.concatenate([labels.targets for labels in known])
        # A class that is known by its name alone has no label to point to.
        order = np.flatnonzero((prediction.status == Status.PREDICTED) & np.isin(prediction.targets, targets))
        order = order[np.argsort(prediction.targets[order], kind="stable")]
        return cls(fitted, rows, prediction.targets, order, labelled, targets, top)

    def best(self) -> tuple[Basis, Iterator[Ranked]]:
        probe = None if self.fitted.fit is None else self._influence(self.labelled[:1])
        if probe is not None:
            return "influence", self._by_influence(probe)
        embeddings = self._embed(self.labelled)
        if embeddings is not None:
            return "similarity", self._by_similarity(embeddings)
        return "steps", self._by_steps()

    def _by_influence(self, probe: Tensor) -> Iterator[Ranked]:
        if probe.is_sparse:
            # A method that names a few labels a row is asked once for each class, if that fits.
            size = max(CELLS_AT_ONCE // (4 * max(len(probe.coalesce().values()), 16)), 1)
            blocks = [part for _, at in self._classes(self.order) for part in _split(at, size)]
        else:
            blocks = _split(self.order, max(CELLS_AT_ONCE // len(self.labelled), 1))
        for block in track(blocks, "Explaining"):
            influence = self._influence(self.rows[block])
            assert influence is not None
            if influence.is_sparse:
                columns, weights = _stored_columns(influence)
                yield self._strongest(block, columns, weights)
                continue
            for columns, at in self._classes(block):
                weights = influence[torch.as_tensor(self.predicted[block] == self.predicted[at[0]])]
                yield self._strongest(at, columns, weights[:, torch.as_tensor(columns)])

    def _by_similarity(self, references: Tensor) -> Iterator[Ranked]:
        for block in track(_split(self.order, CELLS_AT_ONCE // references.shape[1]), "Explaining"):
            embeddings, start = self._embed(self.rows[block]), 0
            assert embeddings is not None
            for columns, members in self._classes(block):
                own = references[columns].T
                for at in _split(members, max(CELLS_AT_ONCE // len(columns), 1)):
                    yield self._strongest(at, columns, embeddings[start : start + len(at)] @ own)
                    start += len(at)

    def _by_steps(self) -> Iterator[Ranked]:
        """Exact with a search from each label. Past the budget, the nearest of each of a few groups."""
        adjacency, classes = self.fitted.prepared.graph.undirected, list(self._classes(self.order))
        searches = max(SEARCH_BUDGET // ((adjacency.nnz + adjacency.shape[0]) * max(len(classes), 1)), 1)
        for columns, at in track(classes, "Explaining"):
            groups = np.array_split(self.labelled[columns], min(searches, len(columns)))
            found = np.stack([np.stack(nearest_source(adjacency, g))[:, self.rows[at]] for g in groups], 2)
            weights = np.where(found[1] > 0, 1 / found[1], 0)
            best = np.argsort(-weights, axis=1, kind="stable")[:, : self.top]
            yield at, np.take_along_axis(found[0], best, 1), np.take_along_axis(weights, best, 1)

    def _classes(self, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each class among `positions`, which are sorted by class: its labels, and its positions."""
        classes, starts = np.unique(self.predicted[positions], return_index=True)
        for target, at in zip(classes, np.split(positions, starts)[1:], strict=True):
            yield np.flatnonzero(self.targets == target), at

    def _strongest(self, at: np.ndarray, columns: np.ndarray, weights: Tensor) -> Ranked:
        best = weights.topk(min(self.top, len(columns)), dim=1)
        return at, self.labelled[columns][best.indices.cpu().numpy()], best.values.float().cpu().numpy()

    def _influence(self, rows: np.ndarray) -> Tensor | None:
        prepared = self.fitted.prepared
        with torch.no_grad():
            on_device = torch.as_tensor(rows, device=prepared.inputs.device)
            return prepared.method.influence(prepared.encoding, self.fitted.fit, on_device)

    def _embed(self, rows: np.ndarray) -> Tensor | None:
        prepared = self.fitted.prepared
        embeddings = prepared.in_blocks(prepared.method.embed, self.fitted.fit, rows)
        return None if embeddings is None else normalize(torch.from_numpy(embeddings), dim=1)


def _split(positions: np.ndarray, size: int) -> list[np.ndarray]:
    return [positions[start : start + size] for start in range(0, len(positions), size)]


def _stored_columns(sparse: Tensor) -> tuple[np.ndarray, Tensor]:
    """The columns of a sparse matrix that hold a value, and those columns, dense."""
    sparse = sparse.coalesce()
    rows, columns = sparse.indices()
    used = torch.bincount(columns, minlength=sparse.shape[1]) > 0
    dense = sparse.values().new_zeros(len(sparse), int(used.sum()))
    dense[rows, used.cumsum(0)[columns] - 1] = sparse.values()
    return np.flatnonzero(used.cpu().numpy()), dense
