"""More nodes like these: a ranking from examples alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch.nn.functional import normalize

from fewnode.core.errors import InputError, some
from fewnode.core.labels import Labels, Task
from fewnode.methods.explain import explain
from fewnode.methods.model import Fitted, Prepared
from fewnode.questions.views import ScaledViews, sample_of, standardised

if TYPE_CHECKING:
    import pandas as pd

# The method is fitted this many times, each time with other nodes standing in for the unknown classes.
DRAWS, RIVALS = 4, 16
# No rival is drawn from this share of the nodes that are most like the examples.
SPARED = 0.1
SIMILARITY_WEIGHT = 0.5
# A view's weight is this power of how far a left-out example stands out in it.
SHARPNESS = 3
# How hard the counter-examples push, where they are many.
REPULSION = 0.5
_SMALLEST = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """`rows` from the best down. `scores` are in standard deviations above the candidates' mean."""

    rows: np.ndarray
    scores: np.ndarray
    examples: Fitted

    def to_frame(self, top: int | None = None) -> "pd.DataFrame":
        """Columns node, rank, score and reason: the examples that a node is most like, and how far away."""
        import pandas as pd

        ids, rows = self.examples.prepared.graph.ids, self.rows[:top]
        nodes = dict(zip(("node", "kind"), ids.split(rows) or [ids.values(rows)], strict=False))
        ranks = {"rank": np.arange(1, len(rows) + 1), "score": self.scores[:top].astype(np.float64).round(4)}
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
    others = np.setdiff1d(np.union1d(peers, listed), given)

    sample = sample_of(prepared, others)
    similarity = _similarity(prepared, like, unlike, others, sample)
    in_sample = similarity[np.searchsorted(others, sample)]
    unlikely = sample[in_sample <= np.quantile(in_sample, 1 - SPARED)]
    among = None if len(others) + len(given) == graph.n_nodes else others
    tasks = [
        Task(_with_rivals(prepared, like, unlike, unlikely, draw), among, complete=True)
        for draw in range(DRAWS)
    ]
    fits = prepared.fit_many(tasks)
    chances = np.stack([fit.chances(others)[:, 0] for fit in fits]).clip(_SMALLEST, 1 - _SMALLEST)
    scores = standardised(np.log(chances / (1 - chances)).mean(0)) + SIMILARITY_WEIGHT * similarity
    scores = standardised(scores)[np.searchsorted(others, listed)]
    order = np.lexsort((graph.ids.keys[listed], -scores))
    return Ranking(listed[order], scores[order], _Examples(prepared, fits[0].task, fits[0].fit))


def _similarity(
    prepared: Prepared, like: np.ndarray, unlike: np.ndarray, rows: np.ndarray, sample: np.ndarray
) -> np.ndarray:
    """The cosine to the examples' mean at `rows`, standardised, in the views where the examples agree."""
    views = ScaledViews.of(prepared, sample)
    if views is None:
        return np.zeros(len(rows), dtype=np.float32)
    examples, background = views.at(like), views.at(sample)
    mean = examples.mean(0)
    spread = (background * mean).sum(2).std(0, correction=0) + _SMALLEST
    left_out = ((examples.sum(0) - examples) * examples).sum(2).mean(0) / max(len(like) - 1, 1)
    trust = normalize((left_out / spread).clamp(min=0) ** SHARPNESS, p=1, dim=0, eps=_SMALLEST)
    if len(unlike):
        mean = mean - REPULSION * len(unlike) / (len(unlike) + 2) * views.at(unlike).mean(0)
    tested = standardised(views.times(rows, (mean * (trust / spread)[:, None])[None])[:, 0].cpu().numpy())

    # One example cannot test a view, so the method's own embedding counts as much as one.
    centre = normalize(torch.from_numpy(prepared.embed_rows(like))).mean(0).numpy()
    blocks = np.array_split(rows, len(rows) // 65_536 + 1)
    plain = np.concatenate(
        [normalize(torch.from_numpy(prepared.embed_rows(each))).numpy() @ centre for each in blocks]
    )
    return standardised((len(like) - 1) * tested + standardised(plain))


def _with_rivals(
    prepared: Prepared, like: np.ndarray, unlike: np.ndarray, unlikely: np.ndarray, draw: int
) -> Labels:
    """The examples as class 0. Some counter-examples and `unlikely` nodes each get a class of their own."""
    known = sample_of(prepared, unlike, RIVALS, draw + 1)
    count = min(max(RIVALS - len(known), RIVALS // 2), len(unlikely) // 4 + 1)
    rivals = np.concatenate([known, sample_of(prepared, unlikely, count, draw + 1)])
    classes = range(len(rivals) + 1)
    return Labels.from_rows(
        prepared.graph.ids, np.concatenate([like, rivals]), [0] * len(like) + [*classes[1:]], classes
    )
