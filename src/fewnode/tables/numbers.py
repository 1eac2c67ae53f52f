"""Numbers as people type them: 1.5, 1,5, 1 234,5, $12, USD 12, (3), 7 kg, 1.6K."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.tables.columns import Column, matches, text_bytes, trimmed, whole

GAP = (
    r"(?i)^[(\[<]?(n[./ ]*[acd]\.?|k\. ?a\.?|nan|nat|null|none|nil|missing|unknown|undefined|blank|tb[acd]|"
    r"not? (available|applicable|known|data))[)\]>]?$|^([-–—?.*]+|\\N|#n/a|#nv|#[a-z/0]+[!?])$"
    r"|^0000-00-00[ 0:]*$"
)
_CURRENCY_CODES = (
    "AED ARS AUD BDT BGN BHD BOB BRL BTC BYN CAD CHF CLP CNY COP CRC CZK DKK DOP DZD EGP ETB ETH EUR GBP GEL "
    "GHS GTQ HKD HRK HUF IDR ILS INR IQD IRR ISK JOD JPY KES KRW KWD KZT LKR MAD MXN MYR NGN NOK NPR NZD OMR "
    "PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD THB TND TRY TWD TZS UAH UGX USD UYU VND XAF XOF ZAR "
    "usd eur gbp Fr Ft Kč RM Rp Rs kr lei zł руб 元 円 원"
)
_CODE = rf"(?:{_CURRENCY_CODES.replace(' ', '|')})\.?"
# A class of all letters takes milliseconds to compile, for each column, so this one names what is no letter.
_LETTER = r"[^\x00-\x24\x26-\x40\x5b-\x60\x7b-\x7f’−–]"
_WORD = rf"(?:{_LETTER}+(?:/{_LETTER}+)?\.?|[kc]?m[23]|ft[23])"
_SUFFIX = rf"^(?P<number>.*\d) ?(?P<suffix>{_WORD}(?: {_WORD})?)$"
LIKE_A_NUMBER = (
    rf"^([^A-Za-z]{{0,3}}|-?[A-Z]{{1,3}}\p{{Sc}} ?-?|[-(]?{_CODE}\PN{{0,3}})\p{{Nd}}[^A-Za-z]{{0,40}}"
    r"([eE][-+]?\d+|\D{1,24}[23]?)?$|(?i:^[-+]?inf(inity)?$)"
)
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
# What a cell can be under each decimal mark. Lakhs and crores are grouped in twos.
_MARKED = {
    ".": r"(?i)^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(e[-+]?\d+)?$",
    ",": r"(?i)^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?$",
}
_OTHER_MARK = {".": ",", ",": "."}
# With this many cells such as 1.607 to each such as 1.61, the latter are slips: fractions end in 0 oftener.
_UNCLEAR_TO_A_SLIP = 20
_MAGNITUDES = {
    word: 10.0**power
    for power, words in {
        3: "k thousand tsd 千",
        4: "万 萬 만",
        5: "lakh lakhs",
        6: "M Mm MM mn mln mio mill million millions",
        7: "cr crore crores",
        8: "亿 億 억",
        9: "B bn bln mrd billion billions",
        12: "T tn trillion",
    }.items()
    for word in words.split()
}
_PREFIXES = {"": 1.0, "m": 1e-3, "c": 1e-2, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


@dataclass(frozen=True)
class Notation:
    """How a column's numbers were written. `legacy` is the reading of models saved in format 1."""

    decimal: str = ""
    unit: str = ""
    legacy: bool = False


@dataclass(frozen=True, eq=False)
class Numbers:
    """`values` are float64, NaN for a gap. `unread` marks cells that hold something else.

    `guess` says how a cell that can be read in two ways was read; it is empty if there is none.
    """

    values: np.ndarray
    unread: np.ndarray
    notation: Notation = Notation(".")
    guess: str = ""


def read_numbers(column: Column, decimal: str = ".", known: Notation = Notation()) -> Numbers:
    """Read a column of any type.

    Where the cells do not show their decimal mark, it is the file's, `decimal`, which is empty if the file
    shows none either. `known` is the notation that the column had in an earlier file.
    """
    cells, decimal = whole(column), known.decimal if known.legacy else decimal
    kind = cells.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        cells = trimmed(cells)
        if decimal != "." and ord(".") in text_bytes(cells)[0]:
            return _read_typed(cells, decimal, known)
    try:
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return _read_typed(cells, decimal, known)
    return Numbers(values, np.zeros(len(values), dtype=bool))


def shown_decimal(cells: pa.Array) -> str:
    """The decimal mark that a sample of a file's cells shows; empty if they leave it open."""
    if not len(cells := cells.filter(matches(cells, r"\d[.,]\d"))):
        return ""
    bare = _bare(cells, legacy=False)[0]
    point, comma = (matches(bare, pattern) for pattern in _MARKED.values())
    lead = int(point.sum()) - int(comma.sum())
    return "" if _UNCLEAR_TO_A_SLIP * abs(lead) <= (point & comma).sum() else "." if lead > 0 else ","


