"""A pretrained encoder together with the nodes that it reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core.errors import InputError
from fewnode.methods.contract import Inputs, State, prefixed, section
from fewnode.methods.vnt.gcn import GCNEncoder
from fewnode.methods.vnt.nodes import Nodes, describe_nodes
from fewnode.methods.vnt.pretraining import Encoder, pretrain, pretrain_on_labels
from fewnode.methods.vnt.settings import Settings
from fewnode.methods.vnt.transformer import GraphTransformer, Reader
from fewnode.tables.graph import Graph

# Bounds an encoder's `footprint` in one step. A step needs some tens of times as many bytes.
NUMBERS_AT_ONCE = 4_000_000
LARGEST_WHOLE_GRAPH = 5_000

_sharing = ContextVar("sharing", default=False)
_shared: "WeakKeyDictionary[Graph, dict[tuple, Backbone]]" = WeakKeyDictionary()


@contextmanager
def shared_pretraining() -> Iterator[None]:
    """Inside, variants that would pretrain alike on one `Graph` object do so once, while the graph lives.

    For comparisons of many variants: no result changes, but the time to prepare no longer means anything.
    """
    token = _sharing.set(True)
    try:
        yield
    finally:
        _sharing.reset(token)


@dataclass(frozen=True, eq=False)
class Backbone:
    nodes: Nodes
    maps: State
    encoder: Encoder

    @classmethod
    def pretrained(cls, settings: Settings, inputs: Inputs, seed: int) -> "Backbone":
        labels = inputs.base_labels if settings.encoder == "gcn" else None
        known = _shared.setdefault(inputs.graph, {}) if _sharing.get() and labels is None else {}
        key = (seed, inputs.device, settings.pretraining)
        if key not in known:
            backbone = cls._untrained(settings, inputs, seed, None)
            if labels is None:
                pretrain(backbone.encoder, backbone.nodes, settings)
            else:
                pretrain_on_labels(backbone.encoder, backbone.nodes, labels, settings)
            backbone.encoder.requires_grad_(False).zero_grad()
            known[key] = backbone
        return known[key]

    @classmethod
    def restored(cls, settings: Settings, inputs: Inputs, seed: int, state: State) -> "Backbone":
        maps = {key: value.to(inputs.device) for key, value in section(state, "maps").items()}
        backbone = cls._untrained(settings, inputs, seed, maps)
        backbone.encoder.requires_grad_(False).load_state_dict(section(state, "encoder"))
        return backbone

    @classmethod
    def _untrained(cls, settings: Settings, inputs: Inputs, seed: int, saved: State | None) -> "Backbone":
        if settings.attention == "graph" and inputs.graph.n_nodes > LARGEST_WHOLE_GRAPH:
            raise InputError(
                f"Attention over the whole graph takes at most {LARGEST_WHOLE_GRAPH:,} nodes, and this "
                f"graph has {inputs.graph.n_nodes:,}. Set attention=subgraph."
            )
        nodes, maps = describe_nodes(inputs, settings, seed, saved)
        encoder = (GCNEncoder if settings.encoder == "gcn" else GraphTransformer)(settings, nodes)
        return cls(nodes, maps, encoder.to(inputs.device))

    @property
    def device(self) -> torch.device:
        return self.nodes.inputs.device

    def copy(self) -> "Backbone":
        """With an encoder of its own, to fine-tune."""
        return replace(self, encoder=deepcopy(self.encoder))

    def state(self) -> State:
        return prefixed("maps", self.maps) | prefixed("encoder", self.encoder.state_dict())

    def reader(self, rows: Tensor) -> Reader:
        """As the encoder's, with embeddings of unit length."""
        read = self.encoder.reader(self.nodes, rows)
        return lambda prompts: normalize(read(prompts), dim=-1)

    def tasks_at_once(self, n_rows: int, members: int, n_virtual: int) -> int:
        return NUMBERS_AT_ONCE // (members * self.encoder.footprint(self.nodes, n_rows, n_virtual))

    @torch.no_grad()
    def embed(self, rows: Tensor, prompts: Tensor) -> Tensor:
        """(b, m, n, F) for `rows` (b, n) under `prompts` (b, m, p, F), a block of rows at a time."""
        tasks, members, count, _ = prompts.shape
        fixed, one = (self.encoder.footprint(self.nodes, n_rows, count) for n_rows in (0, 1))
        size = max(NUMBERS_AT_ONCE // max(tasks * members * (one - fixed), 1), 1)
        return torch.cat([self.reader(block)(prompts) for block in rows.split(size, dim=1)], dim=2)
