"""Which columns of an edge table mean what, and whether a table holds edges at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.ids import TEXT
from fewnode.tables.columns import WEIGHT_NAMES, end_columns, matches, plain_name, trimmed, usual_column
from fewnode.tables.node_table import usual_id_column
from fewnode.tables.nouns import Noun, names_nodes, says_id, words_of
from fewnode.tables.numbers import read_numbers
from fewnode.tables.options import ReadOptions, says_none
from fewnode.tables.sheet import Sheet

TYPE_NAMES = (
    *("edgetype", "relationshiptype", "relationtype", "reltype", "relationship", "relation", "predicate"),
    *("labele", "type", "kind", "interaction", "interactiontype", "label"),
)
_SCORES = {"score", "similarity", "confidence", "affinity"}
_DIRECTIONS = pa.array(["directed", "undirected", "mutual"], TEXT)
_SAMPLE, _LEAST_SHARED = 5_000, 0.3
_COLUMNS_TRIED = 10
# In fewer rows, a column of an edge table may well repeat no id.
_LEAST_NODES = 4


@dataclass(frozen=True)
class EdgeColumns:
    """`source_kind` and `target_kind` name the ends' kinds, row by row."""

    source: str
    target: str
    weight: str | None
    type: str | None
    direction: str | None
    source_kind: str | None
    target_kind: str | None

    @classmethod
    def choose(cls, sheet: Sheet, options: ReadOptions) -> "EdgeColumns":
        source, target = _choose_ends(sheet, options)
        others = [name for name in sheet.names if name not in (source, target)]
        direction = next((name for name in others if _holds_directions(sheet, name)), None)
        others = [name for name in others if name != direction]
        weight = _choose_weight(sheet, others, options)
        edge_type = _choose_type(sheet, [name for name in others if name != weight], options)
        kinds = [_kind_column(end, others) for end in (source, target)]
        return cls(source, target, weight, edge_type, direction, *(kinds if all(kinds) else (None, None)))


def lists_nodes(sheet: Sheet, options: ReadOptions) -> bool:
    """Whether a table that was given as edges has a row for each node instead: a key, and no two ends."""
    if options.source or options.target or options.rules == 1 or end_columns(sheet.names):
        return False
    if options.id_column is not None and sheet.has(options.id_column):
        return True
    samples = _samples(sheet, sheet.names[:_COLUMNS_TRIED])
    distinct = [name for name, cells in samples.items() if _is_key(cells)]
    key = usual_id_column(distinct) or next((name for name in sheet.names[:1] if name in distinct), None)
    if len(samples) < 2:
        return usual_id_column(distinct) is not None
    if key is None or len(sheet.head) < _LEAST_NODES or not _is_key(sheet.head[key]):
        return False
    others = [name for name in samples if name != key and _may_hold_nodes(name, samples[name])]
    if not sheet.has_header:
        return len(sheet.names) > 3 and bool(others) and not _share(samples[key], samples[others[0]])
    if others and _points_from(key, others[0], samples, alone=len(others) == 1):
        return False
    return not any(_are_ends(*pair, samples, len(others) == 2) for pair in combinations(others[:3], 2))


def refuse_labels(sheet: Sheet) -> None:
    """Of several tables, one may be a label file that a shell's pattern has put among the edges."""
    classes = usual_column(sheet.names[1:2], ["label", "class", "classname", "y"])
    if classes and not end_columns(sheet.names) and (len(sheet.names) == 2 or usual_id_column(sheet.names)):
        raise InputError(
            f"{sheet.name} is given as edges, but looks like labels. Give it `labels=` of its own, "
            "or else call its columns 'source' and 'target'."
        )


def _points_from(key: str, name: str, samples: dict[str, pa.Array], alone: bool) -> bool:
    """Whether the column `name` links each row's own node to another, as in `id,parent_id`."""
    numeric = _are_numbers(samples[name])
    # Ages are no ids, though they may match some.
    if _share(samples[key], samples[name]) and (names_nodes(name) or not numeric):
        return True
    if usual_id_column([key]):
        return False
    unnamed = not says_id(key) and not names_nodes(key) and numeric and _are_numbers(samples[key])
    return unnamed or says_id(name) or (alone and not numeric and not _is_prose(samples[name]))


def _are_ends(a: str, b: str, samples: dict[str, pa.Array], alone: bool) -> bool:
    """Whether two columns beside a key hold an edge, as in `order_id,customer_id,product_id`."""
    one, other = Noun.of_column(a), Noun.of_column(b)
    if (says_id(a) and says_id(b)) or one.contradicts(other):
        return True
    return one == other and (names_nodes(a) or (alone and not one.name)) and _share(samples[a], samples[b])


def _is_key(cells: pa.Array) -> bool:
    return not cells.null_count and not pa.types.is_nested(cells.type) and len(cells.unique()) == len(cells)


def _is_prose(cells: pa.Array) -> bool:
    return 2 * matches(cells.unique(), " ").sum() > len(cells)


def _are_numbers(cells: pa.Array) -> bool:
    return bool(matches(cells.drop_null(), r"^-?[\d.]+$").all())


def _choose_ends(sheet: Sheet, options: ReadOptions) -> tuple[str, str]:
    if len(sheet.names) < 2:
        raise InputError(
            f"{sheet.name} has one column, but an edge table needs two, the source and the target. "
            "Separate them with commas, semicolons, tabs or spaces."
        )
    source = options.source and sheet.column(options.source, "`source=`")
    target = options.target and sheet.column(options.target, "`target=`")
    if source and source == target:
        raise InputError(f"`source=` and `target=` both name {source!r}. Name two columns.")
    ends = end_columns(sheet.names) or _likely_ends(sheet, options.rules)
    free = [name for name in ends if name not in (source, target)]
    return source or free[0], target or free[-1]


