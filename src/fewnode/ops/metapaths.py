"""Walks along chains of relations: kept as sparse factors, or multiplied out by sampling."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from fewnode.ops.noise import scramble
from fewnode.ops.sparse import SparseMatrix, inverse

ROWS_AT_ONCE = 32_768


def follow(factors: Sequence[SparseMatrix], signal: Tensor) -> Tensor:
    """F_1 F_2 ... F_k `signal`, from right to left."""
    for factor in reversed(factors):
        signal = factor @ signal
    return signal


def entry_rows(matrix: sp.csr_array) -> np.ndarray:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def entry_keys(matrix: sp.csr_array, row_keys: np.ndarray, column_keys: np.ndarray) -> np.ndarray:
    """A key for each stored value that follows the ids of its two nodes, whichever comes first."""
    return row_keys[entry_rows(matrix)] + column_keys[matrix.indices]


def uniform(keys: np.ndarray, seed: int) -> np.ndarray:
    """A number in [0, 1) for each key."""
    return (scramble(keys, seed) >> np.uint64(40)) / 2**24


def sampled_product(
    left: sp.csr_array, right: sp.csr_array, keys: np.ndarray, most: int, seed: int, *, loops: bool = True
) -> sp.csr_array:
    """About `left` times `right` with its rows scaled to sum to 1, in at most `most` x nnz(left) values.

    A value (i, h) of `left` is shared among at most `most` values of row h, one from each of as many equal
    stretches, drawn by its entry of `keys`. So the product is exact where no row of `right` is longer.
    Without `loops`, nothing goes to (i, i): the rest of the row takes its share.
    """
    lengths, blocks = np.diff(right.indptr), []
    for first in range(0, left.shape[0], ROWS_AT_ONCE):
        block = left[first : first + ROWS_AT_ONCE]
        length = lengths[block.indices]
        taken = np.minimum(length, most)
        bounds = np.concatenate([[0], taken.cumsum()])
        entry = np.repeat(np.arange(block.nnz), taken)
        stretch = np.arange(len(entry)) - bounds[entry]
        within = uniform(keys[left.indptr[first] + entry] + stretch.astype(np.uint64), seed)
        places = right.indptr[block.indices][entry] + (stretch + within) * length[entry] // taken[entry]
        columns, values = right.indices[places.astype(np.int64)], right.data[places.astype(np.int64)]
        if not loops:
            values[columns == first + entry_rows(block)[entry]] = 0
        values *= (block.data * inverse(np.bincount(entry, values, block.nnz)))[entry]
        product = sp.csr_array((values, columns, bounds[block.indptr]), (block.shape[0], right.shape[1]))
        product.sum_duplicates()
        product.eliminate_zeros()
        blocks.append(product)
    return sp.vstack(blocks, format="csr")
