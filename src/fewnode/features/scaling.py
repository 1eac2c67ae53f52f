"""From a matrix of raw numbers, perhaps with gaps, to one of the kinds of block."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy.sparse as sp

from fewnode.core import shards
from fewnode.core.errors import InputError
from fewnode.core.graph import Matrix
from fewnode.features.blocks import Block

Form = Literal["counts", "signed counts", "numbers", "vectors"]

NARROW = 32
_DENSEST_COUNTS = 0.4
# Columns whose spreads differ by more than this are in different units.
_SAME_SCALE = 10
# A cell or a row is absurd if it lies this many times as far out as all others but a very few.
# More than those few may be a rare class, which must stay apart.
_ABSURD_CELL, _ABSURD_ROW = 100, 5
_FEW, _FEW_SHARE = 2, 0.002
# A row of nines marks a gap if it lies this many times the range of the other values away.
_FAR_MARK = 5
# Counts may have a negative value in this share of the rows, where it is taken for a gap.
_NEGATIVE_SLIPS = 0.01
# The square of a larger one may not fit float32.
_LARGEST_COUNT = 1e15
_CELLS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Scaling:
    """`signed counts` are a wide sparse matrix with negative entries, which become counts of their own.

    `arrays` hold the statistics of `numbers`, and the bounds that keep an absurd value from ruling the rest.
    """

    form: Form
    width: int
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def fit(cls, matrix: Matrix, form: Form | None = None) -> "Scaling":
        width = matrix.shape[1]
        if form is None and not isinstance(matrix, np.ndarray) and _is_sparse(matrix):
            return cls("signed counts" if shards.total(np.sum(matrix.data < 0)) else "counts", width)
        matrix = _dense(matrix)
        if form != "numbers":
            lengths = _lengths(matrix)
            usual = _usual(shards.joined(lengths))
            form = form or _choose_form(matrix, lengths > _ABSURD_ROW * usual)
        if form == "vectors":
            return cls(form, width, {"usual": np.array([usual])})
        return cls(form, width, _fit_numbers(matrix) if form == "numbers" else {})

    def apply(self, matrix: Matrix, name: str) -> Block:
        """A value that is not finite is a gap."""
        if self.form == "numbers":
            return Block(name, "numbers", _standardised(_dense(matrix), **self.arrays))
        if self.form == "vectors":
            return Block(name, "vectors", _filled(_dense(matrix), **self.arrays))
        counts = sp.csr_array(matrix, dtype=np.float32)
        if not (sound := np.abs(counts.data) < _LARGEST_COUNT).all():
            counts = counts.copy()
            counts.data[~sound] = 0
            counts.eliminate_zeros()
        if self.form == "signed counts":
            counts = sp.hstack([counts.maximum(0), (-counts).maximum(0)], format="csr")
        elif counts.data.min(initial=0) < 0:
            if np.sum(counts.minimum(0).sum(axis=1) < 0) > _NEGATIVE_SLIPS * shards.node_count(
                counts.shape[0]
            ):
                raise InputError(
                    f"{name!r} has negative values, but the model was made on counts. Prepare a new model."
                )
            counts = counts.maximum(0)
        return Block(name, "counts", counts)


def _is_sparse(matrix: sp.csr_array) -> bool:
    return matrix.shape[1] > NARROW and _is_mostly_zero(matrix.nnz, matrix)


def _is_mostly_zero(n_values: int, matrix: Matrix) -> bool:
    return shards.total(n_values) < _DENSEST_COUNTS * shards.node_count(matrix.shape[0]) * matrix.shape[1]


def _has_few_negatives(matrix: np.ndarray) -> bool:
    most, slips = _NEGATIVE_SLIPS * shards.node_count(len(matrix)), 0
    for block in _blocks(matrix):
        if (slips := slips + int((block < 0).any(axis=1).sum())) > most:
            break
    return shards.total(slips) <= most


def _choose_form(matrix: np.ndarray, absurd: np.ndarray) -> Form:
    counts = _has_few_negatives(matrix) and _is_mostly_zero(int(np.count_nonzero(matrix)), matrix)
    if counts and matrix.shape[1] > NARROW:
        return "counts"
    spreads = np.sort(_spreads(matrix[~absurd] if absurd.any() else matrix))
    spreads = spreads[spreads > 0]
    if len(spreads) and spreads[-1] > _SAME_SCALE * spreads[(len(spreads) - 1) // 2]:
        return "numbers"
    return "counts" if counts else "vectors"


def _spreads(matrix: np.ndarray) -> np.ndarray:
    """Roughly each column's standard deviation, in one pass; a gap counts as 0."""
    sums, squares = np.zeros((2, matrix.shape[1]))
    for block in _blocks(matrix):
        block = block.astype(np.float64)
        if not np.isfinite(block.sum()):
            block[~np.isfinite(block)] = 0
        sums += block.sum(axis=0)
        squares += np.einsum("ij,ij->j", block, block)
    mean, square = shards.total(np.stack([sums, squares])) / shards.total(len(matrix))
    variances = square - mean**2
    return np.sqrt(np.where(variances > 1e-12 * square, variances, 0))


