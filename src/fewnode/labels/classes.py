"""The user's list of classes, with their descriptions."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from fewnode.core.errors import InputError, some
from fewnode.core.limits import MAX_CLASSES
from fewnode.io.database import Database
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.source import AnyPath, Source, shown
from fewnode.io.tables import open_table
from fewnode.labels.spelling import spelling_key
from fewnode.tables.columns import CLASS_NAMES, plain_name, trimmed, usual_column

_NAMES = (*CLASS_NAMES, "name", "classes", "labels")
_DESCRIPTIONS = ("description", "descriptions", "desc", "definition", "meaning", "about", "keywords")

ClassSource = AnyPath | Mapping[Hashable, str | None] | Iterable[Hashable]


def read_classes(source: ClassSource, dialect: Dialect = AS_SHOWN) -> dict[Hashable, str | None]:
    """`{name: description or None}` from a file, from "a,b,c", from a list or from a dict."""
    from pandas import isna

    pairs: Iterable[tuple[Any, Any]]
    if isinstance(source, str) and "," in source and not _is_table(source):
        pairs = ((name, None) for name in source.split(","))
    elif isinstance(source, str | os.PathLike):
        pairs = _pairs_in_file(source, dialect)
    elif isinstance(source, Mapping):
        pairs = source.items()
    elif isinstance(source, Iterable):
        names = source.tolist() if hasattr(source, "tolist") else source
        pairs = ((name, None) for name in (sorted(names, key=str) if isinstance(names, set) else names))
    else:
        raise InputError(
            f"`classes=` takes a list of names, a dict of their descriptions or a file: {source!r}."
        )
    classes = {
        name.strip() if isinstance(name, str) else name: None if isna(text) else str(text).strip() or None
        for name, text in pairs
        if name is not None and str(name).strip()
    }
    spellings = Counter(map(spelling_key, classes))
    if twice := [name for name in classes if spellings[spelling_key(name)] > 1]:
        raise InputError(f"`classes=` spells one class in several ways: {some(twice)}. Keep one.")
    if not 2 <= len(classes) <= MAX_CLASSES:
        found = f"{len(classes):,}: {some(classes)}" if classes else "none"
        raise InputError(f"`classes=` must list from 2 to {MAX_CLASSES:,} classes, but has {found}.")
    return classes


def _is_table(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name)) or ("#" in name and Database.at(name) is not None)


def _pairs_in_file(path: AnyPath, dialect: Dialect) -> Iterable[tuple[str | None, str | None]]:
    if not _is_table(os.fspath(path)):
        raise InputError(
            f"`classes=` takes a file or names with commas between, but there is no file {shown(path)!r}."
        )
    # Any word can be a class, so only the usual names below make a header.
    sheet = open_table(Source.at(path), replace(dialect, header=None), "candidates", lambda cell: True)
    columns = [trimmed(column).to_pylist() for column in sheet.read().columns]
    names = sheet.names
    if not sheet.has_header:
        first = [cells[0] or "" for cells in columns]
        if usual_column(first, _DESCRIPTIONS) or plain_name(first[0]) in _NAMES:
            names, columns = first, [cells[1:] for cells in columns]
        elif len(columns[0]) == 1:
            return ((name, None) for name in first)
    by_name = dict(zip(names, columns, strict=True))
    description = usual_column(names, _DESCRIPTIONS)
    name = usual_column(names, _NAMES) or next((each for each in names if each != description), names[0])
    description = description or next(iter(names[names.index(name) + 1 :]), None)
    descriptions = [None] * len(by_name[name]) if description is None else by_name[description]
    return zip(by_name[name], descriptions, strict=True)
