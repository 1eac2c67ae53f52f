"""How workers on Ray exchange values: arrays through its object store, and references through a hub."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import pyarrow as pa
import ray

# Smaller arrays travel within a call, which is quicker than the object store.
STORED_BYTES = 2**16


class Hub:
    """Where the workers meet. Only references and small values pass through it."""

    def __init__(self, size: int) -> None:
        self.barrier = asyncio.Barrier(size)
        self.sent: dict[int, dict[int, Sequence[Any]]] = defaultdict(dict)

    async def swap(self, turn: int, rank: int, values: Sequence[Any]) -> list[Any]:
        sent = self.sent[turn]
        sent[rank] = values
        await self.barrier.wait()
        self.sent.pop(turn, None)
        return [sent[sender][rank] for sender in sorted(sent)]


class RayLink:
    def __init__(self, hub: Any, rank: int, size: int) -> None:
        self.hub, self.rank, self.size, self.turns = hub, rank, size, count()

    def share(self, value: Any) -> list[Any]:
        return self._exchange([_packed(value)] * self.size, value)

    def swap(self, values: Sequence[Any]) -> list[Any]:
        packed = [None if rank == self.rank else _packed(value) for rank, value in enumerate(values)]
        return self._exchange(packed, values[self.rank])

    def _exchange(self, packed: list[Any], own: Any) -> list[Any]:
        received = ray.get(self.hub.swap.remote(next(self.turns), self.rank, packed))
        received[self.rank] = own
        stored = [rank for rank, value in enumerate(received) if isinstance(value, ray.ObjectRef)]
        for rank, value in zip(stored, ray.get([received[rank] for rank in stored]), strict=True):
            received[rank] = value
        return received


def _packed(value: Any) -> Any:
    value = _compact(value)
    return value if _is_small(value) else ray.put(value)


def _compact(value: Any) -> Any:
    """A slice of an Arrow array would take the whole along."""
    if isinstance(value, tuple):
        return tuple(map(_compact, value))
    return pa.concat_arrays([value]) if isinstance(value, pa.Array) else value


def _is_small(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_small, value))
    return isinstance(value, int | float | None) or getattr(value, "nbytes", STORED_BYTES) < STORED_BYTES
