"""One computation on several shards, each of which holds a stretch of the graph's rows.

Every shard runs the same code. An array with a row a node holds only the shard's own rows, and a sparse
matrix over nodes has all the columns. Everything small, such as samples and fitted maps, is the same on all.
Row numbers in an array are the whole graph's, and a slice means the shard's own rows.

Most functions here wait for the other shards, so all must call them in the same order. Outside `as_shard`
there is one shard, and they cost nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

# A NumPy or Arrow array, a CSR matrix or a tensor.
Array = TypeVar("Array")
# A large array is sent in turns, so that little of it is ever on its way.
BYTES_A_TURN = 2**24


class Link(Protocol):
    """How the shard numbered `rank`, of `size`, reaches the others. What it receives may be read-only."""

    rank: int
    size: int

    def share(self, value: Any) -> list[Any]:
        """Every shard's value, in order."""

    def swap(self, values: Sequence[Any]) -> list[Any]:
        """Send each shard its one of `values`, and return what each has sent here."""


@dataclass(frozen=True, eq=False)
class Shard:
    """Shard k holds the rows from `bounds[k]` up to `bounds[k + 1]`, at least one."""

    link: Link
    bounds: np.ndarray


_current: ContextVar[Shard | None] = ContextVar("shard", default=None)


@contextmanager
def as_shard(shard: Shard | None) -> Iterator[None]:
    """With None, what a shard holds counts as a whole graph."""
    token = _current.set(shard if shard and shard.link.size > 1 else None)
    try:
        yield
    finally:
        _current.reset(token)


def is_whole() -> bool:
    return _current.get() is None


def first_row() -> int:
    shard = _current.get()
    return 0 if shard is None else int(shard.bounds[shard.link.rank])


def node_count(own: int) -> int:
    """The nodes of the whole graph, of which this shard holds `own`."""
    shard = _current.get()
    return own if shard is None else int(shard.bounds[-1])


def holds(rows: Any, own: int) -> Any:
    """Whether each of `rows` is among this shard's `own` many."""
    return (rows >= first_row()) & (rows < first_row() + own)


def each(value: Any) -> list[Any]:
    """Every shard's value."""
    shard = _current.get()
    return [value] if shard is None else shard.link.share(value)


def before(count: int) -> int:
    """The sum of the earlier shards' counts."""
    shard = _current.get()
    return 0 if shard is None else sum(shard.link.share(count)[: shard.link.rank])


def total(value: Any) -> Any:
    """The sum over the shards of a number, an array or a tensor."""
    if is_whole():
        return value
    first, *others = each(_to_send(value))
    return _like(value, sum(others, first))


def mean(values: Any) -> Any:
    """The mean of all shards' rows. Summed in float64, it hardly depends on how they are divided."""
    wide = values[:0].double().dtype if _is_tensor(values) else np.float64
    return total(values.sum(0, dtype=wide)) / max(total(len(values)), 1)


def joined(values: Array) -> Array:
    """All shards' rows, one after another. With a row a node, that is affordable only for a few columns."""
    if is_whole():
        return values
    own = _to_send(values)
    return _like(values, _joined_in_turns(own) if isinstance(own, np.ndarray) else stacked(each(own)))


def gather(values: Any, rows: Any) -> Any:
    """`values[rows]`, for the same flat `rows` of the whole graph on every shard.

    In place of an array with a row a node, `values` may be a function of the shard's own rows.
    """
    read: Callable[[Any], Any] = values if callable(values) else lambda at: _take(values, at)
    shard = _current.get()
    if shard is None or isinstance(rows, slice):
        return read(rows)
    wanted = np.asarray(_to_send(rows))
    owners = np.searchsorted(shard.bounds, wanted, side="right") - 1
    own = read(_like(rows, wanted[owners == shard.link.rank] - first_row()))
    return _take(joined(own), _like(rows, np.argsort(np.argsort(owners, kind="stable"))))


def transposed(matrix: sp.csr_array) -> sp.csr_array:
    """The shard's rows of the transpose of a matrix over nodes."""
    flipped, shard = sp.csr_array(matrix.T), _current.get()
    if shard is None:
        return flipped
    return sp.hstack(shard.link.swap([flipped[a:b] for a, b in pairwise(shard.bounds)]), format="csr")


def stacked(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], pa.Array):
        return pa.concat_arrays(parts)
    if isinstance(parts[0], pa.Table):
        return pa.concat_tables(parts)
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def _joined_in_turns(own: np.ndarray) -> np.ndarray:
    step = max(BYTES_A_TURN // max(own.itemsize * prod(own.shape[1:]), 1), 1)
    counts, parts = zip(*each((len(own), own[:step])), strict=True)
    whole = np.empty((sum(counts), *own.shape[1:]), own.dtype)
    places = np.split(whole, np.cumsum(counts[:-1]))
    for start in range(0, max(counts), step):
        parts = tuple(each(own[start : start + step])) if start else parts
        for place, part in zip(places, parts, strict=True):
            place[start : start + step] = part
    return whole


def _take(values: Any, rows: Any) -> Any:
    if _is_tensor(values) and _is_tensor(rows):
        # Unlike indexing, this copies whole rows.
        return values.index_select(0, rows)
    return values.take(rows) if isinstance(values, pa.Array | pa.Table) else values[rows]


def _is_tensor(value: Any) -> bool:
    # Reading and writing tables must not have to import PyTorch.
    return hasattr(value, "new_tensor")


def _to_send(value: Any) -> Any:
    """NumPy arrays travel without being pickled, and a view does not take its whole storage along."""
    return value.contiguous().cpu().numpy() if _is_tensor(value) else value


def _like(model: Any, value: Any) -> Any:
    if not _is_tensor(model):
        return value
    import torch

    return torch.as_tensor(value, device=model.device)
