"""Encoded features: one block of numbers for each source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp

from fewnode.core.graph import Matrix
from fewnode.ops.memory import release

Kind = Literal["counts", "numbers", "vectors"]


@dataclass(frozen=True, eq=False)
class Block:
    """An (n, d) float32 matrix of finite values. A row of zeros means that nothing is known.

    `counts` is sparse and not negative: words, categories, a bag-of-words matrix.
    `numbers` is dense, with columns already standardised.
    `vectors` is dense, with columns on one unknown scale: embeddings. It may be memory-mapped.
    `remarks` say, by node column, what the summary should add: its gaps, or how a cell was read.
    """

    name: str
    kind: Kind
    matrix: Matrix
    remarks: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def known(self) -> np.ndarray:
        matrix = self.matrix
        return (
            np.asarray(matrix.any(axis=1)) if isinstance(matrix, np.ndarray) else np.diff(matrix.indptr) > 0
        )


@dataclass(frozen=True, eq=False)
class Features:
    """No blocks means a graph without features. `notes` say how each column was used."""

    n_nodes: int
    blocks: tuple[Block, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def matrix(self) -> Matrix:
        """The blocks side by side, sparse if any is. Without features, each node is its own column."""
        matrices = [block.matrix for block in self.blocks]
        if not matrices:
            return sp.eye_array(self.n_nodes, dtype=np.float32, format="csr")
        if len(matrices) == 1:
            return matrices[0]
        if any(sp.issparse(matrix) for matrix in matrices):
            return sp.hstack([sp.csr_array(matrix) for matrix in matrices], format="csr")
        return np.hstack(matrices)

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each node has any feature."""
        known = np.zeros(self.n_nodes, dtype=bool)
        for block in self.blocks:
            known |= block.known
        return known

    def release(self) -> None:
        """Stop holding the pages of a memory-mapped file, once `known` has been taken from them."""
        self.known  # noqa: B018
        for block in self.blocks:
            release(block.matrix)
