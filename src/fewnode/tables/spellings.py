"""One id in two spellings, as pandas and spreadsheets make them: `7.0`, `1E+05`, and `007` as `7`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.ids import GROUPED, NodeIds, letter_spelling, number_spelling, without_zeros
from fewnode.tables.columns import matches
from fewnode.tables.id_columns import IdColumn, members_of
from fewnode.tables.numbering import number_ends, whole_numbers

# A spreadsheet shows six digits of a long number, and saves what it shows. A float holds sixteen.
_ROUNDED = r"^\d\.\d{4,5}E\+(1[1-9]|[2-9]\d)$|^\d\.\d{12,}e\+(1[6-9]|[2-9]\d)$"
_RESPELLED = r"^0\d+$|^-?\d+[.,]0+$|\d[eE]\+\d+$|\pM|\xa0|" + GROUPED
_MOST_TYPED_IDS = 50_000


def merge_spellings(ids: pa.Array, n_listed: int, columns: Sequence[IdColumn]) -> tuple[pa.Array, list[str]]:
    """The ids with each node's once, and a note. The first `n_listed`, which a node table lists, all stay."""
    if whole_numbers(ids) is not None or not matches(ids, _RESPELLED).any():
        return ids, []
    _refuse_rounded(ids, n_listed, columns)
    spelled = _as_listed(ids, number_spelling(ids), n_listed)
    spelled = _as_listed(spelled, letter_spelling(spelled), n_listed)
    spelled = pa.concat_arrays([ids[:n_listed], _with_lost_zeros(spelled, n_listed, columns)[n_listed:]])
    changed = np.flatnonzero(pc.not_equal(spelled, ids).to_numpy(zero_copy_only=False))
    if not len(changed):
        return ids, []
    merged, (row_of,) = number_ends(ids[:n_listed], [spelled])
    for column in columns:
        column.renumber(row_of)
    example = f"{ids[changed[0]].as_py()!r} as {spelled[changed[0]].as_py()!r}"
    return merged, [f"{len(changed):,} ids were saved in another spelling: read {example}"]


def mistyping_notes(ids: pa.Array) -> list[str]:
    """Ids that may be slips in a table small enough to have been typed. They may also be meant."""
    if len(ids) > _MOST_TYPED_IDS:
        return []
    notes = []
    folded = pc.utf8_lower(ids)
    counts = folded.value_counts()
    if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
        twins = some(ids.filter(pc.equal(folded, repeated[0])).to_pylist())
        notes.append(f"Some ids differ only in case, as {twins} do; each is a node of its own")
    parts = pc.split_pattern_regex(ids.filter(matches(ids, "[,;|]")), r"\s*[,;|]\s*")
    unknown = pc.list_parent_indices(parts).filter(pc.invert(pc.is_in(parts.flatten(), ids)))
    if len(lists := np.setdiff1d(np.arange(len(parts)), unknown)):
        notes.append(
            f"{len(lists):,} ids look like lists of other nodes, such as {some(parts[lists[0]].as_py())}, "
            "but each is read as one node. Give each edge a row of its own"
        )
    return notes


def _as_listed(ids: pa.Array, plain: pa.Array, n_listed: int) -> pa.Array:
    """If some id occurs in two spellings, all take the node table's, or else their `plain` one."""
    if plain.equals(ids) or len(without_zeros(plain).unique()) == len(ids.unique()):
        return ids
    listed = ids[:n_listed]
    others = pc.coalesce(_twins(plain, plain[:n_listed], listed), plain)[n_listed:]
    return pa.concat_arrays([listed, others])


def _with_lost_zeros(ids: pa.Array, n_listed: int, columns: Sequence[IdColumn]) -> pa.Array:
    """`7` is `007` if no table that has `7` has any id with a zero in front."""
    padded = matches(ids, r"^0\d+$")
    if not padded.any():
        return ids
    whole = {column.sheet for column in columns if padded[column.rows].any()}
    stripped = ~members_of([column for column in columns if column.sheet in whole], len(ids))
    listed, bare = np.arange(len(ids)) < n_listed, without_zeros(ids)
    # A node table has the last word, also if it is the one that lost its zeros.
    as_listed = _twins(bare, ids.filter(listed & stripped), ids.filter(listed & stripped))
    restored = _twins(ids, bare.filter(padded), ids.filter(padded))
    return pc.coalesce(as_listed, pc.if_else(stripped, restored, None), ids)


def _twins(cells: pa.Array, keys: pa.Array, spellings: pa.Array) -> pa.Array:
    """For each cell, the spelling whose key it is; null unless there is exactly one."""
    places = NodeIds(keys).find(cells)
    return spellings.take(pa.array(places, mask=places < 0))


def _refuse_rounded(ids: pa.Array, n_listed: int, columns: Sequence[IdColumn]) -> None:
    rounded = matches(ids, _ROUNDED)
    rounded[:n_listed] = False
    if rounded.any():
        rounded &= NodeIds(ids).find(number_spelling(ids)) < 0
    for column in columns if rounded.any() else ():
        if len(cells := np.flatnonzero(rounded[column.all_rows])):
            raise InputError(
                f"{column.sheet.name}: a spreadsheet or pandas has rounded the ids in {column.name!r}, as to "
                f"{ids[column.all_rows[cells[0]]].as_py()!r}, so that nodes cannot be told apart. "
                "Export the table again with that column as text."
            )
