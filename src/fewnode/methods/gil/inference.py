"""Equation 2 for every node, and each reference's part in it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core.errors import InputError
from fewnode.methods.gil.batches import Known
from fewnode.methods.gil.encoding import Encoding
from fewnode.methods.gil.network import Network, Weights, unit
from fewnode.methods.gil.references import Paths

# The weight network's activations for this many queries stay in the processor's cache.
QUERIES_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Fit:
    """The trained weights, and the (n, classes) probabilities that they give on this graph."""

    weights: Weights
    known: Known
    probabilities: Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, network: Network, encoding: Encoding, known: Known, weights: Weights) -> "Fit":
        field = encoding.operators.whole()
        nodes = network.represent(weights, field)
        scores = network.query_term(weights, nodes)
        if len(known.references):
            _add_class_terms(
                scores, network, encoding, known, weights, network.compared(weights, field, nodes)
            )
        if not scores.sum().isfinite():
            raise InputError("GIL's training diverged. Lower its settings pretrain_rate, alpha and beta.")
        return cls(weights, known, scores.softmax(dim=1))

    def embed(self, network: Network, encoding: Encoding, rows: np.ndarray) -> Tensor:
        distinct, places = np.unique(rows, return_inverse=True)
        return network.represent(self.weights, encoding.operators.around(distinct))[torch.as_tensor(places)]

    def influence(self, network: Network, encoding: Encoding, rows: Tensor) -> Tensor:
        """Sparse (rows, labels): each reference's share in the reference of the row's predicted class.

        That is F·w of equation 2; where the relation compares, it is F·w times the similarity.
        """
        known, predicted = self.known, self.probabilities[rows].argmax(dim=1)
        places, values = [], []
        for target in predicted.unique().tolist():
            at = torch.nonzero(predicted == target)[:, 0]
            columns = known.references[known.targets[known.references] == target]
            values.append(self._shares(network, encoding, rows[at], known.rows[columns]).flatten())
            places.append(torch.cartesian_prod(at, torch.as_tensor(columns, device=rows.device)))
        shape = (len(rows), len(known.rows))
        return torch.sparse_coo_tensor(torch.cat(places).T, torch.cat(values), shape, check_invariants=False)

    def _shares(
        self, network: Network, encoding: Encoding, queries: Tensor, references: np.ndarray
    ) -> Tensor:
        sources = torch.as_tensor(references, device=queries.device)
        table = encoding.walks.table(sources, queries).split(QUERIES_AT_ONCE, dim=1)
        shares = torch.cat([network.weigh(self.weights, Paths.of(part)) for part in table])
        if network.settings.compare:
            nodes = self.embed(network, encoding, np.concatenate([queries.cpu().numpy(), references]))
            asking, answering = unit(nodes).split([len(queries), len(references)])
            shares *= (asking @ answering.T).clamp(min=1e-6)
        return normalize(shares * (queries[:, None] != sources), p=1)


def _add_class_terms(
    scores: Tensor, network: Network, encoding: Encoding, known: Known, weights: Weights, nodes: Tensor
) -> None:
    """Sum over the references a block at a time, so that memory does not grow with their number."""
    rows = torch.as_tensor(known.rows[known.references], device=scores.device)
    targets = torch.as_tensor(known.targets[known.references], device=scores.device)
    parts = [slice(start, start + QUERIES_AT_ONCE) for start in range(0, len(nodes), QUERIES_AT_ONCE)]
    votes, mass = torch.zeros_like(scores), torch.zeros_like(scores)
    for block, chances in encoding.walks.blocks(rows, slice(None)):
        references, members = nodes[rows[block]], targets[block]
        for part in parts:
            shares = network.weigh(weights, Paths.of(chances[:, part]))
            mass[part].index_add_(1, members, shares)
            votes[part].index_add_(
                1, members, shares * network.votes(weights, nodes[part], references, members)
            )
    counts = targets.bincount()
    for part in parts:
        scores[part] += network.class_term(weights, votes[part], mass[part], counts)