def _likely_ends(sheet: Sheet, rules: int) -> Sequence[str]:
    """Two columns that hold much the same values, or else the first two that could hold nodes."""
    if len(sheet.names) == 2:
        return sheet.names
    _refuse_matrix(sheet)
    samples = _samples(sheet, sheet.names[:_COLUMNS_TRIED])
    if not sheet.has_header:
        first, middle, last = list(samples.values())[:3]
        arrows = matches(middle, r"^<?[-=]+>$|^--$|^→$").all()
        triples = rules > 1 and _holds_types(middle) and not _holds_types(last) and _share(first, last)
        return sheet.names[:3:2] if arrows or triples else sheet.names[:2]
    likely = [name for name, cells in samples.items() if _may_hold_nodes(name, cells)]
    values = {name: set(samples[name].to_pylist()) for name in likely}
    alike = [
        (a, b)
        for a, b in combinations(likely, 2)
        if len(values[a] & values[b]) > _LEAST_SHARED * max(len(values[a]), len(values[b]))
    ]
    if rules > 1 and len(named := list(filter(names_nodes, likely))) > 1:
        # An edge's own id, as `rating_id`, never repeats.
        likely = sorted(named, key=lambda name: len(named) > 2 and _is_key(samples[name]))
        of_one_kind = (pair for pair in alike if Noun.of_column(pair[0]) == Noun.of_column(pair[1]))
        return next(of_one_kind, likely[:2])
    others = [name for name in sheet.names if plain_name(name) not in WEIGHT_NAMES]
    return alike[0] if alike else next(names for names in (likely, others, sheet.names) if len(names) > 1)[:2]


def _samples(sheet: Sheet, names: Sequence[str]) -> dict[str, pa.Array]:
    return {name: trimmed(sheet.head[name][:_SAMPLE]) for name in names}


def _share(ids: pa.Array, cells: pa.Array) -> bool:
    """Whether a fair share of the cells' values are among `ids`."""
    values = cells.drop_null().unique()
    return pc.is_in(values, ids).true_count > _LEAST_SHARED * len(values)


def _may_hold_nodes(name: str, cells: pa.Array) -> bool:
    """A row number, a weight, a type or a date does not."""
    plain = plain_name(name)
    if plain in ("id", "edgeid", "index", "column1", "unnamed0"):
        return len(cells.unique()) < len(cells)
    if plain in (*WEIGHT_NAMES, *TYPE_NAMES) or words_of(name)[1:] == ["type"]:
        return False
    return not matches(cells, r"^\d{4}-\d\d-\d\d").any()


def _holds_types(cells: pa.Array) -> bool:
    """A few words, each on many rows."""
    return 0 < 4 * len(cells.unique()) <= len(cells) and bool(matches(cells, r"^\D+$").all())


def _refuse_matrix(sheet: Sheet) -> None:
    head, names = sheet.head, sheet.names
    labelled = len(head) == len(names) - 1 and trimmed(head.column(0)).to_pylist() == names[1:]
    bare = len(head) == len(names) > 3 and all(
        str(head.column(i)[i]) in ("0", "0.0") for i in range(len(head))
    )
    if labelled or bare:
        raise InputError(
            f"{sheet.name} looks like an adjacency matrix. Give a table with one row for each edge, "
            "or the matrix to Graph.from_arrays."
        )


def _choose_weight(sheet: Sheet, others: list[str], options: ReadOptions) -> str | None:
    if options.weight is not None:
        return None if says_none(options.weight) else sheet.column(options.weight, "`weight=`")
    name = usual_column(others, WEIGHT_NAMES) if sheet.has_header else next(iter(others), None)
    if name is None and options.rules > 1:
        scores = [name for name in others if is_score(name)]
        name = scores[0] if len(scores) == 1 else usual_column(scores, ["combinedscore", "score"])
    if name is None or "weight" in plain_name(name):
        return name
    unread = read_numbers(sheet.head[name][:1000], sheet.decimal).unread
    return name if 2 * unread.sum() < len(unread) else None


def is_score(name: str) -> bool:
    return not _SCORES.isdisjoint(words_of(name)[-1:])


def _choose_type(sheet: Sheet, others: list[str], options: ReadOptions) -> str | None:
    if options.edge_type_column is not None:
        wanted = options.edge_type_column
        return None if says_none(wanted) else sheet.column(wanted, "`edge_type_column=`")
    if sheet.has_header:
        return usual_column(others, TYPE_NAMES)
    return next((name for name, cells in _samples(sheet, others[:1]).items() if _holds_types(cells)), None)


def _kind_column(end: str, others: list[str]) -> str | None:
    """`source_type` beside `source` or `source_id`."""
    stem = re.sub("id$|name$", "", plain_name(end))
    return usual_column(others, [stem + word for word in ("type", "kind", "nodetype")]) if stem else None


def _holds_directions(sheet: Sheet, name: str) -> bool:
    """Gephi's `Type` column says Directed or Undirected."""
    if plain_name(name) not in ("type", "direction"):
        return False
    said = pc.utf8_lower(trimmed(sheet.head[name])).drop_null()
    return 0 < len(said) == pc.is_in(said, _DIRECTIONS).true_count
