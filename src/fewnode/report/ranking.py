"""The report of a search for nodes like some examples."""

from os import PathLike

import numpy as np

from fewnode.active.suggest import with_embeddings
from fewnode.core.prediction import Status
from fewnode.questions import Ranking
from fewnode.report.frame import Frame
from fewnode.report.outcome import ABSENT, Outcome, membership

SHORTLIST, MOST_EXAMPLES, HEAD = 8, 200, 9_000
# The map's colour fades over this share of the nodes.
FADING_SHARE = 0.15


def write_ranking_report(ranking: Ranking, path: str | PathLike) -> None:
    prepared, like, unlike, rows = ranking.examples.prepared, ranking.like, ranking.unlike, ranking.rows
    graph, examples = prepared.graph, np.concatenate([like, unlike]).astype(np.int64)
    among = np.arange(graph.n_nodes)
    if graph.kinds is not None:
        among = among[np.isin(graph.kinds.codes, graph.kinds.codes[np.concatenate([examples, rows])])]
    ranks = np.zeros(graph.n_nodes, dtype=np.int64)
    ranks[rows] = np.arange(1, len(rows) + 1)
    status = np.where(ranks, Status.PREDICTED, ABSENT).astype(np.int8)
    status[examples] = Status.GIVEN
    sides = np.repeat([0, 1], [len(like), len(unlike)])
    strength = rank_strength(ranks, len(among))
    outcome = Outcome(membership(examples, sides, graph.n_nodes, 2), strength, status)

    shortlists = {"best": rows[:SHORTLIST], "examples": examples[:MOST_EXAMPLES]}
    frame = Frame(prepared, outcome, among, with_embeddings(prepared).embed_rows, shortlists, rows[:HEAD])
    shown = ranks[frame.rows]
    frame.data["nodes"] |= {
        "rank": shown.tolist(),
        "score": np.append(0.0, ranking.scores)[shown].round(3).tolist(),
    }
    frame.data["classes"] = [{"number": 0, "name": "example"}, {"number": 1, "name": "counter-example"}]
    frame.write("ranking.html", path, n_ranked=len(rows), n_like=len(like), n_unlike=len(unlike))


def rank_strength(ranks: np.ndarray, n_nodes: int) -> np.ndarray:
    """How strongly the map colours each rank, from 1 down to 0."""
    return np.exp(-np.square(ranks / (FADING_SHARE * n_nodes)))
