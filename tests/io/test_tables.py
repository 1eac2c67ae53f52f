import bz2
import csv
import gzip
import io
import json
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from fewnode.core.errors import InputError
from fewnode.features.encoder import Encoder
from fewnode.io.dialect import Dialect
from fewnode.io.formats import delimited
from fewnode.io.read import read_graph
from fewnode.tables import numbering

CLEAN = "source,target,weight\n007,7,1.5\n7,NA,2\nNA,Zoë,0.25\n"
EXPECTED = {("007", "7"): 1.5, ("7", "NA"): 2, ("NA", "Zoë"): 0.25}
BODY = CLEAN.partition("\n")[2]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        BODY,
        "\ufeff" + CLEAN,
        "\ufeff" + BODY,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        BODY.replace(",", ";").replace(".", ","),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",7,", ', "7",'),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n7", "\n\n  \n,,\n7") + ",,\n\n",
        "Links of March\n" + CLEAN,
        "Links, March,\n,,\n" + CLEAN,
        "Exported by,me\nOn,2024-03-01\n\n" + CLEAN,
        " SOURCE , Target ,Weight \n" + BODY,
        "# comment\n# From To Weight\n" + BODY.replace(",", " ") + "# the end\n",
        "weight,to,from\n1.5,7,007\n2,NA,7\n0.25,Zoë,NA\n",
        ",a,b,weight\n0,007,7,1.5\n1,7,NA,2\n2,NA,Zoë,0.25\n",
        "day,payer,payee,weight\n" + "".join(f"2024-01-01,{line}\n" for line in BODY.splitlines()),
        "007 7 {'weight': 1.5}\n7 NA {'a': 'b', 'weight': 2}\nNA Zoë {'weight': 0.25, 'a': 1}\n",
        "Links\nvon,nach,weight\n" + BODY,
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        '"source" "target" "weight"\n"1" "007" "7" 1.5\n"2" "7" "NA" 2\n"3" "NA" "Zoë" 0.25\n',
        ":IGNORE,source,note:IGNORE,target,weight\nx,007,a,7,1.5\ny,7,b,NA,2\nz,NA,c,Zoë,0.25\n",
        gzip.compress(CLEAN.encode(), mtime=0),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
    ],
)
def test_untidy_tables_give_the_clean_result(put, links, content):
    assert links(read_graph(put("edges.csv", content))) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("source,target\n", "has no edges"),
        ("source,target\na,b\n\nc,d,e\nf,g\n", "row 4: expected 2 cells but found 3"),
        ("source,target\na,b,c\nd,e,f\n", "row 2: expected 2 cells but found 3"),
        ("1 2\n3\n4 5\n", "row 2: expected 2 cells but found 1"),
        ("1\n2 3\n4 5\n", "row 2: expected 1 cells but found 2"),
        ('source,target\na,"b\nc,d\ne,f\n', "row 2: a double quote opens"),
        ("source,target\na,b\n,c\n", "row 3: the id in column 'source' is empty"),
        ("source,target,weight\na,b,1\n\nb,c,-2\n", "row 4: the weight is -2.*`weight=.none.`"),
        ("source,target,weight\na,b,inf\n", "row 2: the weight is inf"),
        ("source,target,weight\na,b,heavy\n", "row 2: the weight 'heavy' is not a number"),
        ("source,target,weight\na,b,nan\n", "row 2: the weight 'nan' is not a number"),
        ("source\na\nb\n", "has one column"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "not a whole compressed file"),
        (b"\x80\x04K\x01.", "a pickle, which is never opened"),
        (b"PAR1\0\0\0", "not a whole Parquet file"),
        ('{"source": 1, "target": 2}\n{"source": \n', "row 2: this is not JSON"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_errors_name_file_row_and_cause(put, content, message):
    with pytest.raises(InputError, match=f"(?s)edges.csv.*{message}"):
        read_graph(put("edges.csv", content))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*none\.csv: No such file"):
        read_graph(tmp_path / "none.csv")


@pytest.mark.parametrize(
    ("content", "n_edges"),
    [
        ("buyer,seller\n1,2\n3,4\n", 2),
        ("paper_a,paper_b\nP1,P2\nP3,P4\n", 2),
        ("person,friend\nann,bob\nbob,cy\n", 2),
        ("a,b\nb,c\n", 2),
        ("u,v\nv,w\n", 2),
        ("P1,P2\nP3,P4\n", 2),
        ("1,2\n", 1),
        ("#cats,#dogs\n#dogs,#pets\n", 2),
    ],
)
def test_header_or_first_edge(put, content, n_edges):
    assert read_graph(put("edges.csv", content)).n_edges == n_edges


def test_an_unclear_first_row_is_reported_and_can_be_settled(put):
    path = put("edges.csv", "ann,bob\ncy,dee\n")
    assert "`header=False`" in read_graph(path).notes[0]
    assert read_graph(path, put("nodes.csv", "name\nann\nbob\ncy\ndee\n")).n_edges == 2
    graph = read_graph(path, put("nodes.csv", "id,age\ncy,3\n"), dialect=Dialect(header=False))
    assert (graph.n_edges, graph.columns.column_names) == (2, ["age"])


def test_the_edges_show_that_a_node_table_has_no_header(put):
    graph = read_graph(
        put("e.csv", "from,to\nNew York,Los Angeles\n"), put("n.csv", "New York\nLos Angeles\n")
    )
    assert graph.ids.text.to_pylist() == ["New York", "Los Angeles"]


def test_node_table_sets_the_order_and_edges_add_nodes(put):
    nodes = put("nodes.csv", "price,item\n1,30\n2,10\n3,99\n6,Total\n")
    graph = read_graph(put("edges.csv", "a,b\n10,30\n30,7\n30,5\n"), nodes)
    assert graph.ids.text.to_pylist() == ["30", "10", "99", "5", "7"]
    assert graph.columns["price"].to_pylist() == ["1", "2", "3", None, None]
    assert any("added 2" in note for note in graph.notes)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("id,x\na,1\nb,2\n\na,3\n", "row 5: the node id 'a' is repeated from row 2"),
        ("id,x\n1,1\n2,2\n1,3\n", "row 4: the node id '1' is repeated from row 2"),
        ("id,name\n1,a\n2,b\n", "Only 0 of the 2 nodes.*id_column=.name."),
    ],
)
def test_bad_node_tables(put, nodes, message):
    with pytest.raises(InputError, match=message):
        read_graph(put("edges.csv", "source,target\na,b\n"), put("nodes.csv", nodes))


