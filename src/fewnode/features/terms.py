"""Counting the words, tags or categories in a column, with Arrow and SciPy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from fewnode.tables.columns import TEXT, Column, as_text, is_list, matches, trimmed, whole

# Ends each stem, to keep it apart from a word of the same letters.
STEM = "*"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_ROWS_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False)
class Terms:
    """`counts[i, j]` is how often row i holds `names[j]`. Names are distinct."""

    names: pa.Array
    counts: sp.csr_array

    def frequencies(self) -> np.ndarray:
        """In how many rows each term is."""
        return np.bincount(self.counts.indices, minlength=len(self.names))

    def over(self, names: pa.Array) -> sp.csr_array:
        """The counts of `names`, in their order; other terms are dropped."""
        return _merged(
            self.counts, pc.index_in(self.names, value_set=names).fill_null(-1).to_numpy(), len(names)
        )


def count_words(column: Column) -> Terms:
    """Runs of letters and digits in lower case, and emoji.

    Scripts written without spaces give their characters and each pair of neighbours.
    """
    return _in_blocks(as_text(column), _words)


def count_words_and_stems(column: Column) -> Terms:
    """Each word, and its first five letters: a stem that needs no knowledge of the language."""
    words = count_words(column)
    stems = _renamed(
        words, lambda names: pc.replace_substring_regex(names, r"^(?:(\pL{5})\pL+|(.+))$", rf"\1\2{STEM}")
    )
    return _beside(words, stems)


def count_tags(column: Column) -> Terms:
    """The items of lists, or of text such as `a|b`, `a; b` and `['a', 'b']`."""
    cells = whole(column)
    if not is_list(cells):
        cells = pc.split_pattern_regex(as_text(cells), "[|;,]")
    return _renamed(_items(cells), lambda names: _folded(pc.utf8_trim(names, "[]{}'\" ")))


def count_categories(column: Column) -> Terms:
    cells = as_text(column)
    present = cells.is_valid().to_numpy(zero_copy_only=False)
    return _renamed(_counted(cells.drop_null(), present), _folded)


def _words(text: pa.Array) -> Terms:
    # Regular expressions are slow, so they see each distinct run between spaces once, not the whole text.
    runs = _items(pc.ascii_split_whitespace(text))
    spaced = pc.utf8_lower(pc.utf8_normalize(runs.names, "NFKC"))
    if not matches(spaced, r"[^a-z0-9]").any():
        return _renamed(runs, lambda _: trimmed(spaced))
    for pattern, replacement in (
        (r"[^\pL\pM\pN\p{So}]+|\x{fe0f}", " "),
        (rf"{_UNSPACED}\pM*|\p{{So}}", r" \0 "),
    ):
        spaced = pc.replace_substring_regex(spaced, pattern, replacement)
    pieces = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(spaced))
    words = _with_pairs(pieces)
    return _renamed(Terms(words.names, sp.csr_array(runs.counts @ words.counts)), trimmed)


def _with_pairs(pieces: pa.Array) -> Terms:
    words = _items(pieces)
    if not (unspaced := matches(words.names, f"^{_UNSPACED}")).any():
        return words
    flat, owner = pieces.flatten(), pc.list_parent_indices(pieces).to_numpy()
    joins = unspaced[pc.index_in(flat, value_set=words.names).to_numpy()]
    first = np.flatnonzero(joins[:-1] & joins[1:] & (owner[:-1] == owner[1:]))
    joined = pc.binary_join_element_wise(flat.take(first), flat.take(first + 1), pa.scalar("", TEXT))
    pairs = _counted(joined, np.bincount(owner[first], minlength=len(pieces)))
    return _beside(words, pairs)


def _beside(left: Terms, right: Terms) -> Terms:
    return Terms(
        pa.concat_arrays([left.names, right.names]), sp.hstack([left.counts, right.counts], format="csr")
    )


def _in_blocks(cells: pa.Array, count: Callable[[pa.Array], Terms]) -> Terms:
    parts = [count(cells[start : start + _ROWS_AT_ONCE]) for start in range(0, len(cells), _ROWS_AT_ONCE)]
    if len(parts) == 1:
        return parts[0]
    coded = pa.concat_arrays([part.names for part in parts]).dictionary_encode()
    codes = np.split(coded.indices.to_numpy(), np.cumsum([len(part.names) for part in parts[:-1]]))
    blocks = [_merged(part.counts, to, len(coded.dictionary)) for part, to in zip(parts, codes, strict=True)]
    return Terms(coded.dictionary, sp.vstack(blocks, format="csr"))


def _items(lists: pa.Array) -> Terms:
    return _counted(
        as_text(lists.flatten()).fill_null(""), pc.list_value_length(lists).fill_null(0).to_numpy()
    )


def _counted(items: pa.Array, lengths: np.ndarray) -> Terms:
    """Row i owns the next `lengths[i]` items. Repeats within a row are not yet added up."""
    coded = items.dictionary_encode()
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32 if len(items) < 2**31 else np.int64)
    entries = (np.ones(len(items), dtype=np.float32), coded.indices.to_numpy(), indptr)
    return Terms(coded.dictionary, sp.csr_array(entries, shape=(len(lengths), len(coded.dictionary))))


def _renamed(terms: Terms, rename: Callable[[pa.Array], pa.Array]) -> Terms:
    """Terms that get one name are added up, and those that get null are dropped."""
    coded = rename(terms.names).dictionary_encode()
    codes = coded.indices.fill_null(-1).to_numpy()
    return Terms(coded.dictionary, _merged(terms.counts, codes, len(coded.dictionary)))


def _merged(counts: sp.csr_array, destination: np.ndarray, width: int) -> sp.csr_array:
    """Add each column into its `destination`, or drop it if that is -1."""
    kept = destination >= 0
    indptr = np.concatenate([[0], np.cumsum(kept)]).astype(np.int32)
    moves = (np.ones(indptr[-1], dtype=np.float32), destination[kept].astype(np.int32), indptr)
    return sp.csr_array(counts @ sp.csr_array(moves, shape=(len(destination), width)))


def _folded(names: pa.Array) -> pa.Array:
    return trimmed(pc.utf8_lower(pc.utf8_normalize(names, "NFKC")))
