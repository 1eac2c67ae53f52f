"""A constant sparse matrix on a device, and the usual normalisations of an adjacency."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from fewnode.ops import shards

# A product works on blocks of columns that take up this much, for all the nodes.
BYTES_AT_ONCE = 480_000_000


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """CSR. `matrix @ dense` is differentiable in `dense`, to any order.

    A shard's rows of a matrix over nodes, times its rows of `dense`, give its rows of the whole product.
    """

    indptr: Tensor
    indices: Tensor
    values: Tensor
    shape: tuple[int, int]
    symmetric: bool = False

    @classmethod
    def from_scipy(
        cls, matrix: sp.sparray, device: torch.device | str = "cpu", *, symmetric: bool = False
    ) -> "SparseMatrix":
        csr = sp.csr_array(matrix)
        index = torch.int32 if max(csr.nnz, *csr.shape) < 2**31 else torch.int64
        return cls(
            torch.as_tensor(csr.indptr, dtype=index, device=device),
            torch.as_tensor(csr.indices, dtype=index, device=device),
            torch.as_tensor(csr.data, dtype=torch.float32, device=device),
            csr.shape,
            symmetric,
        )

    def to(self, dtype: torch.dtype) -> "SparseMatrix":
        return replace(self, values=self.values.to(dtype))

    def to_scipy(self) -> sp.csr_array:
        parts = (self.values, self.indices, self.indptr)
        return sp.csr_array(tuple(part.cpu().numpy() for part in parts), shape=self.shape)

    @cached_property
    def T(self) -> "SparseMatrix":
        return self if self.symmetric else SparseMatrix.from_scipy(self.to_scipy().T, self.values.device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if shards.is_whole() or len(dense) == self.shape[1]:
            return _Product.apply(dense, self)
        width = max(1, BYTES_AT_ONCE // (self.shape[1] * dense.itemsize))
        product = dense.new_empty(self.shape[0], dense.shape[1])
        for block, place in zip(dense.split(width, 1), product.split(width, 1), strict=True):
            place.copy_(_Product.apply(shards.joined(block), self))
        return product


class _Product(torch.autograd.Function):
    # embedding_bag is the fastest CSR product that PyTorch has on a CPU, but its own backward
    # pass sorts the indices at every call; a product with the kept transpose does not.

    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        if not dense.numel() or not len(matrix.values):
            return dense.new_zeros(matrix.shape[0], dense.shape[1])
        return embedding_bag(
            matrix.indices,
            dense.detach().contiguous(),
            matrix.indptr,
            mode="sum",
            per_sample_weights=matrix.values.to(dense.dtype),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.T @ gradient, None


def product_rows(matrix: sp.csr_array, dense: Tensor) -> Callable[[slice | np.ndarray], Tensor]:
    """Gives rows of `matrix @ dense`. Only a shard holds the product, as it cannot hold all of `dense`."""
    if shards.is_whole():
        return lambda rows: SparseMatrix.from_scipy(matrix[rows], dense.device) @ dense
    return (SparseMatrix.from_scipy(matrix, dense.device) @ dense).__getitem__


def with_self_loops(adjacency: sp.csr_array) -> sp.csr_array:
    """A + w I, where w is the mean edge weight, so that the weights' unit does not matter."""
    eye = sp.eye_array(*adjacency.shape, k=shards.first_row(), dtype=np.float32, format="csr")
    return adjacency + eye * np.float32(shards.mean(adjacency.data) or 1)


def scaled(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray | None = None) -> sp.csr_array:
    """diag(rows) M diag(columns), sharing M's index arrays."""
    values = matrix.data * np.repeat(rows.astype(np.float32), np.diff(matrix.indptr))
    if columns is not None:
        values *= columns.astype(np.float32)[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def inverse(values: np.ndarray, power: float = 1.0) -> np.ndarray:
    """values ** -power, and 0 where the value is 0."""
    return np.power(values, -power, out=np.zeros(values.shape), where=values > 0, dtype=np.float64)


def normalize_symmetric(adjacency: sp.csr_array) -> sp.csr_array:
    """D^-1/2 A D^-1/2."""
    scale = inverse(adjacency.sum(axis=1), 0.5)
    return scaled(adjacency, scale, shards.joined(scale))


def normalize_rows(matrix: sp.csr_array) -> sp.csr_array:
    """D^-1 A: each row sums to 1, or stays empty."""
    return scaled(matrix, inverse(matrix.sum(axis=1)))


def gcn_operator(adjacency: sp.csr_array, device: torch.device | str = "cpu") -> SparseMatrix:
    """Â, the symmetric normalisation of an undirected adjacency with self-loops."""
    return SparseMatrix.from_scipy(normalize_symmetric(with_self_loops(adjacency)), device, symmetric=True)
