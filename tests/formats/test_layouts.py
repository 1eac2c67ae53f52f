"""Graphs as other programs lay them out."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from fewnode import read_labels
from fewnode.core.errors import InputError
from fewnode.io.formats import delimited
from fewnode.io.formats.graphs import read_document
from fewnode.io.read import read_graph
from fewnode.io.source import Source
from fewnode.labels.files import read_nodes

PATH = {("a", "b"): 1, ("b", "c"): 1}
WEIGHTED = {("a", "b"): 2, ("b", "c"): 0.5}


def tables(path):
    """The nodes and the edges as the reader hands them on."""
    document = read_document(Source.at(path), None)
    return document.nodes.read().to_pydict(), document.edges.read().to_pydict()


@pytest.mark.parametrize(
    "text",
    [
        "a pp b\nb pd c\nalone\n",
        "b pp a  c\r\n\r\nb pp a\r\nalone",
        "a\tbinds to\tb\nb\tbinds to\tc\t\nalone\n",
    ],
)
def test_sif(put, links, text):
    graph = read_graph(put("g.sif", text))
    assert (links(graph), graph.n_nodes) == (PATH, 4)


def test_sif_names_may_hold_spaces_between_tabs(put):
    assert tables(put("g.sif", "p 53\tpp\tmdm 2\n"))[1] == {
        "source": ["p 53"],
        "target": ["mdm 2"],
        "relation": ["pp"],
    }
    with pytest.raises(InputError, match="line 2: expected a node alone"):
        read_graph(put("g.sif", "a pp b\nb c\n"))


def _links(source="source", target="target", weight="weight", name=str):
    return [{source: name(a), target: name(b), weight: value} for (a, b), value in WEIGHTED.items()]


NODES = [{"id": node, "size": 3} for node in "abc"]
ELEMENTS = [{"data": record, "selected": False} for record in NODES + _links()]


@pytest.mark.parametrize(
    "content",
    [
        {"about": "x" * 9000, "graph": {"nodes": 3}, "nodes": NODES, "edges": _links()},
        {"links": _links(), "nodes": NODES},
        {"data": {"name": "net"}, "elements": {"nodes": ELEMENTS[:3], "edges": ELEMENTS[3:]}},
        {"elements": ELEMENTS},
        ELEMENTS,
        {"config": {}, "network": {"items": NODES, "links": _links("source_id", "target_id", "strength")}},
        {"graphs": [{"nodes": {node: {"metadata": {"size": 3}} for node in "abc"}, "edges": _links()}]},
        {"nodes": [{"key": node, "attributes": {"size": 3}} for node in "abc"], "edges": _links()},
        {"nodes": [{"name": node, "size": 3} for node in "abc"], "links": _links()},
        {"nodes": NODES, "links": _links(name="abc".index)},
    ],
)
@pytest.mark.parametrize(("indent", "encoding"), [(None, "utf-8"), (1, "utf-16")])
def test_json_graphs(put, links, content, indent, encoding):
    graph = read_graph(put("g.json", json.dumps(content, indent=indent).encode(encoding)))
    assert (links(graph), graph.columns.to_pydict()) == (WEIGHTED, {"size": [3, 3, 3]})


@pytest.mark.parametrize(
    "content",
    [
        '"_id","_labels","age","_start","_end","_type","weight"\n"a",":Person","3",,,,\n'
        '"b",":Person","4",,,,\n"c",":Person","",,,,\n,,,"a","b","KNOWS","2"\n,,,"b","c","KNOWS","0.5"\n',
        "\n".join(
            [json.dumps({"type": "node", "id": n, "labels": ["P"], "properties": {"age": 3}}) for n in "abc"]
            + [
                json.dumps(
                    {"type": "relationship", "id": "0", "label": "KNOWS", "properties": {"weight": weight}}
                    | {"start": {"id": a, "labels": ["P"]}, "end": {"id": b, "labels": ["P"]}}
                )
                for (a, b), weight in WEIGHTED.items()
            ]
        ),
    ],
)
def test_apoc_exports(put, links, content):
    graph = read_graph(put("export", content))
    assert (links(graph), graph.directed, graph.columns.column_names) == (WEIGHTED, True, [":LABEL", "age"])


@pytest.mark.parametrize(
    "text",
    [
        '"","a","b","c"\n"a",0,2,0\n"b",2,0,0.5\n"c",0,0.5,0\n',
        '"a" "b" "c"\n"a" 0 2 0\n"b" 2 0 0.5\n"c" 0 0.5 0\n',
        "site;c;a;b\na;;;2\nb;0,5;2;NA\nc;-;;0,5\n",
        ",north,,south\nsite,a,b,c\na,0,2,0\nb,2,0,0.5\nc,0,0.5,0\n",
        "site a b c\na 0 0 0\nb 2 0 0\nc 0 0.5 0\n",
        "a,b,c,d\n0,2,0,0\n2,0,0.5,0\n0,0.5,0,0\n0,0,0,0\n",
    ],
)
def test_adjacency_matrices(put, links, text):
    graph = read_graph(put("matrix.txt", text))
    assert (links(graph), graph.directed) == (WEIGHTED, False)


@pytest.mark.parametrize(("index", "header"), [(True, True), (False, True), (False, False)])
def test_a_numbered_matrix_keeps_direction_and_lone_nodes(tmp_path, index, header):
    matrix = np.random.default_rng(0).random((6, 6)) < 0.4
    matrix[5] = matrix[:, 5] = matrix[range(6), range(6)] = False
    pd.DataFrame(matrix.astype(int)).to_csv(path := tmp_path / "m.csv", index=index, header=header)
    graph = read_graph(path)
    assert (graph.ids.text.to_pylist(), graph.directed) == (list("012345"), True)
    np.testing.assert_array_equal(graph.adjacency.toarray(), matrix)


def test_a_matrix_of_many_blocks_with_names_as_r_changes_them(put, monkeypatch):
    monkeypatch.setattr(delimited, "_MAX_ROW_BYTES", 512)
    matrix, names = np.roll(np.eye(30, dtype=int), 1, axis=1), [f"{number} b" for number in range(30)]
    text = pd.DataFrame(matrix, names, [f"X{number}.b" for number in range(30)]).to_csv()
    graph = read_graph(put("m.csv", text))
    assert graph.ids.text.to_pylist() == names
    np.testing.assert_array_equal(graph.adjacency.toarray(), matrix)
    with pytest.raises(InputError, match="its 29 rows are not the nodes of its 30 columns"):
        read_graph(put("m.csv", text.rstrip().rpartition("\n")[0]))


def test_a_square_list_of_edges_is_no_matrix(put):
    assert read_graph(put("e.txt", "1 2 1 7\n2 3 1 8\n3 4 1 9\n4 5 1 9\n")).n_nodes == 5


def test_pajek_two_mode_matrix(put, links):
    path = put("g.net", '*Vertices 5 2\n1 "a"\n2 "b"\n3 "x"\n4 "y"\n5 "z"\n*Matrix\n1 0 2\n0 1\n0\n')
    graph = read_graph(path)
    assert (links(graph), graph.directed) == ({("a", "x"): 1, ("a", "z"): 2, ("b", "y"): 1}, False)
    assert tables(path)[0]["type"] == ["mode 1"] * 2 + ["mode 2"] * 3
    with pytest.raises(InputError, match="line 3: the matrix needs 2 rows of 2 values"):
        read_graph(put("g.net", "*Vertices 2\n*Matrix\n0 1 1\n"))


def test_pajek_attributes_partitions_and_relations(put):
    text = """*Network n\n*Vertices 3\n1 "a" 0.1 0.2 0.5 box ic Red town "New York"\n2 b town Rome [1-5]\n3 c
        *Edges :1 "likes"\n1 2\n*Arcs\n1: 2 3 4\n*Partition party.clu (3)\n*Vertices 3\n1\n2\n1\n"""
    nodes, edges = tables(put("g.paj", text))
    assert nodes == {"id": list("abc"), "town": ["New York", "Rome", None], "party": list("121")}
    assert (edges["relation"], edges["weight"]) == (["likes", "likes"], [None, "4"])


def test_yed_labels_ports_and_groups(put):
    text = """<graphml xmlns:y="y"><key for="node" id="g" yfiles.type="nodegraphics"/>
        <key for="all" id="k" attr.name="topic"/><graph edgedefault="undirected">
        <node id="n0"><data key="k">own</data><port name="p"><data key="k">port's</data></port>
          <data key="g"> <y:ShapeNode><y:NodeLabel>Ann<y:LabelModel> <y:Smart/> </y:LabelModel></y:NodeLabel>
          <y:NodeLabel hasText="false"/></y:ShapeNode> </data>
          <graph edgedefault="undirected"><data key="k">group's</data><node id="n0::n0"/></graph></node>
        <edge source="n0" sourceport="p" target="n0::n0"/></graph></graphml>"""
    nodes, edges = tables(put("g.graphml", text))
    assert nodes == {"id": ["n0::n0", "n0"], "topic": [None, "own"], "label": [None, "Ann"]}
    assert edges == {"source": ["n0"], "target": ["n0::n0"]}


@pytest.mark.parametrize(("key", "declared"), [("weight", ""), ("0", '<attribute id="0" title="Weight"/>')])
def test_dynamic_gexf_weights_add_up(put, links, key, declared):
    text = f"""<gexf><graph mode="dynamic"><attributes class="edge" mode="dynamic">{declared}</attributes>
        <nodes><node id="a"/><node id="b"/><node id="c"/></nodes><edges>
        <edge source="a" target="b" weight="1">
        <attvalues><attvalue for="{key}" value="0.5" start="1"/><attvalue for="{key}" value="1.5" start="2"/>
        </attvalues></edge><edge source="b" target="c" weight="0.5"/></edges></graph></gexf>"""
    assert links(read_graph(put("g.gexf", text))) == WEIGHTED


def test_gml_lists_from_networkx(tmp_path):
    network = nx.Graph()
    for node, tags in enumerate([["x", "y"], ["x"], []]):
        network.add_node(node, tags=tags, vector=[node, 0.5], url="?a&copy=1")
    nx.write_gml(network, path := tmp_path / "g.gml")
    nodes = tables(path)[0]
    assert nodes["tags"] == [["x", "y"], ["x"], None]
    assert (nodes["vector"][2], nodes["url"][0]) == ([2, 0.5], "?a&copy=1")


def test_stray_quotes_in_a_tsv_are_text(put):
    cells = ['"Open', "plain", '5"', '"Weird Al" Y', '"two\nlines"', '"a ""b"""', '"', '"last']
    rows = "".join(f"n{row}\t{cell}\t{row}\n" for row, cell in enumerate(cells))
    graph = read_graph(put("e.csv", "from,to\nn0,n1\n"), put("n.tsv", "id\ttitle\tage\n" + rows))
    assert graph.columns["title"].to_pylist() == [*cells[:4], "two\nlines", 'a "b"', *cells[6:]]


