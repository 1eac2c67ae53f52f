"""The views of all nodes, filled a block of rows at a time from maps fitted on a sample."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fewnode.methods.auto.maps import Map, anchor_smoother, principal_map
from fewnode.ops.noise import sample_rows
from fewnode.ops.parallel import Piece, run_jobs

Rows = slice | np.ndarray
Source = Callable[[Rows], Tensor]

SAMPLE = 16_384
ROWS_AT_ONCE = 16_384
# Past this many nodes the views are kept in half precision.
ROOMY = 250_000


def view_layout(n_nodes: int) -> tuple[int, torch.dtype]:
    """The width and type of a view. Both shrink on large graphs, to keep them within a machine's memory."""
    width = int(np.clip(48_000_000 // n_nodes // 8 * 8, 24, 64))
    return width, torch.float32 if n_nodes <= ROOMY else torch.float16


class Store:
    def __init__(self, names: Sequence[str], keys: np.ndarray, seed: int, device: torch.device) -> None:
        self.names, self.sample = names, sample_rows(keys, SAMPLE, seed)
        self.width, dtype = view_layout(len(keys))
        self.values = torch.empty(len(keys), len(names), self.width, dtype=dtype, device=device)

    def read(self, name: str, rows: Rows) -> Tensor:
        return self.values[rows, self.names.index(name)].float().contiguous()

    def write(self, name: str, source: Source, apply: Map, span: int = 1) -> None:
        """Fill the view `name`, and the `span - 1` after it, with `apply(source(rows))`."""
        first = self.names.index(name)
        blocks = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(self.values), ROWS_AT_ONCE)]
        jobs = [(apply, Piece(partial(_own_copy, source, rows))) for rows in blocks]
        for rows, part in zip(blocks, run_jobs(_apply, jobs, f"Building the view: {name}"), strict=True):
            part = pad(part, (0, span * self.width - part.shape[1]))
            self.values[rows, first : first + span] = part.view(len(part), span, self.width)

    def write_axes(self, name: str, source: Source, *, power: float = 0.0, span: int = 1) -> None:
        self.write(name, source, principal_map(source(self.sample).float(), span * self.width, power), span)

    def write_denoised(self, name: str, noisy: str) -> None:
        def source(rows: Rows) -> Tensor:
            return normalize(self.read(noisy, rows))

        self.write(name, source, anchor_smoother(source(self.sample)))
        self.write_axes(name, partial(self.read, name))


def _own_copy(source: Source, rows: Rows) -> Tensor:
    """A slice that is sent to a worker would take its whole storage along."""
    part = source(rows).float()
    return part if part.untyped_storage().nbytes() == part.nbytes else part.clone()


def _apply(apply: Map, piece: Piece[Tensor]) -> Tensor:
    return apply(piece.cut())
