"""Files as other tools save them, against the counts that their publishers' copies give."""

from collections import Counter

import numpy as np
import pytest

from fewnode.features.encoder import Encoder
from fewnode.io.read import read_graph
from fewnode.labels.files import read_labels
from fewnode.labels.leaks import hide_labels
from fewnode.labels.table import labels_from_column

GEPHI = "gephi-csv/political-books-edges.csv", "gephi-csv/political-books-nodes.csv"
GREMLIN = "gremlin-csv/air-routes-latest-edges.csv", "gremlin-csv/air-routes-latest-nodes.csv"
PARQUET = "parquet/cora_rels.parquet.gzip", "parquet/cora_nodes.parquet.gzip"
PAJEK = "pajek/airtraffic.net", "pajek/airtraffic_items.tab"


@pytest.fixture(scope="module")
def read(data_dir):
    return lambda *names, **options: read_graph(*(data_dir / "formats" / name for name in names), **options)


@pytest.mark.parametrize(
    ("files", "n_nodes", "n_pairs", "directed", "column", "classes"),
    [
        (["gml/football.gml"], 115, 613, False, "value", (12, 5, 13)),
        (["gml/polbooks.gml"], 105, 441, False, "value", (3, 13, 49)),
        (["gml/polblogs.gml"], 1490, 16715, True, "value", (2, 732, 758)),
        (["gexf/les-miserables.gexf"], 77, 254, False, "modularity_class", (9, 2, 15)),
        (["gexf/us-airports.gexf"], 235, 1297, False, None, None),
        (["graphml/football.graphml"], 115, 613, False, "partition", (12, 5, 14)),
        (["graphml/air-routes-small-latest.graphml"], 47, 695, True, "region", (27, 1, 7)),
        (GEPHI, 105, 441, False, "political_ideology", (3, 13, 49)),
        (GREMLIN, 3749, 32496, True, "country", (232, 1, 586)),
        (PARQUET, 2708, 5278, True, "subject", (7, 180, 818)),
        (["snap/email-Eu-core.txt.gz"], 1005, 16064, False, None, None),
        (["snap/email-Eu-core.csv"], 1005, 16064, False, None, None),
        (["snap/as20graph.txt"], 6474, 12572, False, None, None),
        (PAJEK, 517, 3117, False, "FAA Hub", (2, 223, 294)),
        (["mtx/polbooks.mtx"], 105, 441, False, None, None),
    ],
)
def test_right_answer(read, files, n_nodes, n_pairs, directed, column, classes):
    graph = read(*files)
    assert (graph.n_nodes, graph.undirected.nnz // 2, graph.directed) == (n_nodes, n_pairs, directed)
    if column:
        sizes = Counter(labels_from_column(graph, column).labels.values()).values()
        assert (len(sizes), min(sizes), max(sizes)) == classes


def test_colours_and_positions_are_no_features(read):
    graph = read("gexf/les-miserables.gexf")
    graph = hide_labels(graph, labels_from_column(graph, "Modularity Class"))
    assert Encoder.fit_transform(graph)[0].column_names == ()
    assert np.count_nonzero(graph.edge_list().data == 1) == 97


def test_air_routes_by_edge_type(read):
    graph = read(*GREMLIN, edge_types=["route"])
    assert graph.n_edges == 50637
    assert graph.adjacency.data.max() == 1
    assert Counter(labels_from_column(graph, "country:string").labels.values())["NA"] == 5


def test_a_list_column_is_the_feature_matrix(read):
    graph = read(*PARQUET, ignore=["subject"])
    [block] = Encoder.fit_transform(graph)[1].blocks
    assert (block.kind, block.matrix.shape) == ("counts", (2708, 1433))


def test_headerless_labels(read, data_dir):
    graph = read("snap/email-Eu-core.txt.gz", directed=True)
    labels = read_labels(data_dir / "formats/snap/email-Eu-core-department-labels.txt.gz", graph).labels
    assert (graph.n_edges, len(labels), len(set(labels.values()))) == (25571 - 642, 1005, 42)


def test_orange_table_joins_by_row_order(read):
    graph = read(*PAJEK)
    assert graph.columns["label"][0].as_py() == "CPH"
    assert len(labels_from_column(graph, "FAA Classifications").labels) == 517 - 11


def test_three_formats_give_one_graph(read, links):
    expected = links(read("gml/polbooks.gml"))
    assert links(read(*GEPHI)) == expected
    assert links(read("mtx/polbooks.mtx", GEPHI[1])) == expected


def test_facebook_pages_uses_the_name_only(data_dir, put):
    graph = read_graph(data_dir / "facebook-pages/edges.csv", data_dir / "facebook-pages/target.csv")
    labels = read_labels(put("labels.csv", "0,tvshow\n1,government\n2,company\n"), graph)
    assert Encoder.fit_transform(hide_labels(graph, labels))[0].column_names == ("page_name",)