RING = np.roll(np.eye(5, dtype=int), 1, axis=1) * np.arange(1, 6)


@pytest.mark.parametrize(
    ("labelled", "option", "first"),
    [([0, 2], None, 0), ([2, 5], None, 1), ([2, 3], "from-0", 0), ([2, 3], "from-1", 1)],
)
def test_the_labels_show_where_a_nameless_matrix_starts_counting(
    tmp_path, put, links, labelled, option, first
):
    np.savetxt(path := tmp_path / "m.txt", RING)
    graph = read_graph(path, id_column=option)
    labels = read_labels(put("labels.csv", "{},a\n{},b\n".format(*labelled)), graph)
    assert links(graph.named_like(labels))[str(first), str(first + 1)] == 2


def test_labels_that_fit_either_numbering_stop_the_run(tmp_path, put):
    np.savetxt(path := tmp_path / "m.txt", RING)
    with pytest.raises(InputError, match="id_column='from-1'"):
        read_labels(put("labels.csv", "2,a\n3,b\n"), read_graph(path))
    named = read_graph(path, put("nodes.csv", "id,age\n" + "".join(f"{n},7\n" for n in range(1, 6))))
    assert named.named_like(["2", "3"]).ids.text[0].as_py() == "1"


def test_a_matrix_from_a_data_frame_of_r_and_one_with_totals(put):
    frame = pd.DataFrame(RING, range(1, 6), [f"V{number}" for number in range(1, 6)])
    totals = frame.assign(Total=frame.sum(axis=1))
    totals.loc["Total"] = totals.sum()
    for table in (frame, totals, totals[:-1], totals.iloc[:, :-1]):
        np.testing.assert_array_equal(read_graph(put("m.csv", table.to_csv())).adjacency.toarray(), RING)


