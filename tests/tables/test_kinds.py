import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from fewnode import Graph, InputError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SIZES = {"user": 40, "movie": 20, "genre": 5}
LINKS = {"follows": ("user", "user"), "rates": ("user", "movie"), "has": ("movie", "genre")}


def links(name, spell=lambda kind, number: number):
    rng, (start, end) = np.random.default_rng(len(name)), LINKS[name]
    ends = [rng.permutation(np.arange(120) % SIZES[kind] + 1) for kind in (start, end)]
    return [(spell(start, a), spell(end, b)) for a, b in zip(*ends, strict=True) if start != end or a != b]


def coded(kind, number):
    return f"{kind[0]}{number}"


def frames(spell=coded):
    edges = [(*pair, name) for name in LINKS for pair in links(name, spell)]
    nodes = [(spell(kind, number + 1), kind) for kind, size in SIZES.items() for number in range(size)]
    return pd.DataFrame(edges, columns=["source", "target", "type"]), pd.DataFrame(
        nodes, columns=["id", "type"]
    )


def assert_is_the_example(graph):
    assert dict(zip(graph.kinds.names, graph.kinds.counts, strict=True)) == SIZES
    numbers = np.array([int("".join(filter(str.isdigit, node))) for node in graph.ids.text.to_pylist()])
    assert sorted(relation.name for relation in graph.relations) == sorted(LINKS)
    for each in graph.relations:
        start, end = (graph.kinds.names[code] for code in (each.source_kind, each.target_kind))
        assert (start, end) == LINKS[each.name]
        assert set(graph.kinds.codes[each.sources]) == {each.source_kind}
        pair = frozenset if start == end else tuple
        found = zip(numbers[each.sources], numbers[each.targets], strict=True)
        assert set(map(pair, found)) == set(map(pair, links(each.name)))
    related = {
        frozenset(pair) for each in graph.relations for pair in zip(each.sources, each.targets, strict=True)
    }
    assert related == set(map(frozenset, zip(*graph.adjacency.nonzero(), strict=True)))


@pytest.mark.parametrize("name", ["type", ":LABEL", "Node Kind"])
def test_type_columns(read, name):
    edges, nodes = frames()
    assert_is_the_example(read(edges, nodes.rename(columns={"type": name})))


def test_several_labels_a_node(read):
    edges, nodes = frames()
    labels = "Entity;" + nodes.pop("type") + np.where(nodes.index % 7, "", ";New")
    assert_is_the_example(read(edges, nodes.assign(**{":LABEL": labels})))


def test_a_named_type_column_and_nodes_that_only_the_edges_name(read):
    edges, nodes = frames()
    nodes = nodes.rename(columns={"type": "sort"}).drop([3, 45])
    assert read(edges, nodes).kinds is None
    assert_is_the_example(read(edges, nodes, node_type_column="sort"))


@pytest.mark.parametrize("headers", ["named", "plain", "neo4j"])
def test_a_file_for_each_kind_and_relation(read, headers):
    def end(role, kind):
        return {"named": f"{role}_{kind}_id", "plain": role, "neo4j": f":{role.upper()}_ID({kind})"}[headers]

    edges = {
        f"{name}.csv": pd.DataFrame(links(name), columns=[end("start", a), end("end", b)])
        for name, (a, b) in LINKS.items()
    }
    nodes = {
        f"{kind}s.csv": pd.DataFrame({"id": range(1, size + 1), f"{kind} size": size, "note": kind})
        for kind, size in SIZES.items()
    }
    graph = read(edges, nodes)
    assert_is_the_example(graph)
    assert graph.columns["movie size"].to_pylist() == [None] * 40 + ["20"] * 20 + [None] * 5
    assert graph.columns["note"].to_pylist() == [graph.kinds.names[code] for code in graph.kinds.codes]
    assert [each.name for each in read(edges, nodes, edge_types=["has"]).relations] == ["has"]


