"""Labels from several sources as one table."""

from collections.abc import Hashable, Iterable

from fewnode.core.errors import InputError
from fewnode.core.labels import LabelMapping
from fewnode.labels.spelling import settle_classes
from fewnode.labels.table import LabelTable, labels_from_mapping


def as_table(labels: LabelMapping | None, keep_spelling: bool = False) -> LabelTable:
    if isinstance(labels, LabelTable):
        return labels
    return labels_from_mapping({} if labels is None else labels, keep_spelling=keep_spelling)


def add_labels(first: LabelTable, more: LabelTable, keep_spelling: bool, origin: str) -> LabelTable:
    """Both tables' labels, spelt as in `first`, whose nodes are text. `origin` says where it is from."""
    spelling = spelt_like(more.labels.values(), first.labels.values(), keep_spelling)
    labels = dict(first.labels)
    for node, typed in more.labels.items():
        if labels.setdefault(str(node), spelling[typed]) != spelling[typed]:
            raise InputError(
                f"Node {node!r} is labelled {typed!r}, but {labels[str(node)]!r} in {origin}. Keep one."
            )
    respelt = [
        f"Read the class {a!r} as {b!r}, as in {origin}" for a, b in spelling.items() if str(a) != str(b)
    ]
    return LabelTable(labels, first.class_columns + more.class_columns, (*first.notes, *more.notes, *respelt))


def spelt_like(
    names: Iterable[Hashable], classes: Iterable[Hashable], keep_spelling: bool
) -> dict[Hashable, Hashable]:
    """For each of `names`, the one of `classes` that it spells, or else itself. "7" spells 7."""
    names, classes = dict.fromkeys(names), dict.fromkeys(classes)
    texts = [str(name) for name in (*classes, *names)]
    groups, _ = settle_classes(texts, lambda _: "The labels", keep_spelling)
    by_group = dict(zip(groups, classes, strict=False))
    pairs = zip(names, groups[len(classes) :], strict=True)
    return {name: name if name in classes else by_group.get(group, name) for name, group in pairs}
