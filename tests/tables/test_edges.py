import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from fewnode import Graph, InputError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Sparse")


def weights(graph):
    return graph.edge_list().data.tolist()


@pytest.mark.parametrize(
    ("text", "now", "first_rules"),
    [
        ("source,target\na,b\na,b\nb,c\nc,b\n", [2, 1], [1, 1]),
        ("source,target,weight\na,b,2\na,b,3\nb,c,4\nc,b,4\n", [5, 4], [3, 4]),
        ("protein1,protein2,homology,combined_score\na,b,1,900\nb,c,2,150\n", [900, 150], [1, 1]),
        ("source,target,Similarity\na,b,0.5\nb,c,0.25\n", [0.5, 0.25], [1, 1]),
        ("source,target,score\na,b,0.5\nb,c,-0.25\n", [1, 1], [1, 1]),
        ("source,target,score\na,b,2\nb,c,n/a\nc,d,4\n", [2, 3, 4], [1, 1, 1]),
        ("source,target,a_score,b_score\na,b,2,3\nb,c,4,5\n", [1, 1], [1, 1]),
    ],
)
def test_weights(read, text, now, first_rules):
    assert (weights(read(text)), weights(read(text, rules=1))) == (now, first_rules)


def table(**columns):
    rng = np.random.default_rng(0)
    makers = {
        "key": lambda: np.arange(1, 61),
        "text": lambda: [f"a title {number}" for number in rng.permutation(60)],
        "few": lambda: rng.choice(["red", "green", "blue"], 60),
        "number": lambda: rng.integers(1, 50, 60),
        "real": lambda: rng.random(60),
    }
    return pd.DataFrame({name: makers[kind]() for name, kind in columns.items()})


@pytest.mark.parametrize(
    "frame",
    [
        table(id="key", title="text"),
        table(id="key", age="number", income="number"),
        table(id="key", math_score="number", reading_score="number"),
        table(id="key", x1="number", x2="number", x3="number"),
        table(id="key", country="few", city="few"),
        table(id="key", title="text", author_id="number", year="number"),
        table(title="text", id="key", price="real"),
        table(user_id="key", age="number", country="few"),
        table(user_id="key", country="few", age="number"),
        table(paper="key", abstract="text"),
        table(sku="text", colour="few", price="real"),
    ],
    ids=lambda frame: ",".join(frame.columns),
)
def test_a_node_table_given_as_the_graph(read, frame):
    graph = read(frame)
    assert (graph.n_nodes, graph.n_edges, graph.columns.num_columns) == (60, 0, frame.shape[1] - 1)
    assert graph.ids.text == read(None, frame).ids.text


@pytest.mark.parametrize(
    "frame",
    [
        table(id="key", parent_id="number"),
        table(employee="key", boss="number"),
        table(von="key", nach="number"),
        table(user_id="key", group_id="number"),
        table(person="text", city="few"),
        table(a="text", b="few", weight="real"),
        table(order_id="key", customer_id="number", product_id="number"),
        table(id="key", user="number", movie="few", stars="number"),
        table(id="key", user1="number", user2="number"),
    ],
    ids=lambda frame: ",".join(frame.columns),
)
def test_edges_with_a_distinct_column_stay_edges(read, frame):
    assert read(frame).n_edges > 40


def test_the_ends_among_other_columns(read):
    graph = read(table(time="number", rating_id="key", userId="number", stars="number", movieId="number"))
    assert graph.kinds.names == ("user", "movie")
    trips = read(table(bike_id="number", start_station_id="number", end_station_id="number"))
    assert "from 'start_station_id' to 'end_station_id'" in trips.notes[0]
    assert read(":START_ID,role,:END_ID\na,x,b\n").ids.text.to_pylist() == ["a", "b"]


def test_a_label_file_among_the_edges(read):
    with pytest.raises(InputError, match=r"b.csv is given as edges, but looks like labels.*`labels=`"):
        read({"a.csv": "source,target\na,b\n", "b.csv": "node,label\na,x\nb,y\n"})


def test_nothing_to_read(read):
    with pytest.raises(InputError, match="nothing to read"):
        read()


@pytest.mark.parametrize("name", ["weight", "Weight", "value"])
def test_networkx_weights(name):
    network = nx.Graph([("a", "b", {name: np.float32(2), "cost": 5}), ("b", "c")])
    network.nodes["a"]["weight"] = 70
    graph = Graph.from_networkx(network)
    assert (weights(graph), graph.columns["weight"][0].as_py()) == ([2, 1], 70)
    assert weights(Graph.from_networkx(network, weight="cost")) == [5, 1]
    assert weights(Graph.from_networkx(network, weight=None)) == [1, 1]
    with pytest.raises(InputError, match="no column 'price'"):
        Graph.from_networkx(network, weight="price")


def test_pyg_adj_t_and_tensor_ids():
    pyg = pytest.importorskip("torch_geometric")
    data = pyg.data.Data(
        edge_index=torch.tensor([[0, 0], [1, 2]]), edge_weight=torch.tensor([2.0, 3]), num_nodes=3
    )
    data.node_ids = torch.tensor([100, 200, 300])
    graph = Graph.from_pyg(pyg.transforms.ToSparseTensor()(data))
    assert graph.adjacency.toarray().tolist() == [[0, 2, 3], [0, 0, 0], [0, 0, 0]]
    assert graph.ids.values(graph.ids.rows(torch.tensor([300, 100]), "labels")).tolist() == [300, 100]
