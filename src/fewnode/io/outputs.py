"""Check digits in a table of predictions, which show later what a person has changed in it.

Each confidence is moved by at most 0.000002, so that in billionths, modulo 4,000, it is twice a code of its
row's label plus one bit of a digest of the whole table. The code shows which labels were edited, and the
bits whether anything was. Both survive a copy, a sort and a spreadsheet, and need no further column or file.
"""

from collections.abc import Sequence
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core import shards
from fewnode.core.ids import hashed, number_spelling, without_zeros
from fewnode.tables.columns import TEXT, Column, as_text, is_list, trimmed, whole

COLUMNS = ("node", "label", "confidence", "status")
_UNITS = 10**9
_MODULUS = 4_000
# With these the ninth decimal is never 0, as it is in a confidence that was rounded.
_CODES = np.array([code for code in range(_MODULUS // 2) if code % 5], dtype=np.int32)
# Edits may have done away with this many of the labels that were written.
_VANISHED_LABELS = 10
# A class of up to this many predictions may have been corrected away one by one.
_MOST_RETYPED = 5


def is_prediction(names: Sequence[str]) -> bool:
    return set(COLUMNS) <= set(names)


def joined(column: Column) -> pa.Array:
    """A list of classes as `a|b`; anything else as it is."""
    cells = whole(column)
    return pc.binary_join(cells.cast(pa.large_list(TEXT)), pa.scalar("|", TEXT)) if is_list(cells) else cells


def checked_confidence(table: pa.Table) -> pa.ChunkedArray:
    """The table's confidences, with their check digits."""
    digits, units = _check_digits(table), _units(table)
    moved = units + (digits - units + _MODULUS // 2) % _MODULUS - _MODULUS // 2
    moved += _MODULUS * ((moved < 0).astype(np.int32) - (moved > _UNITS))
    return pc.if_else(_carriers(table, units), moved / _UNITS, table["confidence"].cast(pa.float64()))


def has_check_digits(table: pa.Table, strictly: bool = False) -> bool:
    """False for a table that another program wrote, or whose confidences were rounded.

    `strictly` asks that most rows have their own label's digits, which no other table has by chance.
    """
    units = _units(table)
    carries = _carriers(table, units)
    exact = np.abs(_confidence(table) * _UNITS - units) < 1e-3
    marked = carries & exact & (units % 10 != 0)
    then, now = units[marked] % _MODULUS // 2, _label_codes(table)
    fits = 2 * (then == now[marked]).sum() > len(then)
    # If the user has kept only the edited rows, none has its own code, but there are few codes.
    may_fit = not strictly and len(set(then)) <= len(set(now)) + _VANISHED_LABELS
    return bool(2 * marked.sum() > carries.sum() and (fits or may_fit))


def written_statuses(table: pa.Table) -> pa.Array:
    """For a table with check digits: whether each label was given or predicted."""
    return pa.array(np.where(_units(table) % _UNITS == 0, "given", "predicted"), TEXT)


def is_unchanged(table: pa.Table) -> bool:
    units = _units(table)
    return bool((units % _MODULUS == _check_digits(table))[_carriers(table, units)].all())


def edited_rows(table: pa.Table) -> np.ndarray:
    """Whether each row has another label than it was written with, in a table that has check digits."""
    units, now = _units(table), _label_codes(table)
    then, given = units % _MODULUS // 2, _is_given(table)
    edited = (now != then) & ~given
    # A class that has another name throughout, on the given rows too, was renamed or merged into another.
    # That confirms nothing.
    for code in np.setdiff1d(then[edited], now):
        rows = edited & (then == code)
        renamed = np.bincount(now[rows]).argmax()
        if renamed in now[given] and rows.sum() > (_MOST_RETYPED if renamed in then else 1):
            edited[rows] = now[rows] != renamed
    return edited


def _check_digits(table: pa.Table) -> np.ndarray:
    return 2 * _label_codes(table) + _digest_bits(table)


def _confidence(table: pa.Table) -> np.ndarray:
    return np.nan_to_num(table["confidence"].cast(pa.float64()).to_numpy()).clip(0, 1)


def _units(table: pa.Table) -> np.ndarray:
    return np.rint(_confidence(table) * _UNITS).astype(np.int32)


def _is_given(table: pa.Table) -> np.ndarray:
    return _checksums(table["status"]) == crc32(b"given")


def _carriers(table: pa.Table, units: np.ndarray) -> np.ndarray:
    """A given label keeps the confidence 1, and a node without evidence 0."""
    return ~_is_given(table) & (units > 0)


def _folded(column: Column) -> pa.Array:
    """Without what pandas or a spreadsheet may change in a cell: case, spaces, `7.0` and `007`."""
    return without_zeros(number_spelling(pc.utf8_lower(trimmed(column)).fill_null("")))


def _checksums(column: Column) -> np.ndarray:
    coded = as_text(joined(column)).dictionary_encode(null_encoding="encode")
    sums = [crc32(text.encode()) for text in _folded(coded.dictionary).to_pylist()]
    return np.array(sums, dtype=np.uint32)[coded.indices.to_numpy()]


def _label_codes(table: pa.Table) -> np.ndarray:
    return _CODES[_checksums(table["label"]) % len(_CODES)]


def _digest_bits(table: pa.Table) -> np.ndarray:
    """A bit for each row, of all the nodes, labels and statuses and of how full each other column is."""
    from pandas.util import hash_array

    rows = hashed(table["node"], _folded)
    for name in ("label", "status"):
        rows = hash_array(rows + _checksums(table[name]))
    others = (table[name] for name in table.column_names if name not in COLUMNS)
    filled = (shards.total(len(column) - trimmed(column).null_count) for column in others)
    shape = crc32(repr(sorted(filter(None, filled))).encode())
    return (hash_array(rows + shards.total(rows.sum(keepdims=True)) + np.uint64(shape)) >> 63).astype(
        np.int32
    )
