"""Edge weights as methods use them.

Long-tailed weights, such as sums of money, let one edge drown a node's others. That helps only as far as
heavier edges stay within communities more than lighter ones do, which can be measured without labels.
"""

import numpy as np
import scipy.sparse as sp

from fewnode.core import shards

# Weights are long-tailed if their 95th percentile is this many times their median, and if they go on
# growing, as scores near a ceiling do not: the 99th is this many times the 80th.
_LONG_TAIL, _STILL_GROWING = 3.0, 1.5
# Of other weights, none counts for more than this many times the median.
_HEAVIEST = 10.0
# How many times more the heavier half of long-tailed edges may count than the lighter. The steps are
# coarse so that a few new edges seldom change the choice, and the least still breaks ties.
_CONTRASTS = np.array([1.1, 2, 4, 8, 16])
_QUANTILES = 201
# Fewer edges can show nothing, and more than `_ENOUGH` need not be held out.
_FEWEST, _ENOUGH = 100, 20_000
_FOLDS, _STEPS = 5, 12
_STANDARD_ERRORS = 3.5


def tamed(edges: sp.coo_array, keys: np.ndarray) -> np.ndarray:
    """The weights of `edges`, in the same order and of a moderate range. `keys` are the nodes' hashes."""
    weights = edges.data
    if are_equal(weights):
        return weights
    count = shards.total(len(weights))
    quantiles = _at_ranks(weights, np.linspace(0, count - 1, _QUANTILES).astype(int))
    median, high, higher, highest = np.quantile(quantiles, [0.5, 0.8, 0.95, 0.99]).astype(np.float32)
    if higher <= _LONG_TAIL * median or highest <= _STILL_GROWING * high or count < _FEWEST:
        return np.minimum(weights / median, _HEAVIEST)
    # Equal weights share the middle of their ranks.
    values, starts, counts = np.unique(quantiles, return_index=True, return_counts=True)
    ranks = ((starts + counts / 2) / _QUANTILES).astype(np.float32)[np.searchsorted(values, weights)]
    contrast = _contrast(sp.csr_array((ranks, edges.coords), shape=edges.shape), keys)
    return np.float32(contrast) ** (2 * ranks - 1)


def are_equal(weights: np.ndarray) -> bool:
    ends = shards.joined(np.array([weights.min(), weights.max()]) if len(weights) else weights)
    return not len(ends) or ends.min() == ends.max()


def _at_ranks(weights: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Those places of all shards' sorted weights, found bit by bit: a positive float sorts as its bits."""
    ordered = np.sort(weights)
    if shards.is_whole():
        return ordered[ranks]
    bits, found = ordered.view(np.int32), np.zeros(len(ranks), dtype=np.int32)
    for place in reversed(range(31)):
        trial = found | 1 << place
        found = np.where(shards.total(np.searchsorted(bits, trial)) <= ranks, trial, found)
    return found.view(np.float32)


def _contrast(ranks: sp.csr_array, keys: np.ndarray) -> float:
    """How many times more alike the ends of heavy edges are than those of light ones."""
    likeness, held_ranks = _held_out_likeness(sp.coo_array(ranks.maximum(shards.transposed(ranks))), keys)
    is_heavy = held_ranks > held_ranks.mean()
    if is_heavy.all() or not is_heavy.any():
        return _CONTRASTS[0]
    heavy, light = likeness[is_heavy], likeness[~is_heavy]
    error = likeness.std() * np.sqrt(1 / len(heavy) + 1 / len(light))
    if heavy.mean() - light.mean() <= _STANDARD_ERRORS * error:
        return _CONTRASTS[0]
    ratio = (heavy.mean() - min(light.mean(), 0)) / max(light.mean(), error)
    return _CONTRASTS[np.abs(np.log(_CONTRASTS / ratio)).argmin()]


def _held_out_likeness(edges: sp.coo_array, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For some `edges`, the cosine of their ends after a diffusion along the others, and their ranks.

    Each is listed both ways. It has no part in its own likeness, so mere noise shows no contrast.
    """
    folds = (keys[edges.row] + shards.joined(keys)[edges.col]) % np.uint64(_FOLDS)
    noise = np.unpackbits((keys >> np.uint64(56)).astype(np.uint8)[:, None], axis=1).astype(np.float32)
    upward, n_edges = edges.row + shards.first_row() < edges.col, shards.total(edges.nnz) // 2
    n_linked = shards.total(np.count_nonzero(np.bincount(edges.row)))
    likeness, ranks = [], []
    for fold in range(min(_FOLDS, _ENOUGH * _FOLDS // n_edges + 1)):
        kept, held = folds != fold, np.flatnonzero((folds == fold) & upward)
        step = shards.total(len(held)) // _ENOUGH + 1
        held = held[-shards.before(len(held)) % step :: step]
        rest = sp.csr_array((edges.data[kept] ** 2, (edges.row[kept], edges.col[kept])), shape=edges.shape)
        places = _diffused(noise, rest, n_linked)
        here, there = (
            shards.joined(places[edges.row[held]]),
            shards.gather(places, shards.joined(edges.col[held])),
        )
        likeness.append((here * there).sum(axis=1))
        ranks.append(shards.joined(edges.data[held]))
    return np.concatenate(likeness), np.concatenate(ranks)


def _diffused(signals: np.ndarray, links: sp.csr_array, n_linked: int) -> np.ndarray:
    """Unit rows that are alike within a community. Each degree gains the mean, which mutes dangling parts."""
    degrees = links.sum(axis=1) + np.float32(1e-9)
    volume = np.float32(shards.total(degrees.sum(dtype=np.float64)))
    mean = volume / np.float32(n_linked)
    for _ in range(_STEPS):
        signals = (links @ shards.joined(signals) + mean / 4 * signals) / (degrees + mean)[:, None]
        signals -= shards.total(degrees @ signals) / volume
    return signals / (np.linalg.norm(signals, axis=1, keepdims=True) + np.float32(1e-30))
