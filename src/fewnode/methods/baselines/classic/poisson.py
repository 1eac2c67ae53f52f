"""Poisson learning."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor

from fewnode.core.labels import Task
from fewnode.methods.base import Method
from fewnode.methods.contract import Abilities, Inputs
from fewnode.ops.sparse import inverse, normalize_symmetric


@dataclass(frozen=True, eq=False)
class Laplacian:
    """S = D^-1/2 W D^-1/2, the diagonal of D^-1/2 as a column, and each node's component."""

    operator: sp.csr_array
    scale: np.ndarray
    components: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Poisson(Method[Laplacian, Tensor]):
    """Labels as sources and sinks of a potential (Calder, Cook, Thorpe and Slepčev, ICML 2020).

    Solves (D - W) U = B by conjugate gradients, with U (n, classes) of degree-weighted mean 0.
    B is y_i - mean(y) on labelled nodes, for one-hot y, and 0 elsewhere. The paper assumes a connected
    graph; here the mean is taken in each component, whose nodes choose among the classes labelled in it.
    Probabilities are a softmax of U over its root mean square, and assume nothing of the class shares.
    """

    abilities = Abilities(uses_features=False)

    tolerance: float = 1e-3
    max_steps: int = 1000

    def encode(self, inputs: Inputs) -> Laplacian:
        weights = inputs.graph.undirected
        scale = inverse(weights.sum(axis=1), 0.5)[:, None]
        return Laplacian(normalize_symmetric(weights).astype(np.float64), scale, inputs.graph.components)

    def potential(self, encoding: Laplacian, sources: np.ndarray) -> np.ndarray:
        """U = D^-1/2 V, where (I - S) V = D^-1/2 B. All classes' columns are solved as one system."""

        def laplacian(flat: np.ndarray) -> np.ndarray:
            return flat - (encoding.operator @ flat.reshape(sources.shape)).ravel()

        system = LinearOperator((sources.size, sources.size), laplacian, dtype=np.float64)
        solution, _ = cg(
            system, (encoding.scale * sources).ravel(), rtol=self.tolerance, maxiter=self.max_steps
        )
        return encoding.scale * solution.reshape(sources.shape)

    def adapt(self, encoding: Laplacian, task: Task) -> Tensor:
        labels, components = task.labels, encoding.components
        counts = np.zeros((components.max() + 1, labels.n_classes))
        np.add.at(counts, (components[labels.rows], labels.targets), 1)
        beside = counts[components[labels.rows]]
        sources = np.zeros((len(components), labels.n_classes))
        sources[labels.rows] = -beside / beside.sum(axis=1, keepdims=True)
        sources[labels.rows, labels.targets] += 1

        potential = self.potential(encoding, sources)
        logits = torch.from_numpy(potential / (np.sqrt(np.mean(potential**2)) or 1))
        logits[torch.from_numpy(counts == 0)[components]] = -torch.inf
        return logits.softmax(dim=1).nan_to_num().float()

    def score(self, encoding: Laplacian, fit: Tensor, rows: Tensor) -> Tensor:
        return fit[rows.cpu()]
