"""What `auto` says of its paths: which it relied on, and which node a prediction shares with a label."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fewnode.core.prediction import Review
from fewnode.methods.auto.relations.paths import Path
from fewnode.methods.auto.relations.projection import MOST_FELLOWS, shared_nodes
from fewnode.methods.auto.relations.selection import Choice
from fewnode.methods.auto.relations.viewpoint import Viewpoint
from fewnode.ops.metapaths import entry_rows

# Evidence of so many standard errors ranks the paths. Below it, their shares of the links do.
CLEAR = 2.0
# A second path is named if it has this share of the first one's part.
WORTH_NAMING = 0.25
PAIRS_AT_ONCE = 65_536


def ranked_paths(paths: list[Path], choice: Choice) -> list[tuple[Path, float]]:
    """The paths in use and the part that each plays, the largest first."""
    used = np.flatnonzero(choice.weights)
    parts = choice.evidence[used]
    if not (parts > CLEAR).any():
        parts = choice.weights[used] * [paths[number].first.matrix.nnz for number in used]
    return [(paths[used[place]], parts[place]) for place in np.argsort(-parts, kind="stable")]


def describe_paths(paths: list[Path], choice: Choice) -> str:
    ranked = ranked_paths(paths, choice)
    named = [path.name for path, part in ranked[:2] if part >= WORTH_NAMING * ranked[0][1]]
    note = f"Relied mostly on {', then on '.join(named)}."
    # A relation is named once, by its shortest path.
    seen, left_out = {path.first for path, _ in ranked}, []
    for path in paths:
        if path.first not in seen:
            seen.add(path.first)
            left_out.append(path.name)
    if len(left_out) > 2:
        left_out[1:] = [f"{len(left_out) - 1:,} more"]
    return f"{note} Left out {' and '.join(left_out)}." if left_out else note


def typed_review(review: Review, viewpoint: Viewpoint, choice: Choice) -> Review:
    """The review of a fit to a projection, in the graph's own rows and with a note on the paths."""
    rows, notes = viewpoint.schema.home.rows, review.notes
    if choice.weights.any():
        # The first note names the views that were relied on. Without features it has nothing to add.
        views = (
            [f"With those links, {notes[0][0].lower()}{notes[0][1:]}"] if viewpoint.features.blocks else []
        )
        notes = (describe_paths(viewpoint.paths, choice), *views, *notes[1:])
    return replace(
        review,
        notes=notes,
        doubtful={int(rows[place]): target for place, target in review.doubtful.items()},
        unseen=tuple(replace(group, row=int(rows[group.row])) for group in review.unseen),
    )


def shared_neighbours(
    viewpoint: Viewpoint, choice: Choice, rows: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """For each pair of rows, a node that both reach along a path in use, or -1.

    The path is the one most relied on, and the node the one that the fewest others reach.
    """
    schema, found = viewpoint.schema, np.full(len(rows), -1)
    for path in (path for path, _ in ranked_paths(viewpoint.paths, choice) if path.shared):
        ends = shared_nodes(path, MOST_FELLOWS, viewpoint.seed)
        rarity = 1 / np.bincount(ends.indices, minlength=ends.shape[1]).clip(min=1)
        wanted = np.flatnonzero(schema.at_home[rows] & (found < 0))
        for pairs in np.array_split(wanted, len(wanted) // PAIRS_AT_ONCE + 1):
            both = _in_common(ends, schema.places[rows[pairs]], schema.places[sources[pairs]], rarity)
            met = np.diff(both.indptr) > 0
            if met.any():
                found[pairs[met]] = path.last.rows[both[met].argmax(axis=1)]
    return found


def _in_common(ends: sp.csr_array, rows: np.ndarray, sources: np.ndarray, values: np.ndarray) -> sp.csr_array:
    """(pairs, columns): `values` where both rows of `ends` have one. A source's long row is never copied."""
    both = ends[rows]
    if both.nnz:
        both.data = values[both.indices] * (ends[sources[entry_rows(both)], both.indices] > 0)
        both.eliminate_zeros()
    return both
