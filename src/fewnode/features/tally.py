"""The distinct values of columns, and the share of their cells that match a pattern."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from fewnode.tables.columns import TEXT, is_text, matches

# Compiling a pattern costs more than running it over a column of this many bytes, so such columns share one.
_POOLED_BYTES = 2**13
# Longer columns are counted one at a time, so that their distinct values are never all held.
_POOLED_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class _Pool:
    values: pa.Array
    found: dict[str, np.ndarray] = field(default_factory=dict)

    def matches(self, pattern: str) -> np.ndarray:
        if pattern not in self.found:
            self.found[pattern] = matches(self.values, pattern)
        return self.found[pattern]


@dataclass(frozen=True, eq=False)
class Tally:
    """How often each distinct value occurs. Values that are text stand at `places` of the `pool`."""

    counts: np.ndarray
    pool: _Pool
    places: np.ndarray

    def without(self, pattern: str) -> "Tally":
        kept = ~self.pool.matches(pattern)[self.places]
        return Tally(self.counts[kept], self.pool, self.places[kept])

    def share(self, pattern: str) -> float:
        return float(self.counts[self.pool.matches(pattern)[self.places]].sum() / max(self.counts.sum(), 1))

    @property
    def distinct(self) -> float:
        """The share of the cells that hold a new value."""
        return len(self.counts) / max(self.counts.sum(), 1)


def tallies(columns: Sequence[pa.Array]) -> Iterator[Tally]:
    """A column of lists or other nested values has an empty tally."""
    small = {number: _counted(cells) for number, cells in enumerate(columns) if len(cells) <= _POOLED_ROWS}
    pooled = {number: values for number, (values, _) in small.items() if values.nbytes <= _POOLED_BYTES}
    pool, start = _Pool(pa.concat_arrays([pa.array([], TEXT), *pooled.values()])), 0
    for number, cells in enumerate(columns):
        values, counts = small.pop(number) if number in small else _counted(cells)
        if number in pooled:
            yield Tally(counts, pool, np.arange(start, start + len(values)))
            start += len(values)
        else:
            yield Tally(counts, _Pool(values), np.arange(len(values)))


def _counted(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    try:
        values, counts = cells.drop_null().value_counts().flatten()
    except pa.ArrowNotImplementedError:
        return pa.array([], TEXT), np.empty(0, dtype=np.int64)
    return values if is_text(values) else pa.array([], TEXT), counts.to_numpy()
