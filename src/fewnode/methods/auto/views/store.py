"""The views of all nodes, filled a block of rows at a time from maps fitted on a sample."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fewnode.core.progress import track
from fewnode.methods.auto.views.maps import Map, anchor_smoother, principal_map
from fewnode.ops import shards
from fewnode.ops.noise import sample_nodes

Rows = slice | np.ndarray
# Reads rows among a shard's own.
Source = Callable[[Rows], Tensor]

SAMPLE = 16_384
ROWS_AT_ONCE = 16_384
HALF_PRECISION_NODES = 250_000
CELLS_A_VIEW = 44_000_000


def view_layout(n_nodes: int) -> tuple[int, torch.dtype]:
    """The width and type of a view. Both shrink on large graphs, to keep them within a machine's memory."""
    width = int(np.clip(CELLS_A_VIEW // n_nodes // 8 * 8, 24, 64))
    return width, torch.float32 if n_nodes <= HALF_PRECISION_NODES else torch.float16


class Store:
    def __init__(self, names: Sequence[str], keys: np.ndarray, seed: int, device: torch.device) -> None:
        self.names, self.sample = names, sample_nodes(keys, SAMPLE, seed)
        self.width, dtype = view_layout(shards.node_count(len(keys)))
        self.values = torch.empty(len(keys), len(names), self.width, dtype=dtype, device=device)

    def __getitem__(self, name: str) -> Tensor:
        return self.values[:, self.names.index(name)]

    def read(self, name: str, rows: Rows) -> Tensor:
        return self[name][rows].float().contiguous()

    def sampled(self, source: Source) -> Tensor:
        return shards.gather(source, self.sample).float()


class Slot:
    """The part of the store that one view fills."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name, first = store, name, store.names.index(name)
        self.values = store.values[:, first : first + store.names.count(name)].flatten(1)

    def write(self, source: Source, apply: Map) -> None:
        """Fill it with `apply(source(rows))`."""
        for start in track(range(0, len(self.values), ROWS_AT_ONCE), "Building a view"):
            rows = slice(start, start + ROWS_AT_ONCE)
            part = apply(source(rows).float())
            self.values[rows] = pad(part, (0, self.values.shape[1] - part.shape[1]))

    def write_components(self, source: Source, power: float = 0.0) -> None:
        self.write(source, principal_map(self.store.sampled(source), self.values.shape[1], power))

    def write_denoised(self, noisy: str) -> None:
        def source(rows: Rows) -> Tensor:
            return normalize(self.store.read(noisy, rows))

        self.write(source, anchor_smoother(self.store.sampled(source)))
        self.write_components(partial(self.store.read, self.name))
