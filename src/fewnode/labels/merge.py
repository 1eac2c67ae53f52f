"""Labels from several sources as one table."""

from typing import Any

from fewnode.core.errors import some
from fewnode.core.labels import LabelMapping
from fewnode.labels.spelling import spelt_like, typo_notes
from fewnode.labels.table import Classes, LabelTable, as_multi_label, labels_from_column, labels_from_mapping
from fewnode.tables.graph import Graph

_CORRECTIONS_SHOWN = 3


def as_table(
    labels: LabelMapping | None,
    keep_spelling: bool = False,
    *,
    multi_label: bool | None = None,
    classes: Classes = None,
) -> LabelTable:
    given = {} if labels is None else labels
    return labels_from_mapping(given, keep_spelling=keep_spelling, multi_label=multi_label, classes=classes)


def with_label_column(files: LabelTable, graph: Graph, name: str | None, **reading: Any) -> LabelTable:
    """The labels of the node column `name`, if there is one, as `files` corrects them."""
    if name is None:
        return files
    column = labels_from_column(graph.named_like(files), name, **reading)
    return add_labels(column, files, reading["keep_spelling"], f"the column {name!r}")


def add_labels(first: LabelTable, more: LabelTable, keep_spelling: bool, origin: str) -> LabelTable:
    """Both tables' labels, spelt as in `first`, which `more` corrects. `origin` is where `first` is from."""
    spelling = spelt_like(more.classes, first.classes, keep_spelling)
    notes = [
        f"Read the class {a!r} as {b!r}, as in {origin}" for a, b in spelling.items() if str(a) != str(b)
    ]
    more = more.respelt(spelling)
    if first.multi_label or more.multi_label:
        first, more = as_multi_label(first), as_multi_label(more)
    same_node = {str(node): node for node in first}
    added = {same_node.get(str(node), node): name for node, name in more.labels.items()}
    if corrected := [node for node, name in added.items() if first.labels.get(node, name) != name]:
        changes = [
            f"{node!r} from {first[node]!r} to {added[node]!r}" for node in corrected[:_CORRECTIONS_SHOWN]
        ]
        rest = f"; and {some(corrected[_CORRECTIONS_SHOWN:])}" if len(corrected) > _CORRECTIONS_SHOWN else ""
        notes.append(f"Later labels corrected {len(corrected):,} of {origin}: {'; '.join(changes)}{rest}")
    joined = LabelTable(first.labels | added, multi_label=first.multi_label)
    if len(joined.classes) > len(first.classes):
        notes += typo_notes(joined.counts)
    return LabelTable(
        joined.labels,
        tuple(dict.fromkeys(first.class_columns + more.class_columns)),
        tuple(dict.fromkeys((*first.notes, *more.notes, *notes))),
        joined.multi_label,
        tuple(node for node in dict.fromkeys(first.blank + more.blank) if node not in joined.labels),
    )
