"""The views of all nodes, filled a block of rows at a time from maps fitted on a sample."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core import shards
from fewnode.core.progress import track
from fewnode.methods.auto.views.maps import Map, anchor_smoother, principal_map
from fewnode.ops.memory import CACHE_LINE, large_empty
from fewnode.ops.noise import sample_nodes

Rows = slice | np.ndarray
# Reads rows among a shard's own.
Source = Callable[[Rows], Tensor]

SAMPLE = 16_384
ROWS_AT_ONCE = 8_192
# Up to this size, the sample is most of the graph, and so rows are worked out once and kept.
KEPT_ROWS = 2 * SAMPLE
HALF_PRECISION_NODES = 50_000
CELLS_A_VIEW = 44_000_000
# The share of a view that may be given up to save a cache line.
SPILL = 0.2


def view_layout(n_nodes: int) -> tuple[int, torch.dtype]:
    """The width and type of a view. Both shrink on large graphs, to keep them within a machine's memory."""
    width = int(np.clip(CELLS_A_VIEW // n_nodes // 8 * 8, 24, 64))
    return width, torch.float32 if n_nodes <= HALF_PRECISION_NODES else torch.float16


def walked_width(width: int, dtype: torch.dtype) -> int:
    """How many leading columns of a view to diffuse: not a few that would spill into one more cache line."""
    spilled = width % (CACHE_LINE // dtype.itemsize)
    return width - spilled if spilled <= SPILL * width else width


def row_blocks(count: int, size: int | None = None) -> list[slice]:
    size = size or ROWS_AT_ONCE
    return [slice(start, start + size) for start in range(0, count, size)]


def kept_if_small(source: Source, count: int) -> Source:
    """For a `source` of `count` rows that is read twice: for the sample, and for every row."""
    return source(slice(0, count)).__getitem__ if count <= KEPT_ROWS else source


class Store:
    def __init__(self, names: Sequence[str], keys: np.ndarray, seed: int, device: torch.device) -> None:
        self.names, self.sample = names, sample_nodes(keys, SAMPLE, seed)
        self.width, dtype = view_layout(shards.node_count(len(keys)))
        self.values = large_empty(len(keys), len(names), self.width, dtype=dtype, device=device)

    def __getitem__(self, name: str) -> Tensor:
        return self.values[:, self.names.index(name)]

    def read(self, name: str, rows: Rows) -> Tensor:
        return self[name][rows].float().contiguous()

    def copy(self, name: str, width: int | None = None) -> Tensor:
        """A view, or its leading columns, with rows side by side for a sparse product."""
        leading = self[name][:, :width]
        return large_empty(*leading.shape, dtype=leading.dtype, device=leading.device).copy_(leading)

    def to_diffuse(self, name: str) -> Tensor:
        return self.copy(name, walked_width(self.width, self.values.dtype))

    def sampled(self, source: Source) -> Tensor:
        return shards.gather(source, self.sample).float()


class Slot:
    """The part of the store that one view fills."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name, first = store, name, store.names.index(name)
        self.values = store.values[:, first : first + store.names.count(name)].flatten(1)

    def write(self, source: Source, apply: Map) -> None:
        """Fill it with `apply(source(rows))`."""
        for rows in track(row_blocks(len(self.values)), "Building a view"):
            self._put(rows, apply(source(rows).float()))

    def write_components(self, source: Source, power: float = 0.0) -> None:
        source = kept_if_small(source, len(self.values))
        self.write(source, principal_map(self.store.sampled(source), self.values.shape[1], power))

    def write_denoised(self, noisy: str) -> None:
        def source(rows: Rows) -> Tensor:
            return normalize(self.store.read(noisy, rows))

        smooth, smoothed = anchor_smoother(self.store.sampled(source))
        to_components = principal_map(smoothed, self.values.shape[1])
        if shards.is_whole() and len(smoothed) == len(self.values):
            self._put(self.store.sample, to_components(smoothed).to(self.values.dtype))
        else:
            self.write(source, lambda points: to_components(smooth(points)))

    def _put(self, rows: Rows, part: Tensor) -> None:
        self.values[rows, : part.shape[1]], self.values[rows, part.shape[1] :] = part, 0
