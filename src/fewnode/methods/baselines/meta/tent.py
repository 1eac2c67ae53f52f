from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from fewnode.methods.baselines.meta.embedder import Embedder
from fewnode.methods.baselines.meta.episodic import Episodic, Examples, Learner
from fewnode.methods.contract import Inputs
from fewnode.nn.inputs import glorot, zeros
from fewnode.nn.probe import Probe, fit_probes
from fewnode.nn.prototypes import class_means, cosines
from fewnode.ops.sparse import gcn_operator
from fewnode.ops.subgraphs import grow, induced_union, one_each, owners

SECOND_WIDTH = 16


@dataclass(frozen=True, kw_only=True)
class TENT(Episodic):
    """Task-adaptive prototypes from class subgraphs (Wang et al., KDD 2022).

    H = Â X W. A second GCN, with weights θ * (1 + g) + h for a linear map (g, h) of a mean of support
    rows of H, gives p_c at a virtual node linked to class c's support nodes, and z_q as its mean over
    q's two-hop subgraph. The loss is CE(cos(z_q, p_c) / τ) + CE(linear(H), base classes).
    As in the authors' code, τ is constant and a task is answered by a linear probe on H.
    H is 128 wide, since their 16 lose the novel classes.
    """

    seconds_on_cora = 12

    width: int = 128
    temperature: float = 0.5
    max_nodes: int = 1000
    episodes: int = 2000
    check_every: int = 50
    check_episodes: int = 50

    def learner(self, inputs: Inputs, ways: int) -> Learner:
        return _Adapter(inputs, self)


class _Adapter(Embedder):
    def __init__(self, inputs: Inputs, method: TENT) -> None:
        super().__init__(inputs)
        assert inputs.base_labels is not None
        self.method, self.keys = method, inputs.graph.ids.keys
        self.base = self.examples(inputs.base_labels.rows, inputs.base_labels.targets)
        width = method.width
        self.weight, self.bias = glorot(self.features.shape[1], width), zeros(width)
        self.classifier = nn.Linear(width, inputs.base_labels.n_classes)
        # Two layers, one above the other, each a weight with its bias as a last row.
        self.heights = [width + 1, SECOND_WIDTH + 1]
        self.second = nn.Parameter(torch.cat([glorot(height, SECOND_WIDTH).data for height in self.heights]))
        self.modulation = nn.Linear(width, 2 * self.second.numel())

    def forward(self) -> Tensor:
        return self.operator @ (self.whole @ self.weight) + self.bias

    def fit(self, support: Examples) -> Probe:
        return self.fit_many([support])[0]

    def fit_many(self, supports: Sequence[Examples]) -> list[Probe]:
        return fit_probes([(normalize(self.nodes()[each.rows]), each.targets) for each in supports])

    def embed(self, fit: Probe, view: np.ndarray) -> Tensor:
        return normalize(self.nodes()[view])

    def logits(self, fit: Probe, view: np.ndarray) -> Tensor:
        return fit.logits(self.embed(fit, view))

    def loss(self, support: Examples, query: Examples) -> Tensor:
        means = class_means(self.nodes()[support.rows], support.classes)
        layers = self._modulated(torch.cat([means, means.mean(0, keepdim=True)]))
        prototypes = [
            self._prototype(support.rows[members.cpu().numpy() > 0], mean, layers[number])
            for number, (members, mean) in enumerate(zip(support.classes.T, means, strict=True))
        ]
        similarity = cosines(self._queries(query.rows, layers[-1]), torch.stack(prototypes))
        matching = cross_entropy(similarity / self.method.temperature, query.targets)
        return matching + cross_entropy(self.classifier(self.nodes())[self.base.rows], self.base.targets)

    def _prototype(self, rows: np.ndarray, mean: Tensor, layers: Tensor) -> Tensor:
        seeds = sp.csr_array(np.ones((1, len(rows)), np.float32)) @ one_each(rows, len(self.keys))
        members = grow(seeds, self.adjacency, self.keys, 1, self.method.max_nodes)
        links = sp.csr_array(np.isin(members.indices, rows)[None].astype(np.float32))
        union = sp.block_array(
            [[induced_union(members, self.adjacency), links.T], [links, None]], format="csr"
        )
        signal = torch.cat([self.nodes()[members.indices], mean[None]])
        return self._convolve(union, signal, np.arange(len(signal)), layers)[-1]

    def _queries(self, rows: np.ndarray, layers: Tensor) -> Tensor:
        members = grow(one_each(rows, len(self.keys)), self.adjacency, self.keys, 2, self.method.max_nodes)
        outputs = self._convolve(
            induced_union(members, self.adjacency), self.nodes(), members.indices, layers
        )
        # Sums will do for means, since only cosines are taken.
        owner = torch.as_tensor(owners(members), device=self.device)
        return outputs.new_zeros(len(rows), outputs.shape[1]).index_add(0, owner, outputs)

    def _modulated(self, means: Tensor) -> Tensor:
        scale, shift = self.modulation(means).view(len(means), 2, *self.second.shape).unbind(1)
        return self.second * (1 + scale) + shift

    def _convolve(
        self, adjacency: sp.csr_array, signal: Tensor, copied: np.ndarray, layers: Tensor
    ) -> Tensor:
        """The second GCN, on a graph whose nodes are copies of these rows of `signal`."""
        operator, (first, last) = gcn_operator(adjacency, self.device), layers.split(self.heights)
        projected = (signal @ first[:-1]).index_select(0, torch.as_tensor(copied, device=self.device))
        hidden = (operator @ projected + first[-1]).relu()
        return (operator @ (hidden @ last[:-1]) + last[-1]).relu()
