"""Random numbers keyed to node ids, so that they survive a change of rows."""

import numpy as np

from fewnode.core import shards


def scramble(keys: np.ndarray, seed: int) -> np.ndarray:
    """A uint64 for each key that looks independent for each seed (the SplitMix64 finaliser)."""
    bits = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def random_signs(keys: np.ndarray, width: int, seed: int) -> np.ndarray:
    """(len(keys), width) float32 of +1 and -1."""
    seeded = scramble(keys, seed)
    words = np.stack([scramble(seeded, word) for word in range(-(-width // 64))], axis=1)
    signs = np.unpackbits(words.view(np.uint8), axis=1, count=width).astype(np.float32)
    signs *= 2
    signs -= 1
    return signs


def sample_rows(keys: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Positions of at most `count` keys, drawn without replacement, in random order."""
    order = scramble(keys, seed)
    kept = np.argpartition(order, count)[:count] if count < len(keys) else np.arange(len(keys))
    return kept[np.argsort(order[kept])]


def sample_nodes(keys: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`sample_rows` of the whole graph, from the keys of a shard's nodes."""
    own = sample_rows(keys, count, seed)
    return shards.joined(own + shards.first_row())[sample_rows(shards.joined(keys[own]), count, seed)]
