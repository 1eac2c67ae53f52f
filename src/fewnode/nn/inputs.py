"""Raw features as a network's input. Sparse ones stay sparse."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from fewnode.core.graph import Matrix
from fewnode.ops.sparse import SparseMatrix, inverse, scaled

# Anything with `operand @ dense`.
Operand = SparseMatrix | Tensor


def unit_rows(matrix: Matrix, order: int = 2) -> Matrix:
    """Rows of unit length. `order=1` makes sparse rows sum to 1 instead, as most papers do."""
    if isinstance(matrix, np.ndarray):
        return matrix * inverse(np.linalg.norm(matrix, axis=1, keepdims=True)).astype(np.float32)
    return scaled(matrix, inverse(abs(matrix).power(order).sum(axis=1), 1 / order))


def on_device(matrix: Matrix, device: torch.device) -> Operand:
    if sp.issparse(matrix):
        return SparseMatrix.from_scipy(matrix, device)
    # PyTorch wants an array that it could change.
    return torch.as_tensor(np.require(matrix, requirements="W"), dtype=torch.float32, device=device)


def glorot(n_inputs: int, n_outputs: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(n_inputs, n_outputs)))


def zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


def edge_index(adjacency: sp.csr_array, device: torch.device) -> Tensor:
    """(2, entries) in storage order, as PyTorch Geometric's layers take edges."""
    return torch.as_tensor(np.stack(adjacency.tocoo().coords), dtype=torch.int64, device=device)
