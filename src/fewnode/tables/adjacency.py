"""The one rule for edges, whatever they were read from.

Repeated records add up. Where direction is dropped, a pair has the larger of its two directions' totals,
so that an edge listed once each way counts once. Self-loops and edges of weight 0 are dropped.

An edge's two rows are packed into one key, since NumPy sorts integers far faster than SciPy sorts a matrix.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.kinds import Kinds, Relation

# Beyond this, sums and products of weights would leave the range of float32.
WEIGHT_RANGE = 1e12
_BITS = 31
_LOW = 2**_BITS - 1
# Up to this share of the edges, setting their weights one by one is faster than transposing the matrix.
_FEW = 0.05


@dataclass(frozen=True, eq=False)
class Edges:
    """Edge records between row numbers. Record i has the type `type_names[types[i]]`."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    types: np.ndarray | None = None
    type_names: tuple[str, ...] = ("",)

    @classmethod
    def joined(cls, parts: Sequence["Edges"]) -> "Edges":
        if len(parts) == 1:
            return parts[0]
        numbers = {
            name: i for i, name in enumerate(dict.fromkeys(n for part in parts for n in part.type_names))
        }
        empty: np.ndarray = np.zeros(0, dtype=np.int32)
        sources, targets, weights, types = [empty], [empty], [empty], [empty]
        weighted = any(part.weights is not None for part in parts)
        for part in parts:
            sources.append(part.sources)
            targets.append(part.targets)
            weights.append(np.ones(len(part) * weighted) if part.weights is None else part.weights)
            own = np.array([numbers[name] for name in part.type_names], dtype=np.int32)
            types.append(own.repeat(len(part)) if part.types is None else own[part.types])
        ends, names = (np.concatenate(sources), np.concatenate(targets)), tuple(numbers) or ("",)
        return cls(*ends, np.concatenate(weights) if weighted else None, np.concatenate(types), names)

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, at: np.ndarray) -> "Edges":
        weights, types = (None if each is None else each[at] for each in (self.weights, self.types))
        return Edges(self.sources[at], self.targets[at], weights, types, self.type_names)


def check_weights(weights: np.ndarray, where: Callable[[int], str], remedy: str = "Correct it") -> None:
    if len(weights) and not (weights.min() >= 0 and weights.max() < np.inf):
        first = int(np.argmin(np.isfinite(weights) & (weights >= 0)))
        raise InputError(
            f"{where(first)}: the weight is {weights[first]:g}, but weights must be finite and not negative. "
            f"{remedy}."
        )


def build_adjacency(
    edges: Edges, n_nodes: int, directed: bool, add_up: bool = True
) -> tuple[sp.csr_array, str]:
    """The matrix that `GraphData` describes, and a sentence on what became of the records.

    Without `add_up`, a pair has the weight of its heaviest record.
    """
    n_loops = np.count_nonzero(edges.sources == edges.targets)
    keys, weights, n_kept, n_repeats = _pairs(
        edges, None if directed else edges.sources > edges.targets, add_up
    )
    dropped = {
        "repeated": n_kept - len(keys) - n_repeats,
        "self-loops": n_loops,
        "of weight 0": len(edges) - n_loops - n_kept,
    }
    left_out = ", ".join(f"{count:,} {what}" for what, count in dropped.items() if count)
    remarks = [f"{n_repeats:,} repeats added up"] * bool(n_repeats) + [f"left out: {left_out}"] * bool(
        left_out
    )
    note = f"{len(keys):,} {'directed' if directed else 'undirected'} edges"
    matrix = _to_csr(keys, weights, n_nodes) if directed else _symmetric(keys, weights, n_nodes)
    return matrix, f"{note} ({'; '.join(remarks)})" if remarks else note


def build_relations(edges: Edges, kinds: Kinds | None, directed: bool) -> tuple[Relation, ...] | None:
    """One relation for each type of edge and pair of kinds, or None if there is one of each."""
    if kinds is None and len(edges.type_names) < 2:
        return None
    codes = np.zeros(0, dtype=np.int32) if kinds is None else kinds.codes
    groups = np.zeros(len(edges), dtype=np.int64) if edges.types is None else edges.types.astype(np.int64)
    if kinds is not None:
        ends = codes[edges.sources], codes[edges.targets]
        for end in ends if directed else (np.minimum(*ends), np.maximum(*ends)):
            groups *= len(kinds.names)
            groups += end
    relations = []
    for part in map(edges.take, grouped(groups)):
        starts, stops = (codes[end] if kinds else np.zeros(1, int) for end in (part.sources, part.targets))
        # An undirected relation runs the way that most of its records do.
        source_kind = int(np.bincount(starts).argmax())
        target_kind = int(starts[0] + stops[0]) - source_kind
        flipped = part.sources > part.targets if source_kind == target_kind else starts != source_kind
        keys, weights, *_ = _pairs(part, None if directed else flipped, add_up=True)
        name = edges.type_names[0 if part.types is None else part.types[0]]
        if len(keys):
            sources = (keys >> _BITS).astype(np.int32)
            relations.append(Relation(name, source_kind, target_kind, sources, _low(keys), weights))
    return tuple(sorted(relations, key=lambda each: (each.name, each.source_kind, each.target_kind)))


