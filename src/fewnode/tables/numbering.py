"""From the ids at the ends of edges to row numbers: the step that decides how fast a large graph is read."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.tables.columns import TEXT, as_text, is_text, text_bytes

# Ends are hashed in groups of at least this many bytes, since each group hashes the known ids anew.
_GROUP_BYTES = 2**28


def number_ends(listed: pa.Array, parts: Iterable[pa.Array]) -> tuple[pa.Array, list[np.ndarray]]:
    """All ids as text, and the int32 rows of each part.

    The distinct ids of `listed` keep their order. Other ids follow, sorted, so that the order of the
    edges does not matter.
    """
    parts = iter(parts)
    known = whole_numbers(listed)
    if known is None:
        return _by_hashing(listed, parts)
    numbers: list[np.ndarray] = []
    for part in parts:
        if (values := whole_numbers(part)) is None:
            return _by_hashing(listed, chain(map(pa.array, numbers), [part], parts))
        numbers.append(values)
    highest = max(int(values.max(initial=0)) for values in (known, *numbers))
    if highest < 2**22 + 2 * (len(known) + sum(map(len, numbers))):
        ids, rows = _by_position(known, numbers, highest)
    else:
        ids, rows = _by_hashing(pa.array(known, pa.int64()), map(pa.array, numbers))
    return ids.cast(TEXT), rows


def whole_numbers(ids: pa.Array) -> np.ndarray | None:
    """The ids as integers, if each is one that prints as it was typed: `7` is, `007` and `+7` are not."""
    if not len(ids):
        return np.empty(0, dtype=np.int32)
    if ids.null_count or not (is_text(ids) or pa.types.is_integer(ids.type)):
        return None
    if is_text(ids):
        data, bounds = text_bytes(ids)
        lengths = np.diff(bounds)
        if lengths.min() < 1 or lengths.max() > 18 or data.min() < ord("0") or data.max() > ord("9"):
            return None
        if ((data[bounds[:-1]] == ord("0")) & (lengths > 1)).any():
            return None
        ids = ids.cast(pa.int32() if lengths.max() < 10 else pa.int64())
    values = ids.to_numpy()
    if values.min() < 0 or (highest := int(values.max())) >= 2**63:
        return None
    return values.astype(np.int32 if highest < 2**31 else np.int64)


def _by_position(
    known: np.ndarray, parts: list[np.ndarray], highest: int
) -> tuple[pa.Array, list[np.ndarray]]:
    used = np.zeros(highest + 1, dtype=bool)
    used[known] = True
    if not used.all():
        for part in parts:
            used[part] = True
    used[known] = False
    ids = np.concatenate([known, np.flatnonzero(used)])
    rows = np.arange(len(ids), dtype=np.int32)
    if not np.array_equal(ids, rows):
        row_of = np.empty(highest + 1, dtype=np.int32)
        row_of[ids] = rows
        _look_up(parts, row_of)
    return pa.array(ids), parts


def _by_hashing(listed: pa.Array, parts: Iterator[pa.Array]) -> tuple[pa.Array, list[np.ndarray]]:
    ids, rows = listed, []
    while group := _next_group(parts, listed.type, max(_GROUP_BYTES, 2 * ids.nbytes)):
        # The known ids come first, so their codes are their rows.
        coded = pa.chunked_array([ids, *group]).dictionary_encode()
        codes = pa.chunked_array([chunk.indices for chunk in coded.chunks], pa.int32()).to_numpy()
        rows += np.split(codes[len(ids) :], np.cumsum([len(part) for part in group[:-1]], dtype=np.int64))
        ids = coded.chunks[-1].dictionary if coded.num_chunks else ids
        del group, coded
    if len(ids) > len(listed):
        added = pc.sort_indices(ids[len(listed) :]).to_numpy().astype(np.int64)
        order = np.concatenate([np.arange(len(listed)), len(listed) + added])
        row_of = np.empty(len(ids), dtype=np.int32)
        row_of[order] = np.arange(len(ids))
        _look_up(rows, row_of)
        ids = ids.take(order)
    return ids, rows


def _next_group(parts: Iterator[pa.Array], kind: pa.DataType, size: int) -> list[pa.Array]:
    group = []
    for part in parts:
        group.append(as_text(part) if kind == TEXT else part.cast(kind))
        if (size := size - group[-1].nbytes) <= 0:
            break
    return group


def _look_up(parts: list[np.ndarray], row_of: np.ndarray) -> None:
    for number, part in enumerate(parts):
        parts[number] = row_of.take(part)
