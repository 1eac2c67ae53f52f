"""Id spaces: whether user 7 and movie 7 are one node or two."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np
import pyarrow as pa

from fewnode.core.errors import InputError, some
from fewnode.core.ids import NodeIds, prefixed
from fewnode.tables.columns import matches
from fewnode.tables.id_columns import IdColumn, members_of
from fewnode.tables.nouns import Certainty, Noun

# Ids that fill this share of their range were counted out, and meet another kind's by chance.
_SERIAL = 0.1
# Two kinds' names or codes meet in less than this share of the smaller kind.
_NAMESAKES = 0.1
# Columns over one set of serial numbers end within this share of each other.
_SAME_RANGE = 0.8
# Two spaces give rows such as `7,7` by chance. If this many are due and none is there, there is one space.
_LOOPS_DUE = 5
# How much better than the next a kind must fit a column that names none.
_CLEAR_FIT = 0.15


@dataclass(eq=False)
class Space:
    """The ids of one kind of node, as a mask over all ids, and the columns that hold them."""

    noun: Noun
    members: np.ndarray
    columns: list[IdColumn] = field(default_factory=list)

    @property
    def listed(self) -> bool:
        return any(column.lists_nodes for column in self.columns)

    @property
    def linked(self) -> bool:
        return not all(column.lists_nodes for column in self.columns)

    def shared(self, members: np.ndarray) -> int:
        return int(np.count_nonzero(self.members & members))

    def fit(self, members: np.ndarray) -> float:
        """The Jaccard index."""
        return self.shared(members) / max(int(np.count_nonzero(self.members | members)), 1)


def find_spaces(ids: pa.Array, columns: Sequence[IdColumn], choice: bool | None) -> list[Space]:
    """The kinds that the columns are named for, if there are several. `choice` is the option `id_spaces`."""
    named: dict[str, list[IdColumn]] = {}
    for column in columns:
        if column.noun.name and len(column.all_rows):
            named.setdefault(column.noun.key, []).append(column)
    if len(named) < 2:
        return []
    spaces = [_space_of(own, len(ids)) for own in named.values()]
    meeting = [(a, b) for a, b in combinations(spaces, 2) if a.shared(b.members)]
    tables = members_of([column for column in columns if column.lists_nodes], len(ids))
    apart = {pair for pair in meeting if choice is not False and _are_apart(*pair, ids, tables, choice)}
    group_of = {space: [space] for space in spaces}
    for a, b in sorted(meeting, key=lambda pair: -pair[0].fit(pair[1].members)):
        one, other = group_of[a], group_of[b]
        if one is not other and not any({(x, y), (y, x)} & apart for x, y in product(one, other)):
            one += other
            group_of |= dict.fromkeys(other, one)
    groups = [group for space, group in group_of.items() if group[0] is space]
    spaces = [
        _space_of([column for space in group for column in space.columns], len(ids)) for group in groups
    ]
    return spaces if len(spaces) > 1 else []


def collide(spaces: Sequence[Space]) -> bool:
    return any(a.shared(b.members) for a, b in combinations(spaces, 2))


def separate(ids: pa.Array, columns: Sequence[IdColumn], spaces: list[Space]) -> NodeIds:
    """A node for each id of each space. Listed nodes come first, in their order."""
    for column in columns:
        if not column.noun.name and len(column.all_rows):
            for part in column.by_edge_type():
                _place(part, spaces, len(ids))
    listed = [space.noun.name for space in spaces if space.listed]
    home = listed[0] if len(listed) == 1 else None
    texts: list[pa.Array] = []
    for space in spaces:
        row_of = np.cumsum(space.members, dtype=np.int32) + (sum(map(len, texts)) - 1)
        for column in space.columns:
            column.renumber(row_of)
        own = ids.filter(space.members)
        texts.append(own if space.noun.name == home else prefixed(space.noun.name, own))
    text = pa.concat_arrays(texts)
    first = [column.all_rows for column in columns if column.lists_nodes]
    order = pa.array(np.concatenate([*first, np.arange(len(text))])).unique().to_numpy()
    row_of = np.argsort(order).astype(np.int32)
    for column in columns:
        column.renumber(row_of)
    others = tuple(space.noun.name for space in spaces if space.noun.name != home)
    return NodeIds(text.take(order), None, others, home)


def _space_of(columns: list[IdColumn], n_ids: int) -> Space:
    noun = max(columns, key=lambda column: (column.noun.certainty, column.lists_nodes)).noun
    return Space(noun, members_of(columns, n_ids), columns)


def _are_apart(a: Space, b: Space, ids: pa.Array, tables: np.ndarray, choice: bool | None) -> bool:
    """Whether an id that both have stands for two nodes. `tables` marks the ids that a node table lists."""
    certainty = min(a.noun.certainty, b.noun.certainty)
    if certainty == Certainty.DECLARED:
        return True
    if not (a.linked and b.linked) and not (a.listed and b.listed):
        # A node table and an edge column may use different words for one kind.
        return a.noun.contradicts(b.noun)
    if choice or (a.listed and a.linked and b.listed and b.linked):
        return True
    both_people = a.noun.is_person and b.noun.is_person
    if (tops := _serial_tops(ids.filter(a.members), ids.filter(b.members))) is None:
        few = a.shared(b.members) < _NAMESAKES * min(a.members.sum(), b.members.sum())
        return certainty == Certainty.NOUN and few and not both_people
    same_range = min(tops) >= _SAME_RANGE * max(tops)
    pairs = [(x, y) for x, y in product(a.columns, b.columns) if x.other_end is y.all_rows and x.at is None]
    if certainty == Certainty.WORD:
        has_loops = any((x.rows == y.rows).any() for x, y in pairs)
        return not same_range and (has_loops or (a.listed and b.listed))
    if a.noun.contradicts(b.noun) or not pairs:
        return not (both_people and same_range)
    one, other = pairs[0]
    if _avoids_loops(one.rows, other.rows, len(ids)) or (same_range and tables[a.members | b.members].all()):
        return False
    if same_range:
        example = ids[int(np.argmax(a.members & b.members))].as_py()
        raise InputError(
            f"{one.sheet.name}: {example!r} occurs under both {one.name!r} and {other.name!r}. Say whether "
            f"{a.noun.name} {example} and {b.noun.name} {example} are two nodes (`id_spaces=True`) "
            "or one (`id_spaces=False`)."
        )
    return True


def _serial_tops(*spaces: pa.Array) -> list[float] | None:
    """The highest id of each space, if all are numbers and some space's were counted out."""
    if not all(matches(ids, r"^\d+(\.0+)?$").all() for ids in spaces):
        return None
    numbers = [ids.cast(pa.float64()).to_numpy() for ids in spaces]
    serial = any(len(each) >= _SERIAL * np.ptp(each) for each in numbers)
    return [each.max() for each in numbers] if serial else None


