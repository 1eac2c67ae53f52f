"""Diffusion along edges."""

from functools import partial

import torch
from torch import Tensor

from fewnode.ops.parallel import Piece, run_jobs
from fewnode.ops.sparse import SparseMatrix

# Two cache lines of each row: reading a neighbour's row is what a sparse product waits for.
BYTES_A_ROW = 128
BYTES_AT_ONCE = 480_000_000


def propagate(operator: SparseMatrix, signal: Tensor, *, restart: float, steps: int) -> Tensor:
    """Repeat Z <- (1 - restart) S Z + restart F from Z = F, with S (n, n) and F (n, d)."""
    state = signal
    for _ in range(steps):
        state = (operator @ state).lerp_(signal, restart)
    return state


def propagate_in_place(operator: SparseMatrix, signal: Tensor, *, restart: float, steps: int) -> Tensor:
    """`propagate`, a block of columns at a time: that bounds memory, and a cluster can share the blocks.

    The work is done in the operator's precision.
    """
    dtype = operator.values.dtype
    blocks = signal.split(max(1, min(BYTES_A_ROW, BYTES_AT_ONCE // len(signal)) // dtype.itemsize), dim=1)
    pieces = (
        Piece(partial(block.to, dtype, copy=True, memory_format=torch.contiguous_format)) for block in blocks
    )
    jobs = [(operator, piece, restart, steps) for piece in pieces]
    places = iter(blocks)
    for result in run_jobs(_propagate_piece, jobs, "Diffusing"):
        next(places).copy_(result)
        # Otherwise it would stay alive while the next block is made.
        del result
    return signal


def _propagate_piece(operator: SparseMatrix, piece: Piece[Tensor], restart: float, steps: int) -> Tensor:
    return propagate(operator, piece.cut(), restart=restart, steps=steps)
