"""The part of a graph that a few nodes' outputs depend on, so that an episode costs no full pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.core.graph import Matrix
from fewnode.nn.inputs import Operand, on_device
from fewnode.ops.sparse import SparseMatrix
from fewnode.ops.subgraphs import narrowed


@dataclass(frozen=True, eq=False)
class Field:
    """The rows of X within reach, and each layer's operator cut down to the rows and columns in use."""

    features: Operand
    hops: tuple[SparseMatrix, ...]

    @classmethod
    def of(cls, operators: Sequence[sp.csr_array], features: Matrix, device: torch.device) -> "Field":
        """`operators` go from the input to the output; the last holds only the wanted rows."""
        hops: list[SparseMatrix] = []
        rows = np.arange(operators[-1].shape[0])
        for operator in reversed(operators):
            hop, rows = narrowed(operator[rows] if hops else operator)
            hops.insert(0, SparseMatrix.from_scipy(hop, device))
        return cls(on_device(features[rows], device), tuple(hops))

    def first_layer(self, weight: Tensor) -> Tensor:
        return self.hops[0] @ (self.features @ weight)