def test_a_header_in_sif_is_no_edge(put, links):
    graph = read_graph(put("g.sif", "PARTICIPANT_A\tINTERACTION_TYPE\tPARTICIPANT_B\na\tpp\tb\nb\tpp\tc\n"))
    assert (links(graph), graph.n_nodes) == (PATH, 3)


APOC_NODES = [{"type": "node", "id": name, "labels": ["User"]} for name in "012"]
APOC_RELS = [
    {"type": "relationship", "id": a, "label": "KNOWS", "start": {"id": a}, "end": {"id": b}}
    for a, b in ("01", "12")
]


@pytest.mark.parametrize(
    "content",
    [
        nx.adjacency_data(nx.path_graph(3)),
        nx.to_dict_of_lists(nx.path_graph(3)),
        {"nodes": [0, 1, 2], "edges": [[0, 1], [1, 2]]},
        {"source": [0, 1], "target": [1, 2]},
        {"columns": ["source", "target"], "index": [0, 1], "data": [[0, 1], [1, 2]]},
        {"nodes": APOC_NODES, "rels": APOC_RELS},
        {"nodes": {n["id"]: n for n in APOC_NODES}, "rels": {r["id"]: r for r in APOC_RELS}},
    ],
)
def test_a_path_in_json_objects(put, links, content):
    assert links(read_graph(put("g.json", json.dumps(content)))) == {("0", "1"): 1, ("1", "2"): 1}


