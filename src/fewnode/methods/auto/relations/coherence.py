"""Each path's weight, found without labels: how alike are the nodes that it joins?

Alike by their features, and by where the other edges place them. A random relation fails both tests.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.methods.auto.relations.paths import Mixture, Path, luck
from fewnode.methods.auto.relations.steps import Step
from fewnode.ops.linalg import principal_components
from fewnode.ops.metapaths import entry_keys, entry_rows, uniform
from fewnode.ops.noise import random_signs

WIDTH = 16
STEPS = 8
# The share of each relation's edges that is held out, and the most edges.
HELD_OUT, MOST_HELD_OUT = 0.15, 20_000
# Paths with less than this share of the best one's likeness are left out.
FAINT = 0.2


def weigh_paths(paths: list[Path], features: Callable[[], Tensor | None], seed: int) -> np.ndarray:
    """A weight from 0 to 1 for each path. `features` gives (nodes, d), if there are any."""
    usual = np.array([not path.doubles_back for path in paths], dtype=float)
    if usual.sum() < 2:
        return usual
    splits = {step: _split(step, seed) for step in {path.first for path in paths}}
    tests = [(path.starting_with(splits[path.first][0]), splits[path.first][1]) for path in paths]

    def likeness(points: Callable[[Path], Tensor]) -> np.ndarray:
        found = np.array(
            [
                0 if path.doubles_back else _likeness(path, held, points(path), luck(paths) + 1)
                for path, held in tests
            ]
        )
        return found / max(found.max(), 1e-12)

    signs = torch.as_tensor(
        random_signs(paths[0].first.start.keys, WIDTH, seed), device=paths[0].first.device
    )
    found = likeness(lambda path: _positions(Mixture([path], np.ones(1)), signs))
    if (described := features()) is not None:
        described = _directions(described - described.mean(0), described.any(1))
        found = np.maximum(found, likeness(lambda _: described))
    # A path that gives each node one group, such as its venue, can be borne out only by the others.
    together = _positions(Mixture([path for path, _ in tests], found if found.any() else usual), signs)
    found = np.maximum(found, likeness(lambda _: together))
    return found * (found >= FAINT) if found.any() else usual


def _split(step: Step, seed: int) -> tuple[Step, Tensor]:
    """The step without some edges, and their ends (2, edges). Paths that share an edge lose it together."""
    draws = uniform(entry_keys(step.links, step.start.keys, step.end.keys), seed)
    held = draws < min(HELD_OUT, MOST_HELD_OUT / step.links.nnz)
    ends = np.stack([entry_rows(step.links)[held], step.links.indices[held]])
    return step.keeping(~held), torch.as_tensor(ends, dtype=torch.int64, device=step.device)


def _positions(walk: Mixture, positions: Tensor) -> Tensor:
    """Lazy steps of the walk, which leave its slowest modes: the graph's communities, whitened."""
    linked = walk.degrees[:, 0] > 0
    for _ in range(STEPS):
        positions = (walk @ positions).lerp_(positions, 0.25)
    mean, variances, axes = principal_components(positions[linked], WIDTH)
    return _directions((positions - mean) @ (axes * variances.rsqrt()), linked)


def _directions(points: Tensor, known: Tensor) -> Tensor:
    return normalize(points, dim=1, eps=1e-30).mul_(known[:, None])


def _likeness(path: Path, held: Tensor, points: Tensor, bar: float) -> float:
    """The mean cosine of a node with those that a held-out edge would join it to, or 0 if it may be luck."""
    here, there = points[held[0]], path.beyond_first(points)[held[1]]
    known = here.any(1) & there.any(1)
    if known.sum() < 2:
        return 0
    here, there = here[known], there[known]
    cosines = ((here - here.mean(0)) * (there - there.mean(0))).sum(1)
    mean = float(cosines.mean())
    return mean if mean > bar * cosines.std() / len(cosines) ** 0.5 else 0
