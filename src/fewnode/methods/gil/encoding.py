"""All that GIL knows of a graph before it sees a label."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core.limits import require_memory
from fewnode.features.reduce import ROWS_AT_ONCE, Reducer
from fewnode.methods.contract import Inputs, State, prefixed, section
from fewnode.methods.gil.field import COLUMNS_AT_ONCE, Operators
from fewnode.methods.gil.references import Walks
from fewnode.methods.gil.settings import Settings
from fewnode.nn.inputs import unit_rows
from fewnode.ops.linalg import principal_components
from fewnode.ops.propagate import propagate
from fewnode.ops.reachability import mean_path_length
from fewnode.ops.sparse import SparseMatrix, gcn_operator, normalize_rows
from fewnode.tables.graph import Graph

RESTART = 0.2
# Each principal direction of the features is stretched by its variance to this power.
EMPHASIS = 0.3
# With fewer columns than this, the length of a row is too much of what it says to be scaled away.
NARROW = 16


@dataclass(frozen=True, eq=False)
class Encoding:
    """`state` holds what was estimated from the graph, and is kept when the graph grows."""

    operators: Operators
    walks: Walks
    state: State

    @classmethod
    def of(cls, inputs: Inputs, settings: Settings, seed: int, saved: State | None = None) -> "Encoding":
        graph, state = inputs.graph, dict(saved or {})
        if "path_steps" not in state:
            state["path_steps"] = torch.tensor(_path_steps(inputs, settings, seed))
        transition = SparseMatrix.from_scipy(normalize_rows(graph.links), inputs.device)
        walks = Walks(transition, int(state["path_steps"]), settings.symmetric)
        walks.check_fits(graph.n_nodes, COLUMNS_AT_ONCE)
        if settings.rank or not inputs.features.blocks:
            dense = _reduced(inputs, settings, seed, state)
            if settings.representation and settings.diffusion:
                dense = _with_context(dense, graph, settings.diffusion)
            features: Tensor | sp.csr_array = _emphasised(dense, seed, state)
        else:
            features = _as_given(inputs, settings.row_length)
        return cls(Operators.of(graph, features, settings, inputs.device), walks, state)


def _path_steps(inputs: Inputs, settings: Settings, seed: int) -> int:
    if not (settings.relation and settings.reachability):
        return 0
    steps = max(round(mean_path_length(inputs.graph.adjacency, inputs.graph.ids.keys, seed)), 1)
    return min(steps, settings.max_path_steps or steps)


def _as_given(inputs: Inputs, row_length: float) -> Tensor | sp.csr_array:
    matrix = inputs.features.matrix
    if matrix.shape[1] >= NARROW:
        matrix = unit_rows(matrix) * np.float32(row_length)
    return torch.tensor(matrix, device=inputs.device) if isinstance(matrix, np.ndarray) else matrix


def _reduced(inputs: Inputs, settings: Settings, seed: int, state: State) -> Tensor:
    """The reducer is fitted, and put in `state`, unless it is there."""
    graph, device, rank = inputs.graph, inputs.device, settings.rank or Reducer.rank
    width = sum(min(block.matrix.shape[1], rank) for block in inputs.features.blocks) or rank
    needed = 4 * graph.n_nodes * width * (settings.depth[1] + 1)
    require_memory(needed, f"GIL on {graph.n_nodes:,} nodes", "Lower its setting rank, or use auto")
    learned = section(state, "reducer")
    if not learned:
        learned = Reducer.fit(graph, inputs.features, rank=rank, seed=seed, device=device).state
        state |= prefixed("reducer", learned)
    return Reducer(learned, rank, seed).transform(graph, inputs.features, device)


def _with_context(features: Tensor, graph: Graph, steps: int) -> Tensor:
    """In place: add the diffused features, at the same length as the node's own.

    An average over many neighbours is short, and left so it would drown in the node's own noise.
    """
    operator, context = gcn_operator(graph.undirected, features.device), torch.empty_like(features)
    for source, target in zip(
        *(each.split(COLUMNS_AT_ONCE, dim=1) for each in (features, context)), strict=True
    ):
        target.copy_(propagate(operator, operator @ source, restart=RESTART, steps=steps))
    return _unit_if_wide(features).add_(_unit_if_wide(context))


def _unit_if_wide(features: Tensor) -> Tensor:
    return normalize(features, out=features) if features.shape[1] >= NARROW else features


def _emphasised(features: Tensor, seed: int, state: State) -> Tensor:
    """In place: centre, and stretch the main directions, which are all that a few labels can resolve."""
    features, device = _unit_if_wide(features), features.device
    if "centre" not in state:
        centre, variances, axes = (part.cpu() for part in principal_components(features, features.shape[1]))
        state |= {"centre": centre, "stretch": _stretch(variances, axes, seed)}
    for block in features.split(ROWS_AT_ONCE):
        block.copy_((block - state["centre"].to(device)) @ state["stretch"].to(device))
    return _unit_if_wide(features)


def _stretch(variances: Tensor, axes: Tensor, seed: int) -> Tensor:
    """A (d, d) map after which rows have a mean square length of 1."""
    gains = variances**EMPHASIS
    gains /= (gains**2 @ variances).sqrt()
    # Adam steps alike in every coordinate, so on principal axes it would undo the emphasis.
    noise = torch.randn(len(axes), len(axes), generator=torch.Generator().manual_seed(seed))
    return (axes * gains) @ axes.T @ torch.linalg.qr(noise).Q
