"""The one rule for edges, whatever they were read from.

A pair counts once, with its largest weight. Self-loops and edges of weight 0 are dropped.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fewnode.core.errors import InputError

# Beyond this, sums and products of weights would leave the range of float32.
_WEIGHT_RANGE = 1e12
_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Edges:
    """Edge records between row numbers. `two_way` marks undirected records among directed ones."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    two_way: np.ndarray | None = None


def check_weights(weights: np.ndarray, where: Callable[[int], str], remedy: str = "Correct it") -> None:
    if len(weights) and not (weights.min() >= 0 and weights.max() < np.inf):
        first = int(np.argmin(np.isfinite(weights) & (weights >= 0)))
        raise InputError(
            f"{where(first)}: the weight is {weights[first]:g}, but weights must be finite and not negative. "
            f"{remedy}."
        )


def build_adjacency(edges: Edges, n_nodes: int, directed: bool) -> tuple[sp.csr_array, str]:
    """The matrix that `Graph` describes, and a sentence on what became of the records.

    An edge's row and column are packed into one key, since NumPy sorts integers far faster than SciPy
    sorts a matrix. The keys are worked on in place, as fresh memory is half the cost on a large graph.
    """
    sources, targets, weights = edges.sources, edges.targets, edges.weights
    if directed and edges.two_way is not None:
        back = edges.two_way & (sources != targets)
        sources, targets = np.append(sources, targets[back]), np.append(targets, sources[back])
        weights = None if weights is None else np.append(weights, weights[back])
    kept = sources != targets
    n_linking = np.count_nonzero(kept)
    if weights is not None:
        kept &= weights > 0
        weights = _in_range(weights[kept])
    room = np.empty(len(kept) * (1 if directed else 2), dtype=np.int64)
    keys = _fill(room, (_keys(sources[at], targets[at], directed)[kept[at]] for at in _blocks(len(kept))))
    if weights is None or not len(weights) or weights.min() == weights.max():
        weight = weights[0] if weights is not None and len(weights) else 1
        matrix = _with_equal_weights(room, len(keys), weight, n_nodes, directed)
    else:
        matrix = _with_largest_weights(keys, weights, n_nodes, directed)
    n_edges = matrix.nnz if directed else matrix.nnz // 2
    dropped = {
        "repeated": len(keys) - n_edges,
        "self-loops": len(kept) - n_linking,
        "of weight 0": n_linking - len(keys),
    }
    left_out = ", ".join(f"{count:,} {what}" for what, count in dropped.items() if count)
    note = f"{n_edges:,} {'directed' if directed else 'undirected'} edges"
    return matrix, f"{note} (left out: {left_out})" if left_out else note


def _in_range(weights: np.ndarray) -> np.ndarray:
    largest = float(weights.max(initial=0)) or 1.0
    if not 1 / _WEIGHT_RANGE < largest < _WEIGHT_RANGE:
        weights, largest = weights / largest, 1.0
    return np.maximum(weights.astype(np.float32, copy=False), np.float32(largest / _WEIGHT_RANGE))


def _keys(sources: np.ndarray, targets: np.ndarray, directed: bool) -> np.ndarray:
    rows, columns = (
        (sources, targets) if directed else (np.minimum(sources, targets), np.maximum(sources, targets))
    )
    return rows.astype(np.int64) << 32 | columns


def _with_equal_weights(
    room: np.ndarray, n_keys: int, weight: float, n_nodes: int, directed: bool
) -> sp.csr_array:
    """`room` begins with the keys, and has space for their mirror images."""
    keys = room[:n_keys]
    keys.sort()
    first = _firsts(keys)
    keys = _fill(room, (keys[at][first[at]] for at in _blocks(n_keys)))
    if not directed:
        half = keys
        _fill(room[len(half) :], (half[at] << 32 | half[at] >> 32 for at in _blocks(len(half))))
        keys = room[: 2 * len(half)]
        keys.sort()
    return _to_csr(keys, np.full(len(keys), weight, dtype=np.float32), n_nodes)


def _with_largest_weights(
    keys: np.ndarray, weights: np.ndarray, n_nodes: int, directed: bool
) -> sp.csr_array:
    weights = weights[np.argsort(keys)]
    keys.sort()
    first = _firsts(keys)
    matrix = _to_csr(keys[first], np.maximum.reduceat(weights, np.flatnonzero(first)), n_nodes)
    return matrix if directed else sp.csr_array(matrix + matrix.T)


def _firsts(keys: np.ndarray) -> np.ndarray:
    first = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first


def _to_csr(keys: np.ndarray, values: np.ndarray, n_nodes: int) -> sp.csr_array:
    index = np.int32 if len(keys) < 2**31 else np.int64
    indptr = np.searchsorted(keys, np.arange(n_nodes + 1, dtype=np.int64) << 32).astype(index)
    columns = keys.astype(np.int32).astype(index, copy=False)
    return sp.csr_array((values, columns, indptr), shape=(n_nodes, n_nodes))


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + _AT_ONCE) for start in range(0, count, _AT_ONCE))


def _fill(room: np.ndarray, parts: Iterator[np.ndarray]) -> np.ndarray:
    """Write `parts` one after another from the start of `room`, and give what they cover."""
    end = 0
    for part in parts:
        room[end : end + len(part)] = part
        end += len(part)
    return room[:end]
