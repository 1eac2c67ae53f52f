"""`auto` on three shards equals `auto` on one. If not, some code breaks a rule of `core/shards.py`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch

from fewnode.core import shards
from fewnode.core.ids import NodeIds
from fewnode.datasets.generated import generate_graph
from fewnode.features.encoder import Encoder
from fewnode.features.guess import guess_uses
from fewnode.methods.auto import Auto
from fewnode.methods.contract import Inputs
from fewnode.methods.tasks import make_task
from fewnode.tables.graph import Graph

N = 400
BOUNDS = np.array([0, 37, 250, N])


def example(kind):
    data, rng = generate_graph(N, 4 * N, 70, n_classes=3), np.random.default_rng(0)
    graph, classes = data.graph, data.targets
    if kind == "directed, without features":
        graph = Graph.from_arrays(sp.triu(graph.adjacency), directed=True)
    if kind == "table":
        words = rng.integers(0, 200, (N, 12)) + 100 * classes[:, None]
        columns = {
            "text": [" ".join(f"w{word} x" for word in row) for row in words],
            "size": np.where(rng.random(N) < 0.1, np.nan, rng.normal(classes, 2)),
            "colour": [f"c{each}" for each in classes + rng.integers(0, 4, N)],
            "joined": [f"{1 + row * 28 // N}/0{1 + row % 9}/2020" for row in range(N)],
        }
        graph = replace(graph, features=None, columns=pa.table(columns))
    return graph, {row: int(classes[row]) for row in range(0, N, 15)}


def part_of(graph, start, stop):
    features = None if graph.features is None else graph.features[start:stop]
    ids, columns = NodeIds(graph.ids.text[start:stop]), graph.columns[start:stop]
    part = replace(graph, ids=ids, adjacency=graph.adjacency[start:stop], columns=columns, features=features)
    vars(part).update(links=graph.links[start:stop], undirected=graph.undirected[start:stop])
    return part


@pytest.mark.parametrize(
    ("kind", "options", "large"),
    [
        ("vectors", {}, False),
        ("vectors", {}, True),
        ("table", {"shares": {0: 0.5}}, False),
        ("directed, without features", {"candidates": range(20, 300)}, False),
    ],
)
def test_three_shards_give_what_one_does(kind, options, large, on_threads, monkeypatch):
    if large:
        monkeypatch.setattr("fewnode.methods.auto.views.store.HALF_PRECISION_NODES", 300)
        monkeypatch.setattr("fewnode.methods.auto.views.store.SAMPLE", 300)
        monkeypatch.setattr("fewnode.ops.sparse.BYTES_AT_ONCE", 30 * N)
        monkeypatch.setattr("fewnode.core.shards.BYTES_A_TURN", 3_000)
    graph, labels = example(kind)
    method, uses, task = Auto(), guess_uses(graph), make_task(graph, labels, **options)

    def classify(part):
        features = Encoder.fit_transform(part, uses=uses)[1]
        encoding = method.encode(Inputs(part, features, torch.device("cpu")))
        fit = method.adapt(encoding, task)
        chances = method.score(encoding, fit, torch.arange(part.n_nodes))
        return chances, (features.notes, fit.review.notes, fit.review.doubtful)

    def work(link):
        with shards.as_shard(shards.Shard(link, BOUNDS)):
            return classify(part_of(graph, *BOUNDS[link.rank : link.rank + 2]))

    expected, said = classify(graph)
    parts, notes = zip(*on_threads(work, 3), strict=True)

    np.testing.assert_allclose(torch.cat(parts), expected, atol=5e-3 if large else 1e-4)
    assert notes == (said,) * 3
