import os
from pathlib import Path

import numpy as np
import pytest
import torch

from fewnode.tables.graph import Graph

# Tests run in parallel processes, where PyTorch's own threads only get in each other's way.
torch.set_num_threads(1)
os.environ["FEWNODE_CACHE"] = "off"


@pytest.fixture(scope="session")
def data_dir():
    """The public data, laid out as docs/datasets.md describes."""
    folder = Path(os.environ.get("FEWNODE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data: set FEWNODE_DATA")
    return folder


@pytest.fixture(scope="session")
def planted():
    """Makes an easy (graph, classes): both edges and word features follow the classes."""

    def make(n_classes=3, size=30, seed=0, features=True):
        rng = np.random.default_rng(seed)
        classes = rng.permutation(np.repeat(np.arange(n_classes), size))
        n = len(classes)
        same = classes[:, None] == classes
        links = np.triu(rng.random((n, n)) < np.where(same, 8 / size, 0.3 / n), 1)
        own_word = classes[:, None] == np.arange(12 * n_classes) // 12
        words = rng.random(own_word.shape) < np.where(own_word, 0.5, 0.03)
        return Graph.from_arrays(links, words if features else None), classes

    return make


@pytest.fixture
def put(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def links():
    """A graph's edges as {(source id, target id): weight}; the ends of an undirected edge are sorted."""

    def of(graph):
        ids, edges = graph.ids.text.to_pylist(), graph.edge_list()
        order = tuple if graph.directed else lambda pair: tuple(sorted(pair))
        records = zip(edges.row, edges.col, edges.data.tolist(), strict=True)
        return {order((ids[source], ids[target])): weight for source, target, weight in records}

    return of
