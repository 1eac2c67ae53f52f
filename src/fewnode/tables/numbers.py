"""Numbers as people type them: 1.5, 1,5, 1 234,5, $12, (3), 7 kg."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.tables.columns import Column, matches, trimmed, whole

GAP = r"(?i)^(n/?a|nan|nat|null|none|nil|missing|unknown|[-–—?.]+|\\N|<na>|#n/a|#[a-z/0]+[!?])$"
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_UNIT = r"\d ?(?P<unit>[\pL°%][\pL°/²³]{0,5})$"
# A mark followed by exactly three digits may also separate thousands.
_UNCLEAR = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_MARKED = {
    ".": r"(?i)^[-+]?(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?(e[-+]?\d+)?$",
    ",": r"(?i)^[-+]?(\d*|\d{1,3}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?$",
}


@dataclass(frozen=True, eq=False)
class Numbers:
    """`values` are float64, NaN for a gap. `unread` marks cells that hold something else.

    `guess` says how a cell that can be read in two ways was read; it is empty if there is none.
    """

    values: np.ndarray
    unread: np.ndarray
    decimal: str = "."
    guess: str = ""


def read_numbers(column: Column, decimal: str = ".") -> Numbers:
    """Read a column of any type. `decimal` is the mark to assume where the cells do not show theirs."""
    cells = whole(column)
    kind = cells.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        cells = trimmed(cells)
        if decimal == ",":
            return _read_typed(cells, decimal)
    try:
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return _read_typed(cells, decimal)
    return Numbers(values, np.zeros(len(values), dtype=bool))


def _read_typed(cells: pa.Array, assumed: str) -> Numbers:
    coded = cells.fill_null("NaN").dictionary_encode()
    typed, codes = coded.dictionary, coded.indices.to_numpy()
    bare = _bare(typed)
    fits = {mark: matches(bare, pattern) for mark, pattern in _MARKED.items()}
    decimal = max(fits, key=lambda mark: (fits[mark].sum(), mark == assumed))
    plain = pc.replace_substring(bare, "," if decimal == "." else ".", "")
    plain = pc.if_else(fits[decimal], pc.replace_substring(plain, ",", "."), bare)
    read = matches(plain, _PLAIN)
    values = pc.if_else(read, plain, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    guess = ""
    if fits["."].sum() == fits[","].sum() and (unclear := matches(bare, _UNCLEAR)).any():
        first, other = int(unclear.argmax()), "," if decimal == "." else "."
        guess = f"read {typed[first].as_py()!r} as {values[first]:g} (`decimal='{other}'` if that is wrong)"
    return Numbers(values[codes], (~read & ~matches(typed, GAP))[codes], decimal, guess)


def _bare(typed: pa.Array) -> pa.Array:
    """Without currency, a unit that all cells share, and spaces between thousands; the sign in front."""
    text = pc.utf8_normalize(typed, "NFKC")
    units = pc.extract_regex(text, _UNIT).drop_null().field("unit").unique()
    if len(units) == 1:
        text = pc.replace_substring_regex(text, _UNIT.replace(r"\d", r"(\d)", 1), r"\1")
    for pattern, replacement in (
        (r"\s*\p{Sc}\s*", ""),
        (r"[−–]", "-"),
        (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),
        (r"[ '’](\d{3})\b", r"\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text
