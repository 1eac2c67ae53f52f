import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fewnode.core.errors import InputError
from fewnode.tables.adjacency import Edges, build_adjacency
from fewnode.tables.graph import Graph

records = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.sampled_from([0, 0.5, 1, 3])))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(records, st.booleans(), st.booleans())
def test_the_rule_for_edges(records, directed, weighted):
    expected = np.zeros((6, 6))
    for source, target, weight in records:
        expected[source, target] += (weight if weighted else 1) * (source != target)
    expected = expected if directed else np.maximum(expected, expected.T)
    sources, targets, weights = np.array(records, dtype=float).reshape(-1, 3).T
    edges = Edges(sources.astype(np.int32), targets.astype(np.int32), weights if weighted else None)
    matrix, _ = build_adjacency(edges, 6, directed)
    np.testing.assert_array_equal(matrix.toarray(), expected)
    assert (matrix.dtype, matrix.indices.dtype, matrix.has_canonical_format) == (np.float32, np.int32, True)
    assert matrix.data.all()


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_extreme_weights_keep_their_ratios(unit):
    graph = Graph.from_arrays(np.array([[0, 2, 1], [0, 0, 0], [0, 0, 0]]) * unit)
    heavier, lighter = graph.edge_list().data
    assert heavier == 2 * lighter > 0


@pytest.mark.parametrize(
    ("adjacency", "features", "message"),
    [
        (np.ones((2, 3)), None, "square"),
        ([[0, -1], [0, 0]], None, "row 0, column 1: the weight is -1"),
        ([[0, np.nan], [0, 0]], None, "the weight is nan"),
        (np.ones((2, 2)), np.ones((3, 2)), "has 3 rows, but the graph has 2 nodes.*transposed"),
        (np.ones((2, 2)), [["a"], ["b"]], "not real numbers"),
        (np.ones((2, 2)), np.full((2, 1), 1e300), "32-bit"),
        (np.ones((0, 0)), None, "no nodes"),
    ],
)
def test_bad_arrays(adjacency, features, message):
    with pytest.raises(InputError, match=message):
        Graph.from_arrays(adjacency, features)


def test_arrays_are_left_as_they_were():
    adjacency = sp.csr_array(np.array([[1, 2], [0, 0]], dtype=np.float32))
    features = sp.csr_array((np.array([0, 1], dtype=np.float32), [0, 1], [0, 2, 2]), shape=(2, 2))
    graph = Graph.from_arrays(adjacency, features, ids=["a", "b"])
    assert (adjacency.nnz, features.nnz, graph.features.nnz) == (2, 2, 1)


def test_tensors():
    graph = Graph.from_arrays(torch.ones(2, 2).to_sparse(), torch.ones(2, 3, dtype=torch.bfloat16))
    assert (graph.n_edges, graph.features.shape) == (1, (2, 3))


@pytest.mark.parametrize(
    "nodes",
    [
        pd.DataFrame({"age": [1, 2]}, index=[30, 10]),
        pd.DataFrame({"age": [1, 2], "who": [30, 10]}),
        pd.DataFrame({"age": [1, 2], "id": [30, 10]}).set_index("id"),
        pa.table({"age": [1, 2], "Node ID": [30, 10]}),
    ],
)
def test_frames_keep_integer_ids(nodes):
    graph = Graph.from_frames([(10, 30), (30, 5)], nodes)
    assert graph.ids.values(np.arange(3)).tolist() == [30, 10, 5]
    assert graph.columns.to_pydict() == {"age": [1, 2, None]}


def test_frames_of_mixed_types():
    edges = pd.DataFrame({"from": [1.0, 2.0], "to": pd.Categorical(["a", "1"])})
    assert Graph.from_frames(edges).ids.text.to_pylist() == ["1", "2", "a"]
    with pytest.raises(InputError, match="row x: the id in column 'from' is empty"):
        Graph.from_frames(pd.DataFrame({"from": [np.nan], "to": [1]}, index=["x"]))


def test_networkx_both_ways():
    network = nx.MultiDiGraph()
    network.add_node((0, 1), topic="x", x=np.ones(2))
    network.add_node(7, topic=3, pos=(1.0, 2.0))
    network.add_edges_from([((0, 1), 7, {"weight": 2}), ((0, 1), 7), (7, 7)])
    graph = Graph.from_networkx(network)
    assert graph.column_types == {"pos": "drawing"}
    back = graph.to_networkx()
    assert list(back.edges(data="weight")) == [((0, 1), 7, 3)]
    assert back.nodes[(0, 1)] == {"topic": "x", "x": [1, 1]}
    with pytest.raises(InputError, match="same id as text"):
        Graph.from_networkx(nx.Graph([(1, "1")]))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("directed", [False, True])
def test_pyg_both_ways(directed):
    pytest.importorskip("torch_geometric")
    graph = Graph.from_arrays([[0, 2, 0], [0, 0, 0], [0, 0, 0]], np.eye(3), directed=directed, ids="abc")
    back = Graph.from_pyg(graph.to_pyg())
    assert (back.directed, back.ids.text.to_pylist()) == (directed, ["a", "b", "c"])
    assert (back.adjacency != graph.adjacency).nnz == 0
    np.testing.assert_array_equal(back.features, np.eye(3))
