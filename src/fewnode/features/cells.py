"""Vectors out of a column's cells."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.limits import require_memory
from fewnode.tables.columns import Column, is_list, matches, trimmed, whole

_NUMBER = r"(?i:[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan)"
LIKE_A_VECTOR = rf"^[\[({{]?\s*{_NUMBER}([,;|\s]+{_NUMBER})+\s*[\])}}]?$"
_MOST_ODD = 0.05


def number_lists(column: Column) -> pa.Array:
    """Lists of numbers, or text such as `[0.1, 0.2]` split into lists; other text is null."""
    cells = whole(column)
    if is_list(cells):
        return cells
    cells = trimmed(cells)
    cells = pc.if_else(matches(cells, LIKE_A_VECTOR), pc.utf8_trim(cells, "[](){} \t\r\n"), None)
    for separator in ",;|":
        cells = pc.replace_substring(cells, separator, " ")
    return pc.ascii_split_whitespace(cells)


def list_lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def read_vectors(column: Column, name: str, width: int) -> np.ndarray:
    """(n, width) float32, with a row of zeros for a gap, as which a rare list of another length counts."""
    lists = number_lists(column)
    lengths = list_lengths(lists)
    odd = (lengths > 0) & (lengths != width)
    if odd.sum() > _MOST_ODD * np.count_nonzero(lengths):
        raise InputError(
            f"The column {name!r} must hold lists of {width} numbers, but the node in position "
            f"{odd.argmax() + 1} has {lengths[odd.argmax()]}. Correct it."
        )
    lists = lists.filter(~odd) if odd.any() else lists
    require_memory(8 * len(lengths) * width, f"The column {name!r}")
    try:
        values = lists.flatten().cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        raise InputError(f"The column {name!r} must hold lists of numbers ({error}). Correct it.") from error
    vectors = np.zeros((len(lengths), width), dtype=np.float32)
    vectors[lengths == width] = values.reshape(-1, width)
    return vectors
