"""Label propagation."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from fewnode.core.labels import Task
from fewnode.core.progress import track
from fewnode.methods.base import Method
from fewnode.methods.contract import Abilities, Inputs
from fewnode.ops.sparse import SparseMatrix, normalize_rows


@dataclass(frozen=True, kw_only=True)
class LabelPropagation(Method[SparseMatrix, Tensor]):
    """Gaussian fields and harmonic functions (Zhu, Ghahramani and Lafferty, ICML 2003).

    Repeats F <- D^-1 A F from F = 0, with the labelled rows of F (n, classes) held at one-hot. The limit
    is the paper's harmonic solution; we stop after `steps`, so nodes farther than that from every label
    have no evidence.
    """

    abilities = Abilities(uses_features=False)

    steps: int = 50

    def encode(self, inputs: Inputs) -> SparseMatrix:
        return SparseMatrix.from_scipy(normalize_rows(inputs.graph.undirected), inputs.device)

    def adapt(self, encoding: SparseMatrix, task: Task) -> Tensor:
        labels, device = task.labels, encoding.values.device
        rows = torch.as_tensor(labels.rows, device=device)
        given = one_hot(torch.as_tensor(labels.targets, device=device), labels.n_classes).float()
        state = given.new_zeros(encoding.shape[0], labels.n_classes).index_copy_(0, rows, given)
        for _ in track(range(self.steps), "Propagating labels"):
            state = (encoding @ state).index_copy_(0, rows, given)
        return state

    def score(self, encoding: SparseMatrix, fit: Tensor, rows: Tensor) -> Tensor:
        # Far from the labels a row's sum is tiny, yet its shares still mean something.
        return normalize(fit[rows], p=1, dim=1, eps=torch.finfo(fit.dtype).tiny)
