"""Class names as people and spreadsheets spell them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping

from fewnode.core.errors import some

# Shorter names, such as `cat` and `car`, are one letter apart by design.
_SHORTEST_TYPO = 4
# A spelling that is used more often than this is meant.
_MOST_TYPOS = 3


def spelling_key(name: Hashable) -> str:
    """Without case, spare spaces, a full stop, or the point that pandas gives a whole number."""
    text = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    text = text.removesuffix(".") or text
    if re.fullmatch(r"-?\d(\.\d+)?e\+\d{1,2}", text) and float(text).is_integer():
        return str(int(float(text)))
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def merged_spellings(counts: Mapping[Hashable, int]) -> tuple[dict[Hashable, Hashable], list[str]]:
    """For each name, the commonest spelling of its class, and notes on those that had several."""
    groups = defaultdict(list)
    for name in sorted(counts, key=repr):
        groups[spelling_key(name)].append(name)
    spelling: dict[Hashable, Hashable] = {}
    notes = []
    for key, typed in groups.items():
        votes: Counter[Hashable] = Counter()
        for name in typed:
            votes[name.strip() if isinstance(name, str) else name] += counts[name]
        # A whole number is spelt as one, however often it was given a point.
        chosen = max(votes, key=lambda n: (key.isdigit() and str(n) == key, votes[n], not str(n).isupper()))
        spelling |= dict.fromkeys(typed, chosen)
        if len(typed) > 1:
            others = some(name for name in typed if name != chosen)
            notes.append(
                f"Merged the spellings {others} into the class {chosen!r} (`keep_spelling=` keeps them apart)"
            )
    return spelling, notes


def spelt_like(
    names: Iterable[Hashable], classes: Iterable[Hashable], keep_spelling: bool
) -> dict[Hashable, Hashable]:
    """For each of `names`, the one of `classes` that it spells, or else itself. "7" spells 7.

    So does "007", where neither side has both: a spreadsheet has then stripped the zeros from one.
    """
    names, classes = dict.fromkeys(names), dict.fromkeys(classes)
    found = {name: name for name in names if name in classes}
    for key in (str,) if keep_spelling else (str, spelling_key, _without_zeros):
        keys, theirs = {name: key(name) for name in names}, Counter(map(key, classes))
        by_key = {key(name): name for name in classes if theirs[key(name)] == 1}
        if key is _without_zeros:
            ours = Counter(keys.values())
            by_key = {text: name for text, name in by_key.items() if ours[text] == 1}
        found = {name: by_key[text] for name, text in keys.items() if text in by_key} | found
    return {name: found.get(name, name) for name in names}


def typo_notes(counts: Mapping[Hashable, int]) -> list[str]:
    """Rare classes that have one letter more, fewer, changed or moved, compared with another."""
    by_remainder = defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], str(name))):
        text = spelling_key(name)
        words = re.finditer(rf"[^\W\d_]{{{_SHORTEST_TYPO},}}", text)
        places = [place for word in words for place in range(*word.span())]
        for remainder in {text, *(text[:place] + text[place + 1 :] for place in places)}:
            by_remainder[remainder].append(name)
    meant = {
        name: commonest
        for commonest, *others in by_remainder.values()
        for name in others
        if counts[name] <= _MOST_TYPOS and spelling_key(name) != spelling_key(commonest)
    }
    return [
        f"The class {name!r} is one typo from {meant[name]!r}. If they are one class, correct its labels"
        for name in counts
        if name in meant
    ]


def _without_zeros(name: Hashable) -> str:
    return re.sub(r"^0+(?=\d+$)", "", spelling_key(name))
