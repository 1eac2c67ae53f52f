"""Checks on a feature matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.graph import Matrix
from fewnode.core.limits import require_memory


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """(n, d) float32, perhaps with gaps, and what to call it in a message."""

    name: str
    matrix: Matrix

    @classmethod
    def of(cls, values: Any, name: str = "The feature matrix") -> "FeatureMatrix":
        matrix = numeric_matrix(values, name)
        if matrix.ndim == 1:
            matrix = matrix.reshape(-1, 1)
        if matrix.ndim != 2:
            raise InputError(
                f"{name} has the shape {matrix.shape}. Give it one row a node and one column a feature."
            )
        if matrix.dtype != np.float32:
            require_memory(4 * matrix.size, f"{name}, as 32-bit floats,", "Save it as float32")
            matrix = _to_float32(matrix, name)
        if sp.issparse(matrix):
            require_memory(16 * max(matrix.shape), f"{name}, of shape {matrix.shape},")
            matrix = sp.csr_array(matrix)
            if not (matrix.has_canonical_format and matrix.data.all()):
                matrix = matrix.copy()
                matrix.sum_duplicates()
                matrix.eliminate_zeros()
        return cls(name, matrix)

    def for_nodes(self, n_listed: int, n_nodes: int, owner: str) -> Matrix:
        """The rows of the `n_listed` nodes of `owner`, then a row of zeros for each further node."""
        matrix = self.matrix
        n_rows, width = matrix.shape
        if n_rows != n_listed:
            turn = " It seems to be transposed." if width == n_listed else ""
            raise InputError(
                f"{self.name} has {n_rows:,} rows, but {owner} has {n_listed:,} nodes. "
                f"Give it one row for each node, in the same order.{turn}"
            )
        if n_nodes == n_listed:
            return matrix
        if isinstance(matrix, np.ndarray):
            return np.pad(matrix, ((0, n_nodes - n_listed), (0, 0)))
        indptr = np.pad(matrix.indptr, (0, n_nodes - n_listed), mode="edge")
        return sp.csr_array((matrix.data, matrix.indices, indptr), shape=(n_nodes, width))


def numeric_matrix(values: Any, name: str) -> Any:
    """A NumPy or SciPy array of real numbers, from one of those, a tensor, a frame or nested lists."""
    if hasattr(values, "detach"):
        values = _from_tensor(values.detach().cpu())
    try:
        matrix = values if sp.issparse(values) else np.asarray(values)
        if matrix.dtype == object:
            matrix = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a matrix of numbers ({error}). Put text in node columns."
        ) from error
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {matrix.dtype} values, not real numbers. Put text in node columns.")
    return matrix


def _from_tensor(tensor: Any) -> Any:
    if str(tensor.layout) == "torch.strided":
        return (tensor if tensor.element_size() > 2 else tensor.float()).numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.coo_array(
        (entries.values().float().numpy(), entries.indices().numpy()), shape=tuple(tensor.shape)
    )


def _to_float32(matrix: Any, name: str) -> Any:
    try:
        with np.errstate(over="raise"):
            return matrix.astype(np.float32)
    except FloatingPointError as error:
        raise InputError(
            f"{name} holds numbers beyond 3e38, the range of 32-bit floats. Scale it down."
        ) from error
