"""A graph that joins nodes through the words they share. It keeps the rare words that the views lose."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.core import shards
from fewnode.ops.sparse import SparseMatrix, inverse, scaled


@dataclass(frozen=True, eq=False)
class WordGraph:
    """W = X D^-1 X', kept as its factor (n, words). X is TF-IDF in unit rows, and D holds its column sums."""

    factor: SparseMatrix
    loops: Tensor
    stationary: Tensor

    @classmethod
    def build(cls, counts: sp.csr_array, device: torch.device) -> "WordGraph":
        ones = np.ones(counts.shape[0])
        frequency = shards.total(np.bincount(counts.indices, minlength=counts.shape[1]))
        words = scaled(counts, ones, np.log((1 + shards.node_count(len(ones))) / (1 + frequency)) + 1)
        words = scaled(words, inverse(words.power(2).sum(axis=1), 0.5))
        sums = shards.total(np.bincount(words.indices, words.data, words.shape[1]))
        factor, mass = scaled(words, ones, inverse(sums + 1, 0.5)), words.sum(axis=1)
        columns = np.stack([factor.power(2).sum(axis=1), mass / max(sums.sum(), 1)])[..., None]
        loops, stationary = torch.as_tensor(columns, dtype=torch.float32, device=device)
        return cls(SparseMatrix.from_scipy(factor, device), loops, stationary)

    def lift(self, chances: Tensor) -> Tensor:
        """(n, k): how far the other nodes with a node's words lean to each column of `chances` (n, k)."""
        usual = shards.total(self.stationary.T @ chances)
        excess = (chances - usual) / (usual + 1e-4).sqrt()
        return self.factor @ shards.total(self.factor.T @ excess) - self.loops * excess
