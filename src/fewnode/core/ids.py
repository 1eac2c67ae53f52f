"""Node ids: turned into row numbers on the way in, and back on the way out."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some

TEXT = pa.large_string()
# Without its sign, `1E5` is as likely a code, such as a gene's.
_SCIENTIFIC = r"^-?\d(\.\d+)?[eE]\+\d{1,2}$"
GROUPED = r"^[1-9]\d{0,2}([,.' \xa0]\d{3}){1,2}$"
_HASHED_AT_ONCE = 2**18


def number_spelling(text: pa.Array) -> pa.Array:
    """`7` for the `7.0` of pandas and `100000` for a spreadsheet's `1E+05`. Other text stays as it is.

    `1,000` is 1000 beside ids such as `1,001`, and else 1.
    """
    if not _may_hold(text, b",.' \xa0+"):
        return text
    grouped = pc.match_substring_regex(text, GROUPED).fill_null(False)
    if grouped.true_count > pc.ends_with(text.filter(grouped), "000").true_count:
        text = pc.if_else(grouped, pc.replace_substring_regex(text, r"\D", ""), text)
    text = pc.replace_substring_regex(text, r"^(-?\d+)[.,]0+$", r"\1")
    return _rewritten(text, _SCIENTIFIC, lambda cell: str(int(x)) if (x := Decimal(cell)) == int(x) else cell)


def letter_spelling(text: pa.Array) -> pa.Array:
    """With accents joined to their letters, which macOS keeps apart, and plain spaces for no-break ones."""
    return _rewritten(text, r"\pM|\xa0", lambda cell: unicodedata.normalize("NFC", cell).replace("\xa0", " "))


def without_zeros(text: pa.Array) -> pa.Array:
    """`007` as a spreadsheet leaves it."""
    padded = pc.starts_with(text, "0").fill_null(False)
    return pc.replace_with_mask(
        text, padded, pc.replace_substring_regex(text.filter(padded), r"^0+(\d+)$", r"\1")
    )


def hashed(text: pa.Array, spell: Callable[[pa.Array], pa.Array] = lambda text: text) -> np.ndarray:
    """A uint64 for each cell as `spell` gives it. Only a block at a time becomes Python's strings."""
    from pandas.util import hash_array

    keys = np.empty(len(text), dtype=np.uint64)
    for start in range(0, len(text), _HASHED_AT_ONCE):
        cells = spell(text[start : start + _HASHED_AT_ONCE]).to_numpy(zero_copy_only=False)
        keys[start : start + len(cells)] = hash_array(cells, categorize=False)
    return keys


def plain_value(node: Hashable) -> Hashable:
    """The Python value in an entry of a tensor or an array."""
    return node.item() if getattr(node, "ndim", None) == 0 else node  # type: ignore[attr-defined]


