"""Diffusion along edges."""

import torch
from torch import Tensor

from fewnode.core.progress import track
from fewnode.ops.memory import large_empty
from fewnode.ops.sparse import BYTES_AT_ONCE, SparseMatrix

# Two cache lines of each row: reading a neighbour's row is what a sparse product waits for.
BYTES_A_ROW = 128


def propagate(operator: SparseMatrix, signal: Tensor, *, restart: float, steps: int) -> Tensor:
    """Repeat Z <- (1 - restart) S Z + restart F from Z = F, with S (n, n) and F (n, d)."""
    state = signal
    for _ in range(steps):
        state = (operator @ state).lerp_(signal, restart)
    return state


def propagate_in_place(operator: SparseMatrix, signal: Tensor, *, restart: float, steps: int) -> Tensor:
    """`propagate` in the operator's precision, a block of columns at a time, which bounds memory."""
    dtype = operator.values.dtype
    width = max(1, min(BYTES_A_ROW, BYTES_AT_ONCE // operator.shape[1]) // dtype.itemsize)
    width = min(width, max(signal.shape[1], 1))
    room = large_empty(2, len(signal) * width, dtype=dtype, device=signal.device)
    for start in track(signal.split(width, dim=1), "Diffusing"):
        state, spare = room[:, : start.numel()].unflatten(1, start.shape)
        state.copy_(start)
        for _ in range(steps):
            for rows, block in operator.product_blocks(state):
                torch.lerp(block, start[rows].to(dtype), restart, out=spare[rows])
            state, spare = spare, state
        start.copy_(state)
    return signal
