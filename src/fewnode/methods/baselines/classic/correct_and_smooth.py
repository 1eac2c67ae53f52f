from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.nn.models import CorrectAndSmooth as Propagation

from fewnode.core.labels import Task
from fewnode.features.reduce import Reducer
from fewnode.methods.base import Method
from fewnode.methods.baselines.probed import labelled_points
from fewnode.methods.contract import Inputs
from fewnode.nn.inputs import edge_index
from fewnode.nn.probe import fit_probes
from fewnode.ops.sparse import normalize_symmetric


@dataclass(frozen=True, eq=False)
class Encoded:
    """Features (n, d), and the entries of S = D^-1/2 A D^-1/2."""

    points: Tensor
    edges: Tensor
    weights: Tensor


@dataclass(frozen=True, kw_only=True)
class CorrectAndSmooth(Method[Encoded, Tensor]):
    """Spread a linear model's errors along the edges, then its answers (Huang et al., ICLR 2021).

    From probabilities Z, E0 = Y - Z on the labelled nodes. Correct: repeat E <- a1 S E + (1 - a1) E0, and add
    each row of E to Z, scaled to the labelled nodes' mean error. Smooth: set the labelled rows to Y, giving
    G0, and repeat G <- a2 S G + (1 - a2) G0. Z is logistic regression on the reduced features, without the
    paper's spectral embedding, and both stages use the symmetric S.
    """

    tiny_settings: ClassVar = {"steps": 5}

    penalty: float = 0.1
    correction: float = 0.87
    smoothing: float = 0.81
    steps: int = 50

    def encode(self, inputs: Inputs) -> Encoded:
        graph, features, device = inputs.graph, inputs.features, inputs.device
        points = Reducer.fit(graph, features, seed=self.seed, device=device).transform(
            graph, features, device
        )
        operator = normalize_symmetric(graph.undirected)
        return Encoded(points, edge_index(operator, device), torch.as_tensor(operator.data, device=device))

    def adapt(self, encoding: Encoded, task: Task) -> Tensor:
        points, targets = labelled_points(encoding.points, task.labels)
        base = fit_probes([(points, targets)], self.penalty)[0].logits(encoding.points).softmax(1)
        stages = Propagation(self.steps, self.correction, self.steps, self.smoothing)
        known = (
            targets,
            torch.as_tensor(task.labels.rows, device=base.device),
            encoding.edges,
            encoding.weights,
        )
        return normalize(stages.smooth(stages.correct(base, *known), *known), p=1)

    def score(self, encoding: Encoded, fit: Tensor, rows: Tensor) -> Tensor:
        return fit[rows]