def test_ids_that_repeat_across_a_type_column(read):
    edges, nodes = frames(lambda kind, number: number)
    assert_is_the_example(read(edges, nodes))
    edges[["source_type", "target_type"]] = [LINKS[name] for name in edges.type]
    assert_is_the_example(read(edges, nodes))
    assert_is_the_example(read(edges))


def test_frames_by_kind():
    edges = {name: pd.DataFrame(links(name, coded)) for name in LINKS}
    nodes = {kind: table[["id"]] for kind, table in frames()[1].groupby("type")}
    assert_is_the_example(Graph.from_frames(edges, nodes))


def test_parts_of_one_table_are_no_kinds(read):
    edges = pd.DataFrame(links("follows"), columns=["source", "target"])
    nodes = pd.DataFrame({"id": range(1, 41), "age": range(40)})
    graph = read(
        {"part-1.csv": edges[:50], "part-2.csv": edges[50:]}, {"old.csv": nodes[:9], "new.csv": nodes[9:]}
    )
    assert (graph.kinds, graph.relations, graph.columns["age"].null_count) == (None, None, 0)


@pytest.mark.parametrize("n_values", [2, 5, 40])
@pytest.mark.parametrize("same_class", [0, 0.9])
def test_a_type_that_the_edges_do_not_respect(n_values, same_class):
    rng = np.random.default_rng(0)
    ends = rng.integers(200, size=(600, 2))
    inside = rng.random(600) < same_class
    ends[inside, 1] += ends[inside, 0] % n_values - ends[inside, 1] % n_values
    graph = Graph.from_frames(ends, pd.DataFrame({"id": range(200), "type": np.arange(200) % n_values}))
    assert (graph.kinds, graph.relations) == (None, None)


def test_kinds_go_with_their_column():
    graph = Graph.from_frames(*frames())
    for plain in (graph.without_columns(["type"]), graph.select(ignore="type"), graph.with_rules(1)):
        assert (plain.kinds, plain.relations) == (None, None)
        assert not any("Kinds" in note for note in plain.notes)


def test_one_kind_with_several_relations(read):
    graph = read("a likes b\nb likes c\nc likes a\nb hates a\n" * 2)
    assert graph.kinds is None
    assert [(each.name, each.weights.tolist()) for each in graph.relations] == [
        ("hates", [2]),
        ("likes", [2] * 3),
    ]


def test_networkx_both_ways():
    edges, nodes = frames()
    network = nx.MultiGraph()
    network.add_nodes_from((node, {"type": kind}) for node, kind in nodes.values)
    network.add_edges_from(map(tuple, edges.values))
    graph = Graph.from_networkx(network)
    assert_is_the_example(Graph.from_networkx(graph.to_networkx()))


def test_hetero_data_both_ways():
    pyg = pytest.importorskip("torch_geometric")
    data = pyg.data.HeteroData()
    for kind, size in SIZES.items():
        data[kind].node_ids = torch.arange(1, size + 1)
        data[kind].num_nodes = size
    data["movie"].x = torch.rand(20, 3)
    for name, (start, end) in LINKS.items():
        data[start, name, end].edge_index = torch.tensor(links(name)).T - 1
    assert Graph.from_pyg(data).directed
    graph = Graph.from_pyg(pyg.transforms.ToUndirected()(data))
    assert not graph.directed
    assert_is_the_example(graph)
    back = graph.to_pyg()
    assert torch.equal(back["movie"].x, data["movie"].x)
    assert_is_the_example(Graph.from_pyg(back))
    assert Graph.from_pyg(data.to_homogeneous(node_attrs=[])).kinds.counts.tolist() == [40, 20, 5]


def test_too_many_kinds():
    with pytest.raises(InputError, match="more than 200 values"):
        Graph.from_frames(None, pd.DataFrame({"id": range(300), "x": range(300)}), node_type_column="x")
