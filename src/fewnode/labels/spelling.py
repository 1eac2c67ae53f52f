"""Class names as people type them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from fewnode.core.errors import InputError, some
from fewnode.core.limits import MAX_CLASSES

_MARKS_OF_GAPS = (
    "?",
    "-",
    "-1",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "unknown",
    "unlabelled",
    "unlabeled",
)


def settle_classes(
    names: Sequence[Hashable], where: Callable[[int], str], keep_spelling: bool
) -> tuple[list[Hashable], list[str]]:
    """The names with their spellings merged, and notes on that. `where` places `names[i]` for a message."""
    counts = Counter(names)
    spelling, notes = ({}, []) if keep_spelling else _commonest_spellings(counts)
    names = [spelling.get(name, name) for name in names]
    classes = dict.fromkeys(names)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{where(0)}: there are {len(classes):,} classes, such as {some(classes, 3)}, and the limit "
            f"is {MAX_CLASSES:,}. Check that this column holds the classes (`class_column=`)."
        )
    for name in classes:
        if isinstance(name, str) and _is_several(name, classes):
            raise several_classes(where(names.index(name)), name)
    if marks := [name for name in classes if str(name).casefold() in _MARKS_OF_GAPS]:
        notes.append(f"Took {some(marks)} as a class. Where the class is unknown, leave the cell blank")
    return names, notes


def several_classes(where: str, cell: object) -> InputError:
    return InputError(
        f"{where}: {cell!r} gives one node several classes, and fewnode takes one for each. Keep one."
    )


def _commonest_spellings(counts: Counter[Hashable]) -> tuple[dict[Hashable, Hashable], list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for name in counts:
        if isinstance(name, str):
            groups[unicodedata.normalize("NFC", " ".join(name.split()).casefold())].append(name)
    spelling: dict[Hashable, Hashable] = {}
    notes = []
    for typed in groups.values():
        votes: Counter[str] = Counter()
        for name in sorted(typed):
            votes[name.strip()] += counts[name]
        chosen = max(votes, key=lambda name: (votes[name], not name.isupper()))
        spelling |= dict.fromkeys(typed, chosen)
        if len(typed) > 1:
            others = some(sorted(set(typed) - {chosen}))
            notes.append(
                f"Merged the spellings {others} into the class {chosen!r} (`keep_spelling=` keeps them apart)"
            )
    return spelling, notes


def _is_several(name: str, classes: dict[Hashable, None]) -> bool:
    """`Food, drink` is one class, unless its parts are classes of their own."""
    if re.fullmatch(r"""\[\s*(['"]).*\1\s*,\s*(['"]).*\2\s*\]""", name):
        return True
    parts = [part.strip() for part in re.split("[;|,]", name)]
    return len(parts) > 1 and all(part in classes for part in parts)