def test_options_name_columns_and_keep_edge_types(put, links):
    path = put("edges.csv", "when,x,y,how,km\n1,a,b,Road,3\n2,b,c,rail,4\n3,c,a,road,\n")
    options = {"source": "Y", "target": "x", "weight": "km", "edge_type_column": "how", "directed": True}
    assert links(read_graph(path, edge_types=["road"], **options)) == {("b", "a"): 3, ("a", "c"): 1}
    with pytest.raises(InputError, match=r"no edges of type 'air'.*'rail'"):
        read_graph(path, edge_types=["air"], **options)
    with pytest.raises(InputError, match=r"no column 'miles' \(`weight=`\)"):
        read_graph(path, weight="miles")


def test_gephi_says_the_direction_of_each_edge(put, links):
    path = put("edges.csv", "Source,Target,Type\na,b,Directed\nb,c,Undirected\n")
    assert set(links(read_graph(path))) == {("a", "b"), ("b", "c"), ("c", "b")}
    assert not read_graph(path, directed=False).directed


def test_decimal_commas_reach_the_features(put):
    edges = put("edges.csv", "source,target\na,b\n")
    tidy = read_graph(edges, put("1.csv", "id,x,y\na,1.5,1200\nb,2,30\nc,7.25,800\n"))
    german = read_graph(edges, put("2.csv", "id;x;y\na;1,5;1.200\nb;2;30\nc;7,25;800\n"))
    first, second = (Encoder.fit_transform(graph)[1] for graph in (tidy, german))
    np.testing.assert_array_equal(first.matrix, second.matrix)
    assert "read '1.200' as 1200" in " ".join(second.notes)


