"""The views of all nodes, filled a block of rows at a time from maps fitted on a sample."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fewnode.methods.auto.views.maps import Map, anchor_smoother, principal_map
from fewnode.ops.noise import sample_rows
from fewnode.ops.parallel import Piece, run_jobs

Rows = slice | np.ndarray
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
        self.names, self.sample = names, sample_rows(keys, SAMPLE, seed)
        self.width, dtype = view_layout(len(keys))
        self.values = torch.empty(len(keys), len(names), self.width, dtype=dtype, device=device)

    def __getitem__(self, name: str) -> Tensor:
        return self.values[:, self.names.index(name)]

    def read(self, name: str, rows: Rows) -> Tensor:
        return self[name][rows].float().contiguous()


class Slot:
    """The part of the store that one view fills."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name, first = store, name, store.names.index(name)
        self.values = store.values[:, first : first + store.names.count(name)].flatten(1)

    def write(self, source: Source, apply: Map) -> None:
        """Fill it with `apply(source(rows))`."""
        blocks = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(self.values), ROWS_AT_ONCE)]
        jobs = [(apply, Piece(partial(_own_copy, source, rows))) for rows in blocks]
        for rows, part in zip(blocks, run_jobs(_apply, jobs, "Building a view"), strict=True):
            self.values[rows] = pad(part, (0, self.values.shape[1] - part.shape[1]))

    def write_components(self, source: Source, power: float = 0.0) -> None:
        self.write(source, principal_map(source(self.store.sample).float(), self.values.shape[1], power))

    def write_denoised(self, noisy: str) -> None:
        def source(rows: Rows) -> Tensor:
            return normalize(self.store.read(noisy, rows))

        self.write(source, anchor_smoother(source(self.store.sample)))
        self.write_components(partial(self.store.read, self.name))


def _own_copy(source: Source, rows: Rows) -> Tensor:
    """A slice that is sent to a worker would take its whole storage along."""
    part = source(rows).float()
    return part if part.untyped_storage().nbytes() == part.nbytes else part.clone()


def _apply(apply: Map, piece: Piece[Tensor]) -> Tensor:
    return apply(piece.cut())
