"""Where each node lies on the map: a neighbour embedding in the manner of UMAP (McInnes et al. 2018)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.methods.model import Fitted, Prepared
from fewnode.ops.linalg import principal_components

MOST_ON_MAP = 3_000
NEIGHBOURS, NEGATIVES, STEPS = 12, 12, 120
# Stronger repulsion opens up the clusters, so that their nodes can be told apart.
REPULSION = 2.5
LONGEST_MOVE = 2.0
CHANCE_WEIGHT = 1.2


def map_points(embedded: Prepared, fitted: Fitted | None, rows: np.ndarray) -> np.ndarray:
    """What makes nodes near: their embeddings and, after a fit, their chances without the given labels."""
    fit = fitted.fit if fitted is not None and fitted.prepared is embedded else None
    points = normalize(torch.from_numpy(embedded.embed_rows(rows, fit))).numpy()
    return points if fitted is None else np.hstack([points, CHANCE_WEIGHT * np.sqrt(fitted.chances(rows))])


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the unit rows `points` (n, d) have `settled`, as complex numbers."""

    points: Tensor
    settled: np.ndarray

    @classmethod
    def of(cls, embeddings: np.ndarray) -> "Layout":
        points = normalize(torch.from_numpy(embeddings))
        mean, _, axes = principal_components(points, 2)
        start = np.zeros((len(points), 2))
        start[:, : axes.shape[1]] = (points - mean) @ axes
        # Nodes that look the same would otherwise never part.
        start = 4 * start / (start.std() + 1e-6) + 0.1 * np.random.default_rng(0).standard_normal(start.shape)
        return cls(points, _settle(points, (start @ [1, 1j]).astype(np.complex64), STEPS))

    def moved(self, embeddings: np.ndarray) -> "Layout":
        """The same nodes with new embeddings, going on from where they lie."""
        points = normalize(torch.from_numpy(embeddings))
        return Layout(points, _settle(points, self.settled, STEPS // 3))

    @cached_property
    def places(self) -> np.ndarray:
        """(n, 2), between 0 and 1. Part of the way to their ranks, so that no far island shrinks the rest."""
        places = np.stack([self.settled.real, self.settled.imag], axis=1)
        ranks = places.argsort(axis=0).argsort(axis=0) / max(len(places) - 1, 1)
        share = min(0.6, 0.35 + 30 / len(places))
        return (1 - share) * (places - places.min(axis=0)) / (np.ptp(places, axis=0) + 1e-9) + share * ranks

    def place(self, embeddings: np.ndarray) -> np.ndarray:
        """Places (m, 2) for nodes that were not laid out: amid the three that are most like each."""
        return np.median(self.places[_nearest(torch.from_numpy(embeddings), self.points, 3)], axis=1)


def _nearest(queries: Tensor, points: Tensor, count: int) -> np.ndarray:
    blocks = [(block @ points.T).topk(min(count, len(points))).indices for block in queries.split(512)]
    return torch.cat(blocks).numpy()


def _settle(points: Tensor, places: np.ndarray, steps: int) -> np.ndarray:
    """Gradient steps on complex `places` (n,), with the similarity 1 / (1 + d²).

    A node and its nearest among `points` attract each other, and random nodes repel it.
    """
    nearest, rng = _nearest(points, points, NEIGHBOURS + 1)[:, 1:], np.random.default_rng(0)
    for rate in np.linspace(1, 0, steps, endpoint=False).tolist():
        gaps = places[nearest] - places[:, None]
        pulls = gaps * (1 / (1 + gaps.real**2 + gaps.imag**2))
        force = pulls.sum(axis=1)
        np.subtract.at(force, nearest.ravel(), pulls.ravel())
        gaps = places[:, None] - places[rng.integers(len(places), size=(len(places), NEGATIVES))]
        squares = gaps.real**2 + gaps.imag**2
        force = force / NEIGHBOURS + REPULSION * (gaps * (1 / ((0.05 + squares) * (1 + squares)))).sum(axis=1)
        places = places + rate * force / np.maximum(abs(force) / LONGEST_MOVE, 1)
    return places
