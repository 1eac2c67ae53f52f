"""A method's label-free views of the nodes, on a scale that is fair to the nodes that a question is about."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewnode.methods.model import Prepared
from fewnode.ops.noise import sample_rows

SAMPLE = 4_096
# The second is small enough for a block of views to stay in the processor's cache.
ROWS_AT_ONCE, VIEWS_AT_ONCE = 65_536, 1_024


@dataclass(frozen=True, eq=False)
class ScaledViews:
    """v views of width w, each less its `mean` and times its `scale`, both (v, w), then of unit length."""

    prepared: Prepared
    mean: Tensor
    scale: Tensor

    @classmethod
    def of(cls, prepared: Prepared, sample: np.ndarray, whitening: float = 0) -> "ScaledViews | None":
        """None if the method has no views. A `whitening` of 1 would give all directions the same variance."""
        points = _read(prepared, sample)
        if points is None:
            return None
        variance = points.var(0, correction=0)
        # The floor keeps directions that hold only noise from being blown up.
        floored = variance + variance.mean(1, keepdim=True) / 4 + 1e-12
        return cls(prepared, points.mean(0), floored ** (-whitening / 2))

    def at(self, rows: np.ndarray) -> Tensor:
        """(rows, v, w). A view that knows nothing of a node stays zero."""
        points = _read(self.prepared, rows)
        assert points is not None
        known = torch.linalg.vector_norm(points, dim=2, keepdim=True) > 0
        scaled = (points - self.mean).mul_(self.scale)
        return scaled.mul_(known / torch.linalg.vector_norm(scaled, dim=2, keepdim=True).clamp_(min=1e-12))

    def times(self, rows: np.ndarray, weights: Tensor) -> Tensor:
        """Scores (rows, c), from weights (c, v, w)."""
        blocks = blocks_of(rows, VIEWS_AT_ONCE if weights.is_cpu else ROWS_AT_ONCE)
        return torch.cat([self.at(block).flatten(1) @ weights.flatten(1).T for block in blocks])


def blocks_of(rows: np.ndarray, size: int = ROWS_AT_ONCE) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def sample_of(prepared: Prepared, rows: np.ndarray, size: int = SAMPLE, draw: int = 0) -> np.ndarray:
    """At most `size` of `rows`, in an order that follows from their ids and the method's seed."""
    return rows[sample_rows(prepared.graph.ids.keys[rows], size, prepared.method.seed + draw)]


def standardised(scores: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and standard deviation 1, or zeros if it is constant."""
    centred = scores - scores.mean(axis=0, dtype=np.float64)
    return (centred / (centred.std(axis=0) + 1e-9)).astype(np.float32)


def _read(prepared: Prepared, rows: np.ndarray) -> Tensor | None:
    with torch.no_grad():
        points = prepared.method.views(
            prepared.encoding, torch.as_tensor(rows, device=prepared.inputs.device)
        )
    return None if points is None else points.float()
