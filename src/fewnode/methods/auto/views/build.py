"""All the views of one graph."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewnode.features.blocks import Features
from fewnode.methods.auto.views.catalogue import NAMES, VIEWS
from fewnode.methods.auto.views.signals import Signals
from fewnode.methods.auto.views.store import Slot, Store, view_layout
from fewnode.ops.sparse import SparseMatrix
from fewnode.tables.graph import Graph


@dataclass(frozen=True, eq=False)
class Views:
    """`values` is (n, views, width), each row of each view about unit length, or zero if it is unknown."""

    values: Tensor
    variance: Tensor
    walk: SparseMatrix
    degrees: Tensor
    keys: np.ndarray
    sample: np.ndarray
    has_features: bool

    def at(self, rows: Tensor) -> Tensor:
        """(*rows.shape, views, width) in float32. index_select copies whole rows, and indexing does not."""
        return self.values.index_select(0, rows.flatten()).unflatten(0, rows.shape).float()


def memory_needed(graph: Graph, features: Features) -> float:
    """Bytes: the views, the reduced features, a few columns on their way, and two operators."""
    width, dtype = view_layout(graph.n_nodes)
    reduced = sum(min(block.matrix.shape[1], 4 * width) for block in features.blocks)
    return graph.n_nodes * ((len(NAMES) + 3) * width + reduced) * dtype.itemsize + 12 * graph.undirected.nnz


def build_views(graph: Graph, features: Features, *, seed: int, device: torch.device) -> Views:
    # The signals are the hungriest step, so they come before the store takes up its memory.
    signals, store = Signals(graph, features, seed, device), Store(NAMES, graph.ids.keys, seed, device)
    for name, view in VIEWS.items():
        view.build(Slot(store, name), signals)
    variance = store.values[store.sample].float().square().mean(0)
    degrees = torch.as_tensor(np.diff(signals.walk.indptr), dtype=torch.float32, device=device)
    walk = SparseMatrix.from_scipy(signals.walk, device)
    return Views(store.values, variance, walk, degrees, graph.ids.keys, store.sample, bool(features.blocks))
