"""A constant sparse matrix on a device, and the usual normalisations of an adjacency."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from fewnode.core import shards
from fewnode.ops.memory import large_empty

# A product works on blocks of columns that take up this much, for all the nodes.
BYTES_AT_ONCE = 480_000_000
ROWS_AT_ONCE = 32_768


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

    def between(self, scale: Tensor) -> "SparseMatrix":
        """diag(scale) M diag(scale), for a matrix over nodes."""
        values, across = torch.empty_like(self.values), shards.joined(scale)
        for start in range(0, self.shape[0], ROWS_AT_ONCE):
            block, first = self[start : start + ROWS_AT_ONCE], int(self.indptr[start])
            own = scale[start : start + ROWS_AT_ONCE].repeat_interleave(block.indptr.diff())
            own *= across.index_select(0, block.indices)
            values[first : first + len(own)] = own.mul_(block.values)
        return replace(self, values=values)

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

    def product_blocks(self, dense: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Rows of `self @ dense` and their place, to be used while they are in the cache. No gradient."""
        dense = (dense if len(dense) == self.shape[1] else shards.joined(dense)).contiguous()
        for start in range(0, self.shape[0], ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            yield rows, self[rows]._times(dense)

    def __getitem__(self, rows: slice | np.ndarray | Tensor) -> "SparseMatrix":
        """Some rows. A slice shares this matrix's entries."""
        entries: slice | Tensor
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.shape[0])
            if stop - start == self.shape[0]:
                return self
            entries = slice(int(self.indptr[start]), int(self.indptr[stop]))
            indptr = self.indptr[start : stop + 1] - entries.start
        else:
            starts, stops = (self.indptr[torch.as_tensor(rows) + end] for end in (0, 1))
            indptr = pad((stops - starts).cumsum(0), (1, 0)).to(starts.dtype)
            entries = (starts - indptr[:-1]).repeat_interleave(stops - starts)
            entries += torch.arange(len(entries), dtype=entries.dtype, device=entries.device)
        return SparseMatrix(
            indptr, self.indices[entries], self.values[entries], (len(indptr) - 1, self.shape[1])
        )

    def _times(self, dense: Tensor) -> Tensor:
        if not dense.numel() or not len(self.values):
            return dense.new_zeros(self.shape[0], dense.shape[1])
        weights = self.values.to(dense.dtype)
        return embedding_bag(
            self.indices, dense, self.indptr, mode="sum", per_sample_weights=weights, include_last_offset=True
        )


class _Product(torch.autograd.Function):
    # embedding_bag is the fastest CSR product that PyTorch has on a CPU, but its own backward
    # pass sorts the indices at every call; a product with the kept transpose does not.

    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix, dense = matrix, dense.detach().contiguous()
        if matrix.shape[0] <= ROWS_AT_ONCE:
            return matrix._times(dense)
        product = large_empty(matrix.shape[0], dense.shape[1], dtype=dense.dtype, device=dense.device)
        for rows, block in matrix.product_blocks(dense):
            product[rows] = block
        return product

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.T @ gradient, None


def product_rows(matrix: SparseMatrix, dense: Tensor) -> Callable[[slice | np.ndarray], Tensor]:
    """Gives rows of `matrix @ dense`. Only a shard holds the product, as it cannot hold all of `dense`."""
    if shards.is_whole():
        return lambda rows: matrix[rows] @ dense
    return (matrix @ dense).__getitem__


def with_self_loops(adjacency: sp.csr_array) -> sp.csr_array:
    """A + w I, where w is the mean edge weight, so that the weights' unit does not matter."""
    eye = sp.eye_array(*adjacency.shape, k=shards.first_row(), dtype=np.float32, format="csr")
    return adjacency + eye * np.float32(shards.mean(adjacency.data) or 1)


def scaled(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray | None = None) -> sp.csr_array:
    """diag(rows) M diag(columns), sharing M's index arrays."""
    values = np.repeat(rows.astype(np.result_type(matrix.dtype, np.float32)), np.diff(matrix.indptr))
    values *= matrix.data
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
    looped = with_self_loops(adjacency)
    scale = torch.as_tensor(inverse(looped.sum(axis=1), 0.5), dtype=torch.float32, device=device)
    return SparseMatrix.from_scipy(looped, device, symmetric=True).between(scale)


def random_walk(adjacency: sp.csr_array, device: torch.device, dtype: torch.dtype) -> SparseMatrix:
    """P = D^-1 A, which gives the mean over each node's neighbours."""
    return SparseMatrix.from_scipy(normalize_rows(adjacency), device).to(dtype)
