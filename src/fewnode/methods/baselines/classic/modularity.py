from dataclasses import dataclass

import networkx as nx
import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.core.labels import Task
from fewnode.methods.base import Method
from fewnode.methods.contract import Abilities, Inputs
from fewnode.ops.sparse import normalize_rows
from fewnode.ops.subgraphs import one_each


@dataclass(frozen=True, eq=False)
class Communities:
    """Each node's community, and the weight of the edges between each two."""

    of_node: np.ndarray
    links: sp.csr_array


@dataclass(frozen=True, kw_only=True)
class Modularity(Method[Communities, np.ndarray]):
    """Cluster the graph, then let each community's labels vote (Brandes et al., TKDE 2008).

    Communities maximise Q = sum_ij (A_ij - γ d_i d_j / 2m) [c_i = c_j] / 2m, by the Louvain method.
    The paper only clusters; the vote is ours. A community with no label takes the votes of the
    nearest ones that have some, by the weight of its edges to them. Features are ignored.
    """

    abilities = Abilities(uses_features=False)

    resolution: float = 1.0

    def encode(self, inputs: Inputs) -> Communities:
        adjacency = inputs.graph.undirected
        graph = nx.from_scipy_sparse_array(adjacency)
        found = nx.community.louvain_communities(graph, resolution=self.resolution, seed=self.seed)
        of_node = np.empty(len(graph), dtype=np.int64)
        for number, members in enumerate(found):
            of_node[list(members)] = number
        membership = one_each(of_node, len(found))
        return Communities(of_node, normalize_rows(sp.csr_array(membership.T @ adjacency @ membership)))

    def adapt(self, encoding: Communities, task: Task) -> np.ndarray:
        labels = task.labels
        shares = np.zeros((encoding.links.shape[0], labels.n_classes))
        votes = shares.copy()
        np.add.at(votes, (encoding.of_node[labels.rows], labels.targets), 1)
        while (fresh := votes.any(axis=1) & ~shares.any(axis=1)).any():
            shares[fresh] = votes[fresh] / votes[fresh].sum(axis=1, keepdims=True)
            votes = encoding.links @ shares
        return shares

    def score(self, encoding: Communities, fit: np.ndarray, rows: Tensor) -> Tensor:
        return torch.as_tensor(fit[encoding.of_node[rows.cpu().numpy()]], device=rows.device)
