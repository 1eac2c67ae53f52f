"""Where each node lies on the map: a neighbour embedding in the manner of UMAP (McInnes et al. 2018)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.ops.linalg import principal_components

MOST_ON_MAP = 3_000
NEIGHBOURS, NEGATIVES, STEPS = 12, 12, 120
# Stronger repulsion opens up the clusters, so that their nodes can be told apart.
REPULSION = 2.5
LONGEST_MOVE = 2.0


@dataclass(frozen=True, eq=False)
class Layout:
    """`places` (n, 2), between 0 and 1, of the unit rows `points` (n, d)."""

    points: Tensor
    places: np.ndarray

    @classmethod
    def of(cls, embeddings: np.ndarray) -> "Layout":
        points, rng = normalize(torch.from_numpy(embeddings)), np.random.default_rng(0)
        mean, _, axes = principal_components(points, 2)
        start = np.zeros((len(points), 2))
        start[:, : axes.shape[1]] = (points - mean) @ axes
        # Nodes that look the same would otherwise never part.
        start = 4 * start / (start.std() + 1e-6) + 0.1 * rng.standard_normal(start.shape)
        nearest = _nearest(points, points, NEIGHBOURS + 1)[:, 1:]
        settled = _settle((start @ [1, 1j]).astype(np.complex64), nearest, rng)
        return cls(points, _fill_square(np.stack([settled.real, settled.imag], axis=1)))

    def place(self, embeddings: np.ndarray) -> np.ndarray:
        """Places (m, 2) for nodes that were not laid out: amid the three that are most like each."""
        return np.median(self.places[_nearest(torch.from_numpy(embeddings), self.points, 3)], axis=1)


def _nearest(queries: Tensor, points: Tensor, count: int) -> np.ndarray:
    blocks = [(block @ points.T).topk(min(count, len(points))).indices for block in queries.split(512)]
    return torch.cat(blocks).numpy()


def _settle(places: np.ndarray, nearest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gradient steps on complex `places` (n,), with the similarity 1 / (1 + d²).

    A node and its `nearest` (n, k) attract each other, and random nodes repel it.
    """
    for rate in np.linspace(1, 0, STEPS, endpoint=False).tolist():
        gaps = places[nearest] - places[:, None]
        pulls = gaps * (1 / (1 + gaps.real**2 + gaps.imag**2))
        force = pulls.sum(axis=1)
        np.subtract.at(force, nearest.ravel(), pulls.ravel())
        gaps = places[:, None] - places[rng.integers(len(places), size=(len(places), NEGATIVES))]
        squares = gaps.real**2 + gaps.imag**2
        force = force / NEIGHBOURS + REPULSION * (gaps * (1 / ((0.05 + squares) * (1 + squares)))).sum(axis=1)
        places = places + rate * force / np.maximum(abs(force) / LONGEST_MOVE, 1)
    return places


def _fill_square(places: np.ndarray) -> np.ndarray:
    """Moving places part of the way to their ranks keeps a far island from shrinking all the rest."""
    ranks = places.argsort(axis=0).argsort(axis=0) / max(len(places) - 1, 1)
    share = min(0.6, 0.35 + 30 / len(places))
    return (1 - share) * (places - places.min(axis=0)) / (np.ptp(places, axis=0) + 1e-9) + share * ranks
