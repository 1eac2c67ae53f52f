"""Diffusion along edges."""

from torch import Tensor

from fewnode.core.progress import track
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
    for block in track(signal.split(width, dim=1), "Diffusing"):
        start = block.to(dtype).contiguous()
        block.copy_(propagate(operator, start, restart=restart, steps=steps))
    return signal