def test_json_objects_keyed_by_node(put):
    nodes = put("nodes.json", json.dumps({name: {"age": age} for age, name in enumerate("abc")}))
    graph = read_graph(put("e.csv", "source,target\na,b\n"), nodes)
    assert graph.columns.to_pydict() == {"age": [0, 1, 2]}
    assert read_labels(put("labels.json", '{"a": "x", "c": "y"}'), graph).labels == {"a": "x", "c": "y"}


def test_cytoscape_without_edges(put):
    graph = read_graph(put("g.cyjs", json.dumps({"elements": {"nodes": [{"data": {"id": "a"}}]}})))
    assert (graph.n_nodes, graph.n_edges) == (1, 0)


@pytest.mark.parametrize(
    "header",
    ["_id,_labels,age,_start,_end,_type", "_id:id,_labels:label,age:long,_start:id,_end:id,_type:label"],
)
def test_units_and_totals_in_an_apoc_export_are_no_nodes(put, links, header):
    rows = ",,years,-,-,\n0,:User,30,,,\n1,:User,40,,,\n,,,0,1,KNOWS\nTotal,,70,0,1,\n"
    graph = read_graph(put("export.csv", f"{header}\n{rows}"))
    assert (links(graph), graph.n_nodes) == ({("0", "1"): 1}, 2)


def test_konect_says_that_a_graph_has_two_modes(put):
    graph = read_graph(put("out.two", "% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 2\n"))
    assert (graph.n_nodes, graph.n_edges) == (4, 3)


def test_a_missing_value_in_a_pajek_vector_is_a_gap(put):
    text = "*Vertices 2\n*Edges\n1 2\n*Vector age\n*Vertices 2\n31\n999999998\n"
    assert tables(put("g.paj", text))[0]["age"] == ["31", None]


def test_a_format_that_would_pass_for_edges_is_refused(put):
    with pytest.raises(InputError, match=r"\.tgf files cannot be read"):
        read_graph(put("g.tgf", "1 a\n2 b\n#\n1 2\n"))


@pytest.mark.parametrize("nodes", [None, "id\n1\n1000\n1001\n"])
def test_ids_with_thousands_marks(put, nodes):
    edges = put("e.csv", 'source,target\n1,"1,000"\n"1,000","1,001"\n')
    graph = read_graph(edges, nodes and put("n.csv", nodes))
    assert (graph.n_nodes, graph.n_edges) == (3, 2)


def test_a_class_called_label_does_not_hide_the_header(put):
    graph = read_graph(put("e.csv", "source,target\nn1,n2\n"))
    assert read_labels(put("l.csv", "node,label\nn1,a\nn2,label\n"), graph).labels == {
        "n1": "a",
        "n2": "label",
    }


@pytest.mark.parametrize(("text", "nodes"), [("a, b, c\n", ["a", "b", "c"]), ("a,red\n", ["a"])])
def test_a_list_of_nodes_on_one_line(put, text, nodes):
    assert read_nodes(put("like.txt", text), read_graph(put("g.sif", "a pp b c\n"))) == nodes
