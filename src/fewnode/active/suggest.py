"""Which nodes to label next: those that stand for the most doubt that no label covers yet."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.active.scope import scope_of, skipped_rows
from fewnode.core.errors import InputError
from fewnode.core.labels import Labels
from fewnode.labels.table import LabelTable
from fewnode.methods.model import Fitted, Prepared
from fewnode.methods.registry import make_method
from fewnode.methods.tasks import Nodes
from fewnode.ops.cover import covering_points, greedy_cover
from fewnode.ops.noise import sample_rows
from fewnode.questions import answer

MOST_SUGGESTIONS = 10_000
# The sample that suggestions come from, and the part of it in which all pairs are compared.
POOL, DOUBT_POOL = 12_000, 3_000
# With fewer labels a class than this, or beyond this many picks, a fit's doubt says too little.
LABELS_BEFORE_DOUBT, MOST_BY_DOUBT = 2, 300
SIMILARITY_POWER, DOUBT_POWER = 12, 3
NO_ROWS = np.empty(0, dtype=np.int64)


def suggest_next(
    prepared: Prepared, given: LabelTable, count: int, candidates: Nodes = None, kind: str | None = None
) -> tuple[np.ndarray, Fitted | None]:
    """The rows to label after `given`, without those that it leaves blank, and the fit that chose them."""
    graph, labels = prepared.graph, Labels.from_mapping(prepared.graph.ids, given)
    among = None if candidates is None else graph.ids.rows(candidates, "candidates")
    candidates = None if among is None else graph.ids.values(among)
    among = np.setdiff1d(scope_of(graph, labels.nodes, among, kind)[1], skipped_rows(graph, given))
    fitted = answer(prepared, prepared.task(given, candidates=candidates)) if labels.n_classes > 1 else None
    return suggest_rows(with_embeddings(prepared), labels, count, among, fitted=fitted), fitted


def suggest_rows(
    prepared: Prepared,
    labels: Labels | None,
    count: int,
    candidates: np.ndarray | None = None,
    *,
    fitted: Fitted | None = None,
) -> np.ndarray:
    """Up to `count` unlabelled rows, the most useful first. `fitted`, a fit to `labels`, tells the doubt."""
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise InputError(f"Ask for between 1 and {MOST_SUGGESTIONS:,} suggestions, not {count:,}.")
    given = NO_ROWS if labels is None else labels.nodes
    free = np.full(prepared.graph.n_nodes, candidates is None)
    free[NO_ROWS if candidates is None else candidates] = True
    free[given] = False
    picks = Pool(prepared, np.flatnonzero(free), count).pick(count, given, fitted)
    return np.concatenate(list(picks.values()))


def with_embeddings(prepared: Prepared) -> Prepared:
    """Suggestions and the map need embeddings that no label has shaped. The default method has them."""
    method = prepared.method
    if prepared.in_blocks(method.embed, None, NO_ROWS) is not None:
        return prepared
    return make_method("auto", seed=method.seed, device=method.device).prepare(prepared.graph)


class Pool:
    """A sample of the rows `among`, in random order, from which any number of rounds can be picked."""

    def __init__(self, prepared: Prepared, among: np.ndarray, at_least: int, size: int = POOL) -> None:
        self.prepared, graph = prepared, prepared.graph
        linked = among[np.diff(graph.undirected.indptr)[among] > 0]
        # An isolated node's label reaches nobody along the edges, unless being isolated is the rule.
        among = linked if len(linked) >= max(at_least, len(among) / 2) else among
        self.rows = among[sample_rows(graph.ids.keys[among], size, prepared.method.seed)]
        self.points = self._embed(self.rows)

    def pick(
        self, count: int, given: np.ndarray, fitted: Fitted | None, skipped: np.ndarray = NO_ROWS
    ) -> dict[str, np.ndarray]:
        """Rows by reason: of groups that are like no class, then by doubt, then typical of what is left."""
        unseen = doubt = typical = NO_ROWS
        if fitted is not None and len(given) >= LABELS_BEFORE_DOUBT * fitted.task.labels.n_classes:
            unseen = self._unseen(fitted, np.concatenate([given, skipped]))[: -(-count // 3)]
            given = np.concatenate([given, unseen])
            doubt = self._by_doubt(min(count - len(unseen), MOST_BY_DOUBT), given, fitted, skipped)
        given = np.concatenate([given, doubt])
        free = np.flatnonzero(~np.isin(self.rows, np.concatenate([given, skipped])))
        if rest := min(count - len(unseen) - len(doubt), len(free)):
            typical = self.rows[free[covering_points(self.points[free], self._embed(given), rest).numpy()]]
        return {"unseen": unseen, "doubt": doubt, "typical": typical}

    def _unseen(self, fitted: Fitted, taken: np.ndarray) -> np.ndarray:
        """For each unseen group, the free row that is most like its typical node: as a rule, that node."""
        free = np.flatnonzero(~np.isin(self.rows, taken))
        typical = np.array([group.row for group in fitted.review().unseen], dtype=np.int64)
        if not len(free) or not len(typical):
            return NO_ROWS
        nearest = (self._embed(typical) @ self.points[free].T).argmax(1).numpy()
        return np.array(list(dict.fromkeys(self.rows[free[nearest]])))

    def _by_doubt(self, count: int, given: np.ndarray, fitted: Fitted, skipped: np.ndarray) -> np.ndarray:
        """The nodes that cover the most doubt, which counts for more in a class with few labels."""
        rows, points = self.rows[:DOUBT_POOL], self.points[:DOUBT_POOL]
        if not len(rows):
            return NO_ROWS
        guesses, counts = fitted.predict_rows(rows), fitted.task.labels.counts.clip(min=1)
        scarcity = guesses.probabilities @ (1 / counts) + guesses.other_chance / counts.min()
        weights = torch.from_numpy((1 - guesses.confidence) ** DOUBT_POWER * scarcity).float()
        nearest = torch.stack([(points @ block.T).amax(1) for block in self._embed(given).split(1_024)]).amax(
            0
        )
        taken = torch.from_numpy(np.isin(rows, np.concatenate([given, skipped])))
        return rows[
            greedy_cover(self._similarity, nearest.relu_() ** SIMILARITY_POWER, weights, taken, count)
        ]

    @cached_property
    def _similarity(self) -> Tensor:
        points = self.points[:DOUBT_POOL]
        # The floor keeps the powers clear of subnormal numbers, which are slow.
        return (points @ points.T).clamp_(min=0.05).pow_(SIMILARITY_POWER)

    def _embed(self, rows: np.ndarray) -> Tensor:
        return normalize(torch.from_numpy(self.prepared.embed_rows(rows)))