def _avoids_loops(sources: np.ndarray, targets: np.ndarray, n_ids: int) -> bool:
    due = np.bincount(sources, minlength=n_ids) @ np.bincount(targets, minlength=n_ids) / len(sources)
    return bool(due >= _LOOPS_DUE and (sources != targets).all())


def _place(column: IdColumn, spaces: list[Space], n_ids: int) -> None:
    """Add a column that names no kind to the space whose ids it has, or to one of its own."""
    members = members_of([column], n_ids)
    most = max(space.shared(members) for space in spaces)
    hinted = [space for space in spaces if space.noun.key == column.hint.key and space.shared(members)]
    holding = [space for space in spaces if space.shared(members) >= 0.98 * most > 0]
    likely = hinted or [space for space in holding if not space.noun.contradicts(column.hint)] or holding
    likely.sort(key=lambda space: -space.fit(members))
    if len(likely) > 1 and likely[0].fit(members) - likely[1].fit(members) < _CLEAR_FIT:
        names = [space.noun.name for space in likely]
        raise InputError(
            f"{column.sheet.name}: the ids in {column.name!r} may be of any of the kinds {some(names)}. "
            f"Name the column after its kind, as '{names[0]}_id'."
        )
    if not likely and spaces[-1].noun.name != "other":
        spaces.append(Space(Noun("other"), members))
    space = (likely or spaces[-1:])[0]
    space.members = space.members | members
    space.columns.append(column)