def grouped(values: np.ndarray) -> list[np.ndarray]:
    """The places of each distinct value."""
    coded = pa.array(values).dictionary_encode()
    # NumPy sorts 16-bit integers in linear time.
    codes = coded.indices.to_numpy().astype(np.uint16 if len(coded.dictionary) < 2**16 else np.int32)
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))[:-1]


def _pairs(edges: Edges, flipped: np.ndarray | None, add_up: bool) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Sorted distinct keys, their weights, the number of records that count, and of repeats among them.

    The `flipped` records are turned round. Until they are merged, the keys' last bit remembers that.
    """
    sources, targets, weights = edges.sources, edges.targets, edges.weights
    if flipped is not None:
        sources, targets = np.where(flipped, targets, sources), np.where(flipped, sources, targets)
    keys = sources.astype(np.int64)
    keys <<= _BITS
    keys |= targets
    keys <<= 1
    keys |= False if flipped is None else flipped
    kept = sources != targets if weights is None else (sources != targets) & (weights > 0)
    keys = keys if kept.all() else keys[kept]
    weights = np.ones(len(keys), dtype=np.float32) if weights is None else _in_range(weights[kept])
    if len(weights) and weights.min() < weights.max():
        weights = weights[np.argsort(keys)]
    keys.sort()
    n_kept = len(keys)
    if add_up:
        keys, weights = _merged(keys, weights, np.add)
    keys >>= 1
    return *_merged(keys, weights, np.maximum), n_kept, n_kept - len(keys)


def _merged(keys: np.ndarray, weights: np.ndarray, combine: np.ufunc) -> tuple[np.ndarray, np.ndarray]:
    first = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    if not len(again := np.flatnonzero(~first)):
        return keys, weights
    totals = weights[first]
    combine.at(totals, again - np.arange(1, len(again) + 1), weights[again])
    return keys[first], totals


def _in_range(weights: np.ndarray) -> np.ndarray:
    if len(weights) and not 1 / WEIGHT_RANGE < weights.min() <= weights.max() < WEIGHT_RANGE:
        usual = np.median(weights)
        unit = 1.0 if WEIGHT_RANGE**-0.5 < usual < WEIGHT_RANGE**0.5 else usual
        weights = weights.clip(unit / WEIGHT_RANGE, min(float(unit) * WEIGHT_RANGE, weights.max())) / unit
    return weights.astype(np.float32, copy=False)


def _symmetric(keys: np.ndarray, weights: np.ndarray, n_nodes: int) -> sp.csr_array:
    least = weights.min(initial=np.inf)
    if len(heavier := np.flatnonzero(weights > least)) > _FEW * len(keys):
        half = _to_csr(keys, weights, n_nodes)
        return sp.csr_array(half + half.T)
    both = _with_mirror_images(keys)
    both.sort()
    values = np.full(len(both), least, dtype=np.float32)
    values[np.searchsorted(both, _with_mirror_images(keys[heavier]))] = np.tile(weights[heavier], 2)
    return _to_csr(both, values, n_nodes)


def _with_mirror_images(keys: np.ndarray) -> np.ndarray:
    both = np.tile(keys, 2)
    images = both[len(keys) :]
    images &= _LOW
    images <<= _BITS
    images |= keys >> _BITS
    return both


def _low(keys: np.ndarray) -> np.ndarray:
    low = keys.astype(np.int32)
    low &= _LOW
    return low


def _to_csr(keys: np.ndarray, values: np.ndarray, n_nodes: int) -> sp.csr_array:
    index = np.int32 if len(keys) < 2**31 else np.int64
    indptr = np.searchsorted(keys, np.arange(n_nodes + 1, dtype=np.int64) << _BITS).astype(index)
    return sp.csr_array((values, _low(keys).astype(index, copy=False), indptr), shape=(n_nodes, n_nodes))
