"""The graph transformer, equations 2 to 4.

Axes: b tasks, m prompts of one task, s sequences, t tokens, p virtual nodes, n nodes asked for, F width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, scaled_dot_product_attention

from fewnode.methods.vnt.embedding import Embedding
from fewnode.methods.vnt.nodes import SHARES, Nodes
from fewnode.methods.vnt.settings import Settings

# From prompts (b, m, p, F), where p may be 0, to embeddings (b, m, n, F).
Reader = Callable[[Tensor], Tensor]
Layer = nn.TransformerEncoderLayer

QUERIES_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Sequences:
    """Embedded real nodes (b, s, t, F). Those asked for are at `places` (b, n), or else first in each."""

    tokens: Tensor
    places: Tensor | None = None

    def pick(self, states: Tensor) -> Tensor:
        """(b, m, s, t, F) to (b, m, s, n / s, F)."""
        if self.places is None:
            return states[..., :1, :]
        return states.take_along_dim(self.places[:, None, None, :, None], dim=3)


class GraphTransformer(Embedding):
    """BERT's layers over a node, its PageRank neighbours and a prompt, or over a whole graph and a prompt.

    An encoder that is pretrained with prompts learns `steering`: for each view, the direction in which to
    move the virtual nodes so that the embeddings follow that view. It also takes log p off each virtual
    node's attention logit, so that a prompt draws as much attention whatever its length.
    """

    def __init__(self, settings: Settings, nodes: Nodes):
        super().__init__(settings, nodes)
        width, self.heads = settings.width, settings.heads
        self.whole, self.pooled = settings.attention == "graph", settings.pretext == "prompted"
        # A ModuleList, which forgets the type of its members.
        self.layers: Any = nn.ModuleList(_identity_layer(width, self.heads) for _ in range(settings.depth))
        self.steering = nn.Parameter(2 * torch.randn(len(SHARES), width) * self.pooled)

    def steer(self, shares: Tensor) -> Tensor:
        """The move (..., 1, F) of a prompt that asks for the views in these `shares` (..., views)."""
        return ((shares - shares.new_tensor(SHARES)) @ self.steering).unsqueeze(-2)

    def sequences(self, nodes: Nodes, rows: Tensor) -> Sequences:
        if self.whole:
            everyone = torch.arange(len(nodes.order), device=rows.device)
            return Sequences(self.embed(nodes, everyone).expand(len(rows), 1, -1, -1), rows)
        return Sequences(self.embed_subgraphs(nodes, rows))

    def footprint(self, nodes: Nodes, n_rows: int, n_virtual: int) -> int:
        """About how many numbers one step holds, to read `n_rows` nodes with one prompt."""
        width, deep = self.width, len(self.layers) > 1
        sequences, real = (1, len(nodes.inputs)) if self.whole else (n_rows, nodes.subgraphs.shape[1])
        asking = sequences * (real + n_virtual) if deep else n_rows
        return sequences * real * width + asking * (len(self.layers) * width + self.heads * n_virtual)

    def reader(self, nodes: Nodes, rows: Tensor) -> Reader:
        """Do, for `rows` (b, n), all the work that no prompt can change, and return the rest."""
        sequences = self.sequences(nodes, rows)
        first, *later = self.layers
        real = sequences.tokens.unsqueeze(1)
        # The last layer runs only for the nodes asked for.
        asking = real if later else sequences.pick(real)
        queries = self._queries(first, asking)
        attended, log_mass = _attend(first, queries, real)
        kept = self._keys_values(first, real) if later else ()

        def read(prompts: Tensor) -> Tensor:
            count = prompts.shape[2]
            shift = -log(count) if self.pooled and count else 0.0
            keys, values = self._keys_values(first, prompts)
            states = _finish(first, asking, _add_keys(queries, attended, log_mass, keys, values, shift))
            if later:
                mask = real.new_zeros(1, real.shape[3] + count)
                mask[:, real.shape[3] :] = shift
                virtual = prompts.unsqueeze(2)
                joined = (_join(old, new.unsqueeze(2)) for old, new in zip(kept, (keys, values), strict=True))
                seen = _fused_attention(self._queries(first, virtual), *joined, mask=mask)
                states = self._later_layers(_join(states, _finish(first, virtual, seen)), sequences, mask)
            return states.flatten(2, 3)

        return read

    def _later_layers(self, states: Tensor, sequences: Sequences, mask: Tensor) -> Tensor:
        """Equation 4."""
        _, *later = self.layers
        for layer in later:
            asking = sequences.pick(states) if layer is later[-1] else states
            seen = _fused_attention(
                self._queries(layer, asking), *self._keys_values(layer, states), mask=mask
            )
            states = _finish(layer, asking, seen)
        return states

    def _queries(self, layer: Layer, states: Tensor) -> Tensor:
        attention, width = layer.self_attn, states.shape[-1]
        return self._split(linear(states, attention.in_proj_weight[:width], attention.in_proj_bias[:width]))

    def _keys_values(self, layer: Layer, states: Tensor) -> tuple[Tensor, Tensor]:
        attention, width = layer.self_attn, states.shape[-1]
        both = linear(states, attention.in_proj_weight[width:], attention.in_proj_bias[width:])
        keys, values = both.chunk(2, dim=-1)
        return self._split(keys), self._split(values)

    def _split(self, states: Tensor) -> Tensor:
        """(..., t, F) to (..., heads, t, F / heads)."""
        return states.unflatten(-1, (self.heads, -1)).transpose(-2, -3)


def _identity_layer(width: int, heads: int) -> Layer:
    """A layer that starts as the identity, so that a short pretraining is not spent undoing noise."""
    layer = Layer(width, heads, 2 * width, dropout=0.0, activation="gelu", batch_first=True)
    for weight in (*layer.self_attn.out_proj.parameters(), *layer.linear2.parameters()):
        nn.init.zeros_(weight)
    return layer


def _attend(layer: Layer, queries: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
    """Attention over `states`, and the log of its softmax's denominator, which lets `_add_keys` extend it.

    The key map is folded into the queries and the value map is applied after the sum, so that neither
    is applied to each neighbour.
    """
    heads, _, size = queries.shape[-3:]
    _, key_map, value_map = layer.self_attn.in_proj_weight.view(3, heads, size, -1)
    _, key_bias, value_bias = layer.self_attn.in_proj_bias.view(3, heads, 1, size)
    attended, log_mass = [], []
    for block in (queries * size**-0.5).split(QUERIES_AT_ONCE, dim=-2):
        logits = torch.einsum("...htd,hdf->...htf", block, key_map).flatten(-3, -2) @ states.mT
        mixed = (logits.softmax(-1) @ states).unflatten(-2, (heads, -1))
        attended.append(torch.einsum("...htf,hdf->...htd", mixed, value_map) + value_bias)
        mass = logits.logsumexp(-1, keepdim=True).unflatten(-2, (heads, -1))
        log_mass.append(mass + (block * key_bias).sum(-1, keepdim=True))
    return torch.cat(attended, dim=-2), torch.cat(log_mass, dim=-2)


def _add_keys(
    queries: Tensor, attended: Tensor, log_mass: Tensor, keys: Tensor, values: Tensor, shift: float
) -> Tensor:
    """Attention over the real nodes and a prompt, whose keys (b, m, heads, p, d) all sequences share."""
    logits = torch.einsum("bshtd,bmhpd->bmshtp", queries[:, 0], keys * keys.shape[-1] ** -0.5) + shift
    weights = torch.cat([log_mass.expand(*logits.shape[:-1], 1), logits], dim=-1).softmax(-1)
    return torch.einsum("bmshtp,bmhpd->bmshtd", weights[..., 1:], values).addcmul(weights[..., :1], attended)


def _join(real: Tensor, virtual: Tensor) -> Tensor:
    """The || of equation 3, along the tokens."""
    shape = torch.broadcast_shapes(real.shape[:-2], virtual.shape[:-2])
    return torch.cat([real.expand(*shape, -1, -1), virtual.expand(*shape, -1, -1)], dim=-2)


def _fused_attention(queries: Tensor, keys: Tensor, values: Tensor, *, mask: Tensor) -> Tensor:
    # The fused kernels take exactly one batch axis.
    batch = keys.shape[:3]
    queries, keys, values = (
        part.expand(*batch, -1, -1, -1).flatten(0, 2) for part in (queries, keys, values)
    )
    return scaled_dot_product_attention(queries, keys, values, mask).unflatten(0, batch)


def _finish(layer: Layer, states: Tensor, attended: Tensor) -> Tensor:
    """The rest of a layer, after its attention."""
    states = layer.norm1(states + layer.self_attn.out_proj(attended.transpose(-2, -3).flatten(-2)))
    return layer.norm2(states + layer.linear2(gelu(layer.linear1(states))))