def test_typed_formats(tmp_path, links):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"source": str, "target": str}, keep_default_na=False)
    frame.to_parquet(tmp_path / "e.parquet")
    frame.to_feather(tmp_path / "e.feather")
    frame.to_json(tmp_path / "e.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "e.json", orient="records")
    frame.to_excel(tmp_path / "e.xlsx", index=False, startrow=2, startcol=1)
    for path in tmp_path.iterdir():
        assert links(read_graph(path)) == EXPECTED, path


def test_json_ids_of_mixed_types(put, links):
    rows = [{"from": 1, "to": "a"}, {"from": "2024-01-01", "to": 2**70}]
    graph = read_graph(put("e.jsonl", "\n\n".join(map(json.dumps, rows))))
    assert set(links(graph)) == {("1", "a"), (str(2**70), "2024-01-01")}


def test_one_workbook_holds_both_tables(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title, rows in {
        "Nodes": [["id", "age"], [2, 30], [1, 40]],
        "Edges": [["from", "to"], [1, 2]],
    }.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path := tmp_path / "graph.xlsx")
    graph = read_graph(path, path)
    assert (graph.ids.text.to_pylist(), graph.n_edges) == (["2", "1"], 1)
    with pytest.raises(InputError, match="no sheet 'Links'"):
        read_graph(path, dialect=Dialect(sheet="Links"))


def test_feature_matrices(put, tmp_path):
    edges, nodes = put("e.csv", "a,b\n0,2\n"), put("n.csv", "id\n2\n1\n0\n")
    matrix = np.arange(6, dtype=np.float32).reshape(3, 2)
    np.save(dense := tmp_path / "x.npy", matrix)
    sp.save_npz(sparse := tmp_path / "x.npz", sp.csr_array(matrix))
    assert not read_graph(edges, nodes, dense).features.flags.owndata
    np.testing.assert_array_equal(read_graph(edges, nodes, sparse).features.toarray(), matrix)
    assert read_graph(edges, features=dense).ids.text.to_pylist() == ["0", "1", "2"]
    assert read_graph(put("more.csv", "a,b\n0,9\n"), nodes, dense).features[3].tolist() == [0, 0]
    with pytest.raises(InputError, match=r"x.npy has 3 rows, but .*two.csv has 2 nodes"):
        read_graph(edges, put("two.csv", "id\n0\n2\n"), dense)
    with pytest.raises(InputError, match="`nodes="):
        read_graph(put("text.csv", "source,target\na,b\n"), features=dense)
    np.save(dense, np.array([{}, {}, {}]))
    with pytest.raises(InputError, match="never opened"):
        read_graph(edges, nodes, dense)


@pytest.mark.parametrize("scale", [1, 10**12])
@pytest.mark.parametrize("last", ["5", "05"])
def test_many_batches_give_what_one_does(put, links, monkeypatch, scale, last):
    pairs = np.random.default_rng(0).integers(0, 300, (600, 2)) * scale
    path = put("e.csv", "a,b\n" + "".join(f"{a},{b}\n" for a, b in pairs) + f"0,{last}\n")
    expected = {tuple(sorted(map(str, pair))) for pair in [*pairs, ("0", last)] if pair[0] != pair[1]}
    monkeypatch.setattr(delimited, "_MAX_ROW_BYTES", 512)
    monkeypatch.setattr(numbering, "_GROUP_BYTES", 512)
    assert set(links(read_graph(path))) == expected


ids = st.text(
    st.characters(exclude_categories=["Cs", "Cc", "Z"]) | st.sampled_from(list('0 ,;"\n')), min_size=1
)
ids = ids.map(str.strip).filter(lambda text: text and not text.startswith("```"))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(ids, ids), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_ids_survive(tmp_path_factory, links, pairs, separator, line_end):
    path = tmp_path_factory.mktemp("any") / "edges.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator=line_end).writerows(
            [("source", "target"), *pairs]
        )
    graph = read_graph(path, directed=True)
    assert set(graph.ids.text.to_pylist()) == {node for pair in pairs for node in pair}
    assert set(links(graph)) == {pair for pair in pairs if pair[0] != pair[1]}


def test_an_arrow_between_the_ends_is_no_node(put, links):
    graph = read_graph(put("e.txt", "Ann -> Bob\nBob -> Cy\n"))
    assert links(graph) == {("Ann", "Bob"): 1, ("Bob", "Cy"): 1}


@pytest.mark.parametrize(
    ("row", "note"),
    [("bob,Cy", "differ only in case"), ('Cy,"Ann, Bob"', "lists of other nodes"), ('Cy,"Lee, Bob"', None)],
)
def test_ids_that_may_be_slips_are_reported(put, row, note):
    notes = read_graph(put("e.csv", f"from,to\nAnn,Bob\n{row}\n")).notes
    assert [note in line for line in notes[1:-1]] == ([True] if note else [])


def test_a_saved_row_index_is_not_taken_for_shuffled_ids(put):
    graph = read_graph(
        put("e.csv", "from,to\n0,1\n1,2\n"), put("n.csv", ",person,age\n0,2,30\n1,0,41\n2,1,52\n")
    )
    assert graph.ids.text.to_pylist() == ["2", "0", "1"]


def test_long_cells_need_no_setting_of_the_process(put):
    limit, text = csv.field_size_limit(), "long\n" * 2**16
    graph = read_graph(put("e.csv", "from,to\na,b\n"), put("n.csv", f'id,text\na,"{text}"\nb,short\n'))
    assert graph.columns["text"].to_pylist() == [text, "short"]
    assert csv.field_size_limit() == limit < len(text)
