"""f_e, φ_w and φ_r as functions of a dictionary of weights Θ, which makes Θ' an ordinary value."""

from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, linear, softplus

from fewnode.methods.gil.field import Field, chebyshev_terms
from fewnode.methods.gil.references import Paths
from fewnode.methods.gil.settings import Settings
from fewnode.nn.dropout import dropout
from fewnode.nn.inputs import glorot
from fewnode.nn.precision import mixed_precision
from fewnode.ops.sparse import SparseMatrix

Weights = dict[str, Tensor]

WEIGHT_NETWORK_WIDTH = 16
# With `compare`, a reference that walks reach with this chance weighs twice one that they miss.
FAINT = 1e-4
# Dropout and weight decay hold back the other terms. Unchecked, this one grows too loud beside them.
EVIDENCE_SCALE = 0.1
# For each unit of trust, the weight of the features' cosine: three times that of the walks' evidence.
LIKENESS = 0.15


@dataclass(frozen=True)
class Network:
    settings: Settings

    def initial_weights(
        self, n_features: int, n_classes: int, path_steps: int, trust: float = 1.0
    ) -> Weights:
        """Only those that the settings use. They are drawn on the CPU, so that devices start alike.

        `trust` scales the first weight of the walks' evidence. Above 1, the features are compared too.
        """
        settings, (layers, order) = self.settings, self.settings.depth
        muted = 0 if settings.quiet_start else 1
        weights, width = Weights(), n_features
        for number in range(max(layers, 1)):
            channels = settings.width * 2**number
            weights |= {
                f"conv{number}.{k}": glorot(width, channels) * (muted if k else 1) for k in range(order)
            }
            weights[f"conv{number}.bias"], width = torch.zeros(channels), channels
        weights |= {"query": glorot(n_classes, width) * muted, "query.bias": torch.zeros(n_classes)}
        if settings.relation and settings.compare:
            weights |= {"similarity": torch.tensor(1.0), "evidence": torch.tensor(0.5 * trust)}
            if trust > 1 and settings.rank:
                weights["likeness"] = torch.tensor(LIKENESS * (trust - 1))
        elif settings.relation:
            weights["reference"] = glorot(n_classes, width) * muted
        if path_steps:
            hidden = WEIGHT_NETWORK_WIDTH
            for number, shape in enumerate([(hidden, path_steps), (hidden, hidden), (1, hidden)]):
                weights |= {f"path{number}": glorot(*shape), f"path{number}.bias": torch.zeros(shape[0], 1)}
        return {name: value.detach() for name, value in weights.items()}

    def represent(self, weights: Weights, field: Field, training: bool = False) -> Tensor:
        """f_e: each layer is pool(ReLU(Σ_k T_k(L) x W_k + b)). With no layers, a linear map of X."""
        rate, features = self.settings.dropout, field.signal
        if training and self.settings.input_dropout:
            features = (
                dropout(features, rate)
                if isinstance(features, Tensor)
                else [dropout(part, rate) for part in features]
            )
        if not field.layers:
            return dropout(self._convolve(weights, 0, features, []), rate, training)
        first, *later = field.layers
        hidden = self._convolve(weights, 0, features, first.laplacians).relu_()
        signal = dropout(self._pool(hidden, first.pool), rate, training)
        for number, layer in enumerate(later, start=1):
            terms = torch.cat(chebyshev_terms(signal, layer.laplacians), dim=1)
            with mixed_precision(terms.device) if training else nullcontext():
                hidden = self._convolve(weights, number, terms, []).relu_()
            signal = dropout(self._pool(hidden.to(terms.dtype), layer.pool), rate, training)
        return signal

    def weigh(self, weights: Weights, paths: Paths) -> Tensor:
        """Equation 3: a positive weight for each of the (queries, references) pairs."""
        chances = paths.chances
        if not len(chances):
            return chances.new_ones(paths.shape)
        # Chances span many orders of magnitude, and as they are look like zero to a network.
        hidden = chances.div(FAINT).log1p_().div_(4) if self.settings.compare else chances
        for name in ("path0", "path1"):
            hidden = torch.addmm(weights[f"{name}.bias"], weights[name], hidden).relu_()
        found = softplus(weights["path2"][0] @ hidden + weights["path2.bias"][0]) + 1e-6
        if self.settings.compare:
            found = found * (1 + chances.sum(dim=0) / FAINT)
        return found[-1].expand(paths.shape.numel()).scatter(0, paths.reached, found[:-1]).view(paths.shape)

    def compared(self, weights: Weights, field: Field, nodes: Tensor) -> Tensor:
        """What the relation sees of `nodes`: f_e, and beside it the features if it has a weight for them."""
        if "likeness" not in weights or not isinstance(field.signal, Tensor):
            return nodes
        return torch.cat([nodes, field.signal[: len(nodes), : len(weights["conv0.0"])]], dim=1)

    def votes(self, weights: Weights, queries: Tensor, references: Tensor, targets: Tensor) -> Tensor:
        """What each reference offers its class's score, broadcastable to (queries, references).

        The paper's φ_r is linear in a class's weighted reference, so it can be applied before the
        weighting, and no (queries, classes, width) tensor is needed.
        """
        if not self.settings.compare:
            return (references * weights["reference"][targets]).sum(dim=1)
        width = weights["query"].shape[1]
        votes = unit(queries[:, :width]) @ (weights["similarity"] * unit(references[:, :width])).T
        if "likeness" in weights:
            votes = votes + unit(queries[:, width:]) @ (weights["likeness"] * unit(references[:, width:])).T
        return votes

    def class_term(self, weights: Weights, votes: Tensor, mass: Tensor, counts: Tensor) -> Tensor:
        """The references' part of equation 2, from each class's Σ w·vote, Σ w and number of references."""
        mass = mass.clamp(min=1e-12)
        if not self.settings.compare:
            return votes / mass
        return votes / mass + EVIDENCE_SCALE * weights["evidence"] * (mass / counts.clamp(min=1)).log()

    def query_term(self, weights: Weights, queries: Tensor) -> Tensor:
        return linear(queries, weights["query"], weights["query.bias"])

    def _convolve(
        self,
        weights: Weights,
        number: int,
        signal: Tensor | list[SparseMatrix],
        laplacians: list[SparseMatrix],
    ) -> Tensor:
        kernels = [weights[f"conv{number}.{k}"] for k in range(self.settings.depth[1])]
        bias = weights[f"conv{number}.bias"]
        if isinstance(signal, Tensor):
            return torch.addmm(bias, signal, torch.cat(kernels))
        # Multiplying before propagating keeps wide features sparse.
        total = (signal[0] @ kernels[0]).add_(bias)
        for k in range(1, len(kernels)):
            total += chebyshev_terms(signal[k] @ kernels[k], laplacians[-k:])[-1]
        return total

    def _pool(self, signal: Tensor, pool: SparseMatrix) -> Tensor:
        if self.settings.pooling == "mean":
            return pool @ signal
        if not signal.requires_grad:
            return embedding_bag(pool.indices, signal, pool.indptr, mode="max", include_last_offset=True)
        # This holds a row for each edge, but unlike embedding_bag's maximum it has a second derivative.
        owners = torch.repeat_interleave(pool.indptr.diff().long())[:, None].expand(-1, signal.shape[1])
        floor = signal.new_zeros(pool.shape[0], signal.shape[1])
        return floor.scatter_reduce(0, owners, signal[pool.indices], "amax")


def unit(rows: Tensor) -> Tensor:
    # Unlike a division by the norm, this has a second derivative at a row of zeros.
    return rows * (rows.square().sum(dim=1, keepdim=True) + 1e-8).rsqrt()
