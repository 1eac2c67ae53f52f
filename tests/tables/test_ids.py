from decimal import Decimal
from uuid import UUID

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fewnode import Graph, InputError, read_graph


def ids(graph):
    return graph.ids.text.to_pylist()


def pairs(names, n_sources, n_targets, count=400, loops=True):
    """Random edges between two ranges of serial numbers, in which every number occurs."""
    rng = np.random.default_rng(0)
    ends = [rng.permutation(np.arange(count) % size + 1) for size in (n_sources, n_targets)]
    frame = pd.DataFrame(dict(zip(names.split(","), ends, strict=True)))
    return frame if loops else frame[ends[0] != ends[1]]


@pytest.mark.parametrize(
    ("edges", "nodes", "expected"),
    [
        ("source,target\n1,2.0\n2,3.0\n", None, ["1", "2", "3"]),
        ("source;target\n1;2,0\n2;3,0\n", None, ["1", "2", "3"]),
        ("source,target\n1E+05,7\n7,100000\n", None, ["7", "100000"]),
        ("source,target\n7,12\n", "id\n007\n012\n", ["007", "012"]),
        ("source,target\n7.0,12.0\n", "id\n007\n012\n", ["007", "012"]),
        ("source,target\n007,012\n", "id\n7\n12\n", ["7", "12"]),
        ("source,target\n7,12\n", "id\n7.0\n12.0\n", ["7.0", "12.0"]),
        ("source,target\n7,007\n", "id\n007\n7\n", ["007", "7"]),
        ("source,target\n7,007\n", None, ["007", "7"]),
        ("source,target\n1.0,1.1\n1.10,1\n", "id\n1\n1.0\n1.1\n1.10\n", ["1", "1.0", "1.1", "1.10"]),
        ("source,target\n1.0,1.1\n1.10,2.0\n", None, ["1.0", "1.1", "1.10", "2.0"]),
        ("source,target\nZo\u00eb,a b\nZoe\u0308,a\xa0b\n", None, ["Zo\u00eb", "a b"]),
        ("source,target,n\na,b,1\nTotal,,1\n", "id,size\na,2\nb,3\nTotal,5\n", ["a", "b"]),
        ("source,target\na,b\nb,Total\n", "id,size\na,2\nb,3\nTotal,9\n", ["a", "b", "Total"]),
        ("source,target\n1E5,100000\n", None, ["100000", "1E5"]),
    ],
)
def test_spellings(read, edges, nodes, expected):
    graph = read(edges, nodes)
    assert ids(graph) == expected
    assert np.diff(graph.adjacency.indptr).all()


def test_rounded_ids_are_refused(read):
    with pytest.raises(InputError, match=r"rounded the ids in 'target', as to '1.23457E\+11'"):
        read("source,target\n1,1.23457E+11\n2,1.23457E+11\n")


def test_typed_ids_find_their_nodes(read):
    graph = read("source,target\n007,100000\n08,8\n09,009\n")
    found = graph.ids.locate(["7", 7.0, "1E+05", "8", "08", "9", "x"])
    assert [ids(graph)[row] if row >= 0 else None for row in found] == [
        *("007", "007", "100000", "8", "08", None, None)
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([b"ab", "é".encode()]), ["ab", "é"]),
        (pa.array([UUID(int=1).bytes, b"\xff\x01"]), [str(UUID(int=1)), "ff01"]),
        (pa.array([Decimal(0), Decimal(100)], pa.decimal128(38, 10)), ["0", "100"]),
        (pa.array([Decimal("1.5"), Decimal(10)], pa.decimal128(9, 2)), ["1.5", "10"]),
    ],
)
def test_binary_and_decimal_ids(cells, expected):
    assert ids(Graph.from_frames(pa.table({"source": cells[:1], "target": cells[1:]}))) == expected