def _read_typed(cells: pa.Array, decimal: str, known: Notation) -> Numbers:
    coded = cells.fill_null("NaN").dictionary_encode()
    typed, codes = coded.dictionary, coded.indices.to_numpy()
    bare, suffixes = _bare(typed, known.legacy)
    fits = {mark: matches(bare, pattern) for mark, pattern in _MARKED.items()}
    unclear = fits["."] & fits[","] & matches(bare, "[.,]")
    mark, sure = _decimal_mark(bare, fits, unclear, decimal, known.decimal)
    # A cell that can only be read under the other mark is read so.
    plain = bare
    for each in (mark,) if known.legacy else (_OTHER_MARK[mark], mark):
        pointed = pc.replace_substring(pc.replace_substring(bare, _OTHER_MARK[each], ""), ",", ".")
        plain = pc.if_else(fits[each], pointed, plain)
    values = pc.if_else(matches(plain, _PLAIN), plain, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    factors, unit = _factors(suffixes, np.bincount(codes) * ~np.isnan(values), known, typed)
    with np.errstate(over="ignore"):
        values = values * factors
    guess = ""
    if not sure and unclear.any():
        first = int(unclear.argmax())
        guess = (
            f"read {typed[first].as_py()!r} as {values[first]:g} (`decimal='{_OTHER_MARK[mark]}'` if wrong)"
        )
    return Numbers(
        values[codes], (np.isnan(values) & ~matches(typed, GAP))[codes], Notation(mark, unit), guess
    )


def _bare(typed: pa.Array, legacy: bool) -> tuple[pa.Array, pa.Array]:
    """Each cell without currency, suffix and spaces between thousands, the sign in front; and its suffix."""
    text = pc.utf8_normalize(typed, "NFKC")
    ornaments = [
        (rf"^([-(]?)(?:[A-Z]{{1,3}}\p{{Sc}}|{_CODE}) ?(\PN{{0,2}}\d)", r"\1\2"),
        (rf"(\d|\d ?{_WORD} ) ?{_CODE}(\)?)$", r"\1\2"),
        (r"^[<>~≈≤≥]=? ?|\+$|[.,][-–]+( ?\p{Sc})?$", ""),
        (r"(\d)[_`٬](\d)", r"\1 \2"),
    ]
    for pattern, replacement in (
        *(() if legacy else ornaments),
        (r"\s*\p{Sc}\s*|\s+$", ""),
        (r"[−–]", "-"),
        (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    number, suffix = pc.extract_regex(text, _SUFFIX).flatten()
    return pc.replace_substring_regex(pc.coalesce(number, text), r"[ '’](\d{3})\b", r"\1"), suffix.fill_null(
        ""
    )


def _decimal_mark(
    bare: pa.Array, fits: dict[str, np.ndarray], unclear: np.ndarray, assumed: str, earlier: str
) -> tuple[str, bool]:
    """The mark, and whether the cells leave no doubt. The `unclear` ones, such as 1.607, fit either."""
    lead = int(fits["."].sum()) - int(fits[","].sum())
    in_doubt = bare.filter(unclear)
    used = "," if 2 * matches(in_doubt, ",").sum() > len(in_doubt) else "."
    if not assumed and _UNCLEAR_TO_A_SLIP * abs(lead) < len(in_doubt) and _are_thousands(in_doubt, bare):
        return _OTHER_MARK[used], False
    if lead:
        return "." if lead > 0 else ",", True
    return assumed or earlier or used, False


def _are_thousands(in_doubt: pa.Array, bare: pa.Array) -> bool:
    """A point marks thousands in 1.607 beside 352 and in 1.200 beside 2, but not beside 1607."""
    beside = r"^[-+]?\d{1,3}$" if matches(in_doubt, "0$").any() else r"^[-+]?[1-9]\d\d$"
    return bool(matches(bare, beside).any()) and matches(bare, r"^[-+]?\d{4,}$").sum() < len(in_doubt) / 2


def _factors(
    suffixes: pa.Array, counts: np.ndarray, known: Notation, typed: pa.Array
) -> tuple[np.ndarray, str]:
    """What each cell's suffix multiplies it by, NaN for an unknown one; and the unit of the results."""
    coded = suffixes.dictionary_encode()
    names, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    if known.legacy:
        return np.where(matches(suffixes, ".") & (len(set(names) - {""}) > 1), np.nan, 1.0), ""
    # Alone, `m` is metres and `t` is tonnes.
    counted = bool({"k", "K", "bn"}.intersection(names) or matches(typed, rf"\p{{Sc}}|{_CODE}").any())
    parts = [_split_suffix(name, counted) for name in names]
    seen: dict[str, float] = {}
    for (_, unit), count in sorted(zip(parts, np.bincount(codes, counts), strict=True)):
        seen[unit] = seen.get(unit, 0) + count * bool(unit)
    usual = known.unit or max(seen, key=seen.__getitem__)
    # Among seats such as 1A and 2B, B is no billion.
    lettered = len(usual) == 1 and usual.isupper() and 10 * seen.get(usual, 0) > counts.sum()
    factors = [
        _in_unit(name, usual) or (0 if lettered else magnitude * _in_unit(unit, usual)) or np.nan
        for name, (magnitude, unit) in zip(names, parts, strict=True)
    ]
    return np.array(factors)[codes], usual


def _split_suffix(suffix: str, counted: bool) -> tuple[float, str]:
    """`K views` is a magnitude and a unit."""
    first, _, rest = suffix.replace(".", "").partition(" ")
    spellings = (first, first.lower(), first.upper() if counted else "")
    magnitude = next((_MAGNITUDES[word] for word in spellings if word in _MAGNITUDES), None)
    return (magnitude, rest) if magnitude else (1.0, suffix)


def _in_unit(unit: str, usual: str) -> float:
    """How many of `usual` make one `unit`, as 1,000 g make a kg; 0 if they measure different things."""
    if not unit or unit.lower().removesuffix("s") == usual.lower().removesuffix("s"):
        return 1.0
    ratios = (
        _PREFIXES[own] / _PREFIXES[other]
        for own in ("", unit[:1])
        for other in ("", usual[:1])
        if own in _PREFIXES and other in _PREFIXES and unit[len(own) :] == usual[len(other) :] != ""
    )
    return next(ratios, 0.0)