def _lengths(matrix: np.ndarray) -> np.ndarray:
    """The length of each row, in which a gap counts as 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.einsum("ij,ij->i", matrix, matrix).astype(np.float64)
        odd = ~np.isfinite(squares)
        squares[odd] = np.square(np.nan_to_num(matrix[odd], posinf=0, neginf=0), dtype=np.float64).sum(axis=1)
    return np.sqrt(squares)


def _usual(distances: np.ndarray) -> float:
    """What all but the greatest few stay under. Zeros do not count, or a rare flag would be absurd."""
    distances = distances[distances > 0]
    if not (count := len(distances)):
        return np.inf
    place = count - 1 - min(max(_FEW, int(_FEW_SHARE * count)), (count - 1) // 2)
    return float(np.partition(distances, place)[place])


def _fit_numbers(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """asinh about the median is straight among usual values and tames the tails of prices and counts.

    Absurd values have no part in the statistics, and are cut to the furthest of the others.
    """
    statistics, marks = np.zeros((6, matrix.shape[1])), np.full(matrix.shape[1], np.inf)
    for number, column in enumerate(matrix.T):
        # Sorted, so that the sums come out the same in any order of rows.
        values = np.sort(shards.joined(column[np.isfinite(column)])).astype(np.float64)
        marks[number] = _gap_mark(values)
        values = values[values != marks[number]]
        if len(values) and values[0] < values[-1]:
            median = values[len(values) // 2]
            reach = _ABSURD_CELL * _usual(np.abs(values - median))
            sane = values[np.abs(values - median) <= reach]
            least = sane[0] if sane[0] > values[0] else median - reach
            most = sane[-1] if sane[-1] < values[-1] else median + reach
            low, centre, high = np.quantile(sane, [0.25, 0.5, 0.75])
            spread = (high - low) or np.abs(sane - centre).mean()
            bent = np.arcsinh((sane - centre) / spread)
            statistics[:, number] = centre, 1 / spread, bent.mean(), 1 / bent.std(), least, most
    names = ("centre", "stretch", "mean", "scale", "least", "most", "mark")
    return dict(zip(names, (*statistics.copy(), marks), strict=True))


def _gap_mark(values: np.ndarray) -> float:
    """Of sorted values, one such as -9999 that lies far beyond all others, however often it occurs."""
    for mark in (*values[:1], *values[-1:]):
        if re.fullmatch(r"-?9{3,}\.0", str(mark)) and len(others := values[values != mark]):
            span = others[-1] - others[0]
            if span and abs(mark - np.median(others)) > _FAR_MARK * span:
                return mark
    return np.inf


def _standardised(
    matrix: np.ndarray,
    centre: np.ndarray,
    stretch: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    least: np.ndarray | float = -np.inf,
    most: np.ndarray | float = np.inf,
    mark: np.ndarray | float = np.inf,
) -> np.ndarray:
    result = np.empty(matrix.shape, dtype=np.float32)
    for block, out in zip(_blocks(matrix), _blocks(result), strict=True):
        with np.errstate(invalid="ignore", over="ignore"):
            bounded = np.where(np.isfinite(block) & (block != mark), np.clip(block, least, most), np.nan)
            values = (np.arcsinh((bounded - centre) * stretch) - mean) * scale
        # A row of zeros means that nothing is known, which a value at the mean must not pass for.
        out[:] = np.where(np.isfinite(values), np.where(values == 0, 1e-6 * (scale > 0), values), 0)
    return result


def _filled(matrix: np.ndarray, usual: np.ndarray | float = np.inf) -> np.ndarray:
    """An absurd row shrinks to the `usual` length. Gaps become their column's mean, a row of gaps zeros."""
    lengths = _lengths(matrix)
    if (absurd := lengths > _ABSURD_ROW * usual).any():
        matrix = matrix.copy()
        with np.errstate(invalid="ignore"):
            matrix[absurd] = matrix[absurd] * (usual / lengths[absurd])[:, None]
    if all(shards.each(all(np.isfinite(block).all() for block in _blocks(matrix)))):
        return matrix.astype(np.float32, copy=False)
    known = np.isfinite(matrix)
    sums, counts = matrix.sum(axis=0, where=known, dtype=np.float64), known.sum(axis=0)
    means = shards.total(sums) / np.maximum(shards.total(counts), 1)
    return np.where(known, matrix, means.astype(np.float32)).astype(np.float32) * known.any(
        axis=1, keepdims=True
    )


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _blocks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    step = max(_CELLS_AT_ONCE // max(matrix.shape[1], 1), 1)
    return (matrix[start : start + step] for start in range(0, len(matrix), step))