def prefixed(kind: str, text: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(pa.scalar(kind, text.type), text, pa.scalar(":", text.type))


@dataclass(frozen=True, eq=False)
class NodeIds:
    """Distinct ids in row order. They are matched by their text, so 7 finds the "7" of a file.

    `objects` keeps ids that were not text (integers, networkx tuples), to hand them back as they came.
    Where kinds of node number themselves separately, the ids of the kinds in `spaces` are `movie:7`,
    and those of the kind `home`, if there is one, stay bare.
    """

    text: pa.Array
    objects: np.ndarray | None = None
    spaces: tuple[str, ...] = ()
    home: str | None = None

    @classmethod
    def numbered(cls, count: int, start: int = 0) -> "NodeIds":
        numbers = np.arange(start, start + count)
        return cls(pa.array(numbers).cast(TEXT), numbers)

    def __len__(self) -> int:
        return len(self.text)

    def find(self, nodes: Iterable[Hashable] | pa.Array) -> np.ndarray:
        """The row of each node, or -1 where the graph lacks it."""
        return _positions(self.text, _text_of(nodes))

    def locate(
        self, nodes: Iterable[Hashable] | pa.Array, header: str = "", kinds: pa.Array | None = None
    ) -> np.ndarray:
        """As `find`, for ids that a user gave: `7.0` finds `7`, `7` finds `007`, and `7` finds `user:7`.

        Where several kinds have a `7`, the cell of `kinds` beside it or the column's `header` tells which
        is meant, or else the kind that has the most of the `nodes`.
        """
        cells = _text_of(nodes)
        if not self.spaces:
            return _respelled_positions(self.text, cells)
        names, rows = list(self._members), np.full(len(cells), -1)
        stated, bare = self._parted(cells)
        if kinds is not None:
            folded = pa.array([name.lower() for name in names], TEXT)
            stated = np.where(stated < 0, _positions(folded, pc.utf8_lower(kinds.cast(TEXT))), stated)
        if headed := [name for name in names if _letters(name) in _letters(header)]:
            stated[stated < 0] = names.index(max(headed, key=len))
        found = np.stack([self._rows_within(name, bare) for name in names])
        said, open_ = np.flatnonzero(stated >= 0), np.flatnonzero(stated < 0)
        rows[said] = found[stated[said], said]
        rows[open_] = self._likeliest(found[:, open_], bare.take(open_))
        return rows

    def knows(self, cell: str) -> bool:
        """Whether some node answers to `cell`."""
        cells = pa.array([cell], TEXT)
        if not self.spaces:
            return bool(self.locate(cells)[0] >= 0)
        return any(self._rows_within(name, self._parted(cells)[1])[0] >= 0 for name in self._members)

    def rows(self, nodes: Iterable[Hashable], role: str) -> np.ndarray:
        """The row of each node. `role` names the argument in the error for an unknown one."""
        # Text is one id, not a list of its characters.
        nodes = [nodes] if isinstance(nodes, str) else list(map(plain_value, nodes))
        rows = self.locate(nodes)
        if (rows < 0).any():
            unknown = some(nodes[i] for i in np.flatnonzero(rows < 0))
            raise InputError(
                f"The {role} name nodes that are not in the graph: {unknown}. "
                f"Its ids look like {some(self.text[:3].to_pylist())}; correct or remove these."
            )
        return rows

    def values(self, rows: np.ndarray) -> np.ndarray:
        """The ids of `rows`, as the user gave them."""
        if self.objects is not None:
            return self.objects[rows]
        return self.text.take(rows).to_numpy(zero_copy_only=False)

    def split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The ids of `rows` as the user's tables have them, and their kinds. None without `spaces`."""
        if not self.spaces:
            return None
        numbers, bare = self._parted(self.text.take(rows))
        return bare.to_numpy(zero_copy_only=False), np.array(self._kinds, dtype=object)[numbers]

    @cached_property
    def keys(self) -> np.ndarray:
        """A uint64 hash of each id: randomness that follows a node when rows move or the graph grows."""
        return hashed(self.text)

    @property
    def _kinds(self) -> tuple[str, ...]:
        """The home is last, so that -1 stands for it."""
        return self.spaces if self.home is None else (*self.spaces, self.home)

    @cached_property
    def _members(self) -> dict[str, tuple[np.ndarray, pa.Array]]:
        """Each kind's rows and bare ids."""
        numbers, bare = self._parted(self.text)
        rows = (np.flatnonzero(numbers % len(self._kinds) == k) for k in range(len(self._kinds)))
        return {name: (own, bare.take(own)) for name, own in zip(self._kinds, rows, strict=True)}

    def _parted(self, text: pa.Array) -> tuple[np.ndarray, pa.Array]:
        """The number of the kind before each id's colon, or -1, and the id without it."""
        numbers, bare = np.full(len(text), -1), text
        for number, name in enumerate(self._kinds):
            begins = pc.starts_with(text, f"{name}:").fill_null(False)
            numbers[begins.to_numpy(zero_copy_only=False)] = number
            bare = pc.if_else(begins, pc.utf8_slice_codeunits(text, len(name) + 1), bare)
        return numbers, bare

    def _rows_within(self, kind: str, bare: pa.Array) -> np.ndarray:
        rows, own = self._members[kind]
        return np.append(rows, -1)[_respelled_positions(own, bare)]

    def _likeliest(self, found: np.ndarray, bare: pa.Array) -> np.ndarray:
        """`found` is (kinds, ids): the row that each id would be in each kind."""
        held = found >= 0
        counts = held.sum(axis=1)
        best = np.flatnonzero(counts == counts.max())
        rows = np.where(held.sum(axis=0) == 1, found.max(axis=0), -1)
        if len(best) == 1 or self._kinds[best[-1]] == self.home:
            rows = np.where(held[best[-1]], found[best[-1]], rows)
        if len(unclear := np.flatnonzero(held.any(axis=0) & (rows < 0))):
            node = bare[unclear[0]].as_py()
            one, other = (self._kinds[k] for k in np.flatnonzero(held[:, unclear[0]])[:2])
            raise InputError(
                f"The id {node!r} may mean the {one} or the {other} of that number. Write it as "
                f"'{one}:{node}' or '{other}:{node}', or call its column '{one}_id' or '{other}_id'."
            )
        return rows


def _may_hold(text: pa.Array, marks: bytes) -> bool:
    """A look at the bytes of all cells at once, which spares most ids a regular expression each."""
    content = bytes(text.buffers()[-1] or b"")
    return any(mark in content for mark in marks)


def _rewritten(text: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    if not found.true_count:
        return text
    return pc.replace_with_mask(
        text, found, pa.array(map(rewrite, text.filter(found).to_pylist()), text.type)
    )


def _text_of(nodes: Iterable[Hashable] | pa.Array) -> pa.Array:
    if isinstance(nodes, pa.Array):
        return nodes.cast(TEXT)
    return pa.array([str(plain_value(node)) for node in nodes], TEXT)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold() or name


def _positions(known: pa.Array, cells: pa.Array) -> np.ndarray:
    """Where each cell stands in `known`; -1 unless it stands there exactly once."""
    # Hashing the few wanted ids is much cheaper than hashing all of the graph's.
    wanted = cells.dictionary_encode(null_encoding="encode")
    slots = pc.index_in(known, value_set=wanted.dictionary).fill_null(-1).to_numpy()
    found = np.flatnonzero(slots >= 0)
    rows = np.full(len(wanted.dictionary), -1)
    rows[slots[found]] = found
    rows[np.bincount(slots[found], minlength=len(rows)) > 1] = -1
    return rows[wanted.indices.to_numpy()]


def _respelled_positions(known: pa.Array, cells: pa.Array) -> np.ndarray:
    rows = _positions(known, cells)
    for respell in (number_spelling, without_zeros, letter_spelling):
        if not len(missing := np.flatnonzero(rows < 0)):
            break
        known, cells = respell(known), respell(cells)
        rows[missing] = _positions(known, cells.take(missing))
    return rows
