from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fewnode.core.graph import Matrix
from fewnode.core.labels import Labels, Task
from fewnode.methods.baselines.classic.skip_gram import FeatureSkipGram, SkipGram
from fewnode.methods.baselines.supervised import Logits, Supervised
from fewnode.methods.contract import Inputs
from fewnode.methods.settings import setting
from fewnode.nn.inputs import Operand, glorot, on_device, unit_rows, zeros


@dataclass(frozen=True, eq=False)
class Described:
    """`embeddings` depend on the labels, so they are filled in for each task."""

    features: Matrix
    adjacency: sp.csr_array
    embeddings: Tensor

    def at(self, rows: np.ndarray) -> tuple[Operand, Tensor]:
        return on_device(self.features[rows], self.embeddings.device), self.embeddings[rows]


@dataclass(frozen=True, kw_only=True)
class Planetoid(Supervised[Described]):
    """Classify from features and from embeddings of graph and label context (Yang et al., ICML 2016).

    Embeddings e learn to predict nodes of the same label, and then the nodes of a random walk. If
    `inductive`, e is a linear map of the features x; if not, each node's is free, and learns nothing in a
    small component. Then p = softmax(W [softmax(W1 x), softmax(W2 e)]), with cross-entropy on each softmax.
    The context loss is skip-gram with negative sampling, both stages use Adam, and e is fixed in the second.
    With that loss the authors' walks (length 10, window 3) see too little, so ours are longer; and e is kept
    shorter than x, or its head would learn the labelled nodes of small components by heart.
    """

    tiny_settings: ClassVar = {
        "walks": 1,
        "length": 10,
        "epochs": 30,
        "learning_rate": 0.1,
    }

    inductive: bool = True
    hidden: int = 50
    dropout: float = setting(0.0, below=1)
    patience: int = 200
    learning_rate: float = 0.05
    walks: int = 5
    length: int = 40
    window: int = 15
    label_batches: int = 10
    embedding_length: float = 0.35

    def encode(self, inputs: Inputs) -> Described:
        nothing = torch.empty(0, device=inputs.device)
        return Described(unit_rows(inputs.features.matrix), inputs.graph.undirected, nothing)

    def adapt(self, encoding: Described, task: Task) -> Tensor:
        shape = (encoding.adjacency, self.hidden, self.window, self.seed, encoding.embeddings.device)
        model = FeatureSkipGram(encoding.features, *shape) if self.inductive else SkipGram(*shape)
        for _ in range(self.label_batches):
            model.learn(same_label(task.labels, task.labels.n_classes, self.length, model.rng))
        for paths in model.batches(self.walks, self.length):
            model.learn(paths)
        return super().adapt(replace(encoding, embeddings=self.embedding_length * model.embeddings()), task)

    def network(self, encoding: Described, n_classes: int) -> nn.Module:
        return _Heads(encoding.features.shape[1], self.hidden, n_classes)

    def logits(self, network: nn.Module, encoding: Described) -> Tensor:
        return network(*encoding.at(np.arange(len(encoding.embeddings))))[-1]

    def focus(self, encoding: Described, labels: Labels) -> Logits:
        nodes = encoding.at(labels.rows)
        return lambda network: network(*nodes)[-1]

    def objective(self, encoding: Described, labels: Labels, device: torch.device) -> Callable[..., Tensor]:
        nodes, targets = encoding.at(labels.rows), torch.as_tensor(labels.targets, device=device)
        return lambda network, epoch: 3 * cross_entropy(torch.cat(network(*nodes)), targets.repeat(3))


def same_label(labels: Labels, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """(count, length) rows: each line is drawn from the labelled nodes of one class."""
    classes = rng.choice(labels.targets, count)[:, None]
    places = (
        rng.integers(labels.counts[classes], size=(count, length))
        + (labels.counts.cumsum() - labels.counts)[classes]
    )
    return labels.rows[np.argsort(labels.targets)][places]


class _Heads(nn.Module):
    def __init__(self, n_features: int, width: int, n_classes: int) -> None:
        super().__init__()
        self.weight, self.bias = glorot(n_features, n_classes), zeros(n_classes)
        self.from_embedding, self.joint = nn.Linear(width, n_classes), nn.Linear(2 * n_classes, n_classes)

    def forward(self, features: Operand, embeddings: Tensor) -> list[Tensor]:
        parts = [features @ self.weight + self.bias, self.from_embedding(embeddings)]
        return [*parts, self.joint(torch.cat([part.softmax(1) for part in parts], dim=1))]