@pytest.mark.parametrize(
    ("edges", "n_nodes"),
    [
        (pairs("user_id,movie_id", 40, 40), 80),
        (pairs("userId,movieId", 40, 20, loops=False), 60),
        (pairs("user,movie", 40, 20).astype(float), 60),
        (pairs("userid,itemid", 40, 40), 80),
        (pairs("plant_id,bee_id", 40, 20), 60),
        (pairs("from_account,to_device", 40, 40), 80),
        (pairs("movie_id,movie_studio_id", 40, 10), 50),
        (pairs(":START_ID(A),:END_ID(B)", 40, 40, loops=False), 80),
        (pairs(":START_ID(A),:END_ID(A)", 40, 40), 40),
        (pairs("user_id,friend_id", 40, 20), 40),
        (pairs("employee_id,manager_id", 40, 5), 40),
        (pairs("buyer_id,seller_id", 40, 20, loops=False), 40),
        (pairs("paper_id,cited_paper_id", 40, 20), 40),
        (pairs("home_team,away_team", 40, 20), 40),
        (pairs("txId1,txId2", 40, 20), 40),
        (pairs("von,nach", 40, 20, loops=False), 40),
        (pairs("plant,bee", 40, 20), 60),
        (pairs("source,target", 40, 20), 40),
        ("n" + pairs("actor,director", 40, 20).astype(str), 40),
    ],
    ids=lambda value: ",".join(value.columns) if isinstance(value, pd.DataFrame) else None,
)
def test_id_spaces(read, edges, n_nodes):
    graph = read(edges)
    assert (graph.n_nodes, graph.kinds is not None) == (n_nodes, n_nodes > 40)
    assert read(edges, rules=1).n_nodes == 40


def test_unclear_spaces_are_asked_about(read):
    edges = pairs("plant_id,bee_id", 40, 40)
    with pytest.raises(InputError, match=r"two nodes \(`id_spaces=True`\) or one \(`id_spaces=False`\)"):
        read(edges)
    assert [read(edges, id_spaces=choice).n_nodes for choice in (True, False)] == [80, 40]
    assert read(pairs("source,target", 40, 40), id_spaces=True).n_nodes == 80


def test_bare_ids_find_their_kind(read):
    nodes = read(pairs("user_id,movie_id", 40, 20)).ids

    def located(*arguments):
        return [nodes.text[row].as_py() if row >= 0 else None for row in nodes.locate(*arguments)]

    assert located(["7", "7.0", "30"], "Movie ID") == ["movie:7", "movie:7", None]
    assert located(["7", "30", "movie:7", "99"]) == ["user:7", "user:30", "movie:7", None]
    assert located(["7", "7"], "node", pa.array(["movie", "user"])) == ["movie:7", "user:7"]
    assert [part.tolist() for part in nodes.split(nodes.find(["movie:7"]))] == [["7"], ["movie"]]
    with pytest.raises(InputError, match="'user:7' or 'movie:7'"):
        nodes.locate(["7"])


@pytest.mark.parametrize("name", ["id", "user_id", "customer_id"])
def test_the_kind_with_a_table_keeps_its_ids(read, name):
    edges = pairs("user_id,movie_id", 40, 20)
    graph = read(edges, pd.DataFrame({name: range(41, 0, -1), "age": range(41)}))
    assert ids(graph)[:2] == ["41", "40"]
    assert graph.columns["age"].null_count == 20
    assert graph.ids.locate(["7"]) == graph.ids.locate([f"{graph.ids.home}:7"]) == 34
    films = {f"movie:{film}" for film in edges.movie_id[edges.user_id == 7]}
    assert set(graph.ids.values(graph.adjacency[[34]].indices)) == films


def test_a_table_that_fits_two_kinds_is_asked_about(read):
    with pytest.raises(InputError, match="may be of any of the kinds 'user', 'movie'"):
        read(pairs("user_id,movie_id", 40, 40), pd.DataFrame({"id": range(1, 41), "x": 1}))


def test_numbers_in_a_graph_files_labels_are_the_ids(tmp_path):
    network = nx.Graph([(2, 0), (0, 3), (3, 1)])
    nx.write_gml(network, tmp_path / "g.gml")
    read = read_graph(tmp_path / "g.gml").to_networkx()
    assert nx.utils.edges_equal(read.edges, nx.relabel_nodes(network, str).edges)
    assert ids(read_graph(tmp_path / "g.gml", rules=1)) == ["0", "1", "2", "3"]


def test_labels_and_node_tables_choose_between_id_and_name(tmp_path):
    nx.write_gml(nx.path_graph("abc"), tmp_path / "g.gml")
    graph = read_graph(tmp_path / "g.gml")
    assert (ids(graph.named_like(["c", "a"])), ids(graph.named_like(["2"]))) == (list("abc"), list("012"))
    assert (graph.knows("b"), graph.knows("node")) == (True, False)
    (tmp_path / "n.csv").write_text("who,age\nb,31\nz,32\n")
    joined = read_graph(tmp_path / "g.gml", tmp_path / "n.csv")
    assert (ids(joined), np.diff(joined.adjacency.indptr).tolist()) == (list("bzac"), [2, 0, 1, 1])
