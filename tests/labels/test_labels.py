import re

import numpy as np
import pandas as pd
import pytest
import torch

from fewnode.core.errors import InputError
from fewnode.io.dialect import Dialect
from fewnode.labels.files import read_labels, read_nodes
from fewnode.labels.leaks import hide_labels
from fewnode.labels.table import labels_from_column, labels_from_mapping
from fewnode.tables.graph import Graph

IDS = ["007", "7", "New York", "d"]
EXPECTED = {"007": "NA", "7": "-1", "New York": "0"}


def graph_with(**columns):
    return Graph.from_frames(None, pd.DataFrame({"id": IDS, **columns}))


@pytest.mark.parametrize(
    "content",
    [
        "node,label\n007,NA\n7,-1\nNew York,0\n",
        "007,NA\n7,-1\nNew York,0\n",
        "d,\n007,NA\n7,-1\nNew York,0\n007,NA\n",
        "place;kind\n 007 ;NA\n7; -1\nd; \nNew York;0\n",
        "kind,place,notes\nNA,007,sure\n-1,7,\n0,New York,\n",
        ",place,kind\n0,007,NA\n1,7,-1\n2,New York,0\n",
        "node,label,title,links\n007,NA,a,1\nd,,b,2\n7,-1,c,3\nNew York,0,d,1\n",
        "node,label,status\n007,NA,given\n7,-1,given\nd,0,predicted\nNew York,0,uncertain\n",
    ],
)
def test_label_files(put, content):
    assert read_labels(put("labels.csv", content), graph_with()).labels == EXPECTED


def test_a_later_file_corrects_an_earlier_one(put):
    first, second = put("1.csv", "007,x\n7,y\n"), put("2.csv", "node,class\nd,X\n7,x\n")
    table = read_labels([first, second], graph_with())
    assert table.labels == {"007": "x", "7": "x", "d": "x"}
    assert re.fullmatch(r"Later labels corrected 1 of .*1.csv: '7' from 'y' to 'x'", table.notes[-1])
    assert read_labels([first, second], graph_with(), keep_spelling=True)["d"] == "X"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("node,label\n7,x\n\n70,y\n", "row 4: node '70' is not in the graph"),
        ("ghost,x\n7,x\nd,y\n", "row 1: node 'ghost' is not in the graph"),
        (
            "node,label\n7,x\nd,y\n7,y\n",
            "row 4: node '7' is labelled 'y', but 'x' in .*row 2.*`multi_label=True`",
        ),
        ("node,label\n7,A;B\nd,C\n", "row 2: 'A;B' may be several classes or the name of one"),
        ("node,a,b\n7,x,p\nd,y,q\n", "`class_column=`"),
        ("node,side,a,b\n7,p,1,0\nd,p,0,1\n", "`class_column=`.*`multi_label=True`"),
        ("node,a,b\n7,1,NA\nd,0,1\n007,1,1\nNew York,1,#REF!\n", "row 5: the column 'b' must hold 0 or 1"),
        ("node\n7\n", "has one column"),
    ],
)
def test_bad_label_files(put, content, message):
    with pytest.raises(InputError, match=f"labels.csv.*{message}"):
        read_labels(put("labels.csv", content), graph_with())


def test_a_comma_in_a_class_name_is_no_list(put):
    assert read_labels(put("l.csv", '7,"Food, drink"\nd,Food\n'), graph_with()).labels["7"] == "Food, drink"


def test_too_many_classes():
    with pytest.raises(InputError, match=r"2,001 classes.*limit is 2,000"):
        labels_from_mapping({node: f"class {node}" for node in range(2001)})


def test_spellings_merge_under_the_commonest():
    graph = graph_with(topic=["theory ", "Theory", "Theory", " "])
    merged = labels_from_column(graph, "TOPIC")
    assert merged.labels == dict.fromkeys(IDS[:3], "Theory")
    assert "'theory '" in merged.notes[1]
    assert set(labels_from_column(graph, "topic", keep_spelling=True).labels.values()) == {
        "theory ",
        "Theory",
    }


def test_whole_numbers_with_gaps_are_classes_as_typed():
    assert labels_from_column(graph_with(y=[0, np.nan, -1, 2]), "y").labels == {
        "007": "0",
        "New York": "-1",
        "d": "2",
    }


def test_the_class_column_and_its_copies_are_hidden(put):
    graph = graph_with(topic_id=[1, 2, 1, 2], Topic=list("pqpq"), copy=list("XYXY"), colour=list("rgrg"))
    hidden = hide_labels(graph, read_labels(put("l.csv", "node,topic\n007,x\n7,y\n"), graph))
    assert hidden.columns.column_names == ["colour"]
    assert hidden.notes[-2:] == (
        "Topic: left out, it holds the classes",
        "copy: left out, it repeats the given labels",
    )


def test_labels_from_python_hide_their_column():
    graph = graph_with(a=[0, 1, 1, 0], b=[5, 6, 7, 8])
    assert hide_labels(graph, labels_from_mapping({"007": 0.0, "7": 1.0})).columns.column_names == ["b"]
    series = pd.Series({"007": "x", "7": "y", "d": None}, name="b")
    assert hide_labels(graph, labels_from_mapping(series)).columns.column_names == ["a"]
    typed = graph.select(types={"a": "number"})
    assert hide_labels(typed, labels_from_mapping({"007": 0, "7": 1})).columns.num_columns == 2


def test_flags_that_match_by_chance_stay_and_the_true_copy_goes():
    flags = np.random.default_rng(0).integers(0, 2, (100, 40))
    graph = Graph.from_frames(None, pd.DataFrame(flags).add_prefix("w").rename_axis("id"))
    two = {int(np.argmax(flags[:, 0] == value)): value for value in (0, 1)}
    assert hide_labels(graph, labels_from_mapping(two)).columns.num_columns == 40
    many = hide_labels(graph, labels_from_mapping(dict(enumerate(flags[:30, 0]))))
    assert many.columns.column_names == graph.columns.column_names[1:]


@pytest.mark.parametrize(
    "content", ["New York\n7\n7\n", "place\nNew York\n7\n", "why,node\na,New York\nb,7\n"]
)
def test_candidates(put, content):
    assert read_nodes(put("c.txt", content), graph_with()) == ["New York", "7"]


@pytest.mark.parametrize(
    "content", ["New York\n", "New York", "node,rank,score,reason\nNew York,1,0.5,like 7\n"]
)
def test_a_list_of_one_node(put, content):
    assert read_nodes(put("like.txt", content), graph_with()) == ["New York"]


def test_a_first_row_that_is_taken_for_a_header_is_reported(put):
    graph = Graph.from_frames(None, pd.DataFrame({"id": ["Ann", "Bob", "Cy"]}))
    mistyped = read_labels(put("l.csv", "Anne,green\nBob,red\nCy,blue\n"), graph)
    assert "took the row 'Anne', 'green' as column names" in mistyped.notes[0]
    assert len(read_labels(put("l.csv", "person,side\nBob,red\nCy,blue\n"), graph).notes) == 1


def column_labels(cells, **options):
    graph = Graph.from_frames(None, pd.DataFrame({"topic": cells}).rename_axis("id"))
    return labels_from_column(graph, "topic", **options)


@pytest.mark.parametrize("mark", ["unknown", "Unknown ", "?", "n/a", "NA", "-1", "None"])
def test_a_mark_on_most_rows_is_no_label(mark):
    cells = ["a", "b", *[mark] * 5]
    assert column_labels(cells).classes == ("a", "b")
    assert len(column_labels(cells, keep_spelling=True)) == 7
    assert len(column_labels(cells, classes=["a", "b", mark.strip()])) == 7


@pytest.mark.parametrize(
    "cells", [["x", "?", "y", None], ["1", "-1", "-1", "-1"], ["EU", "AS", *["NA"] * 3, *[None] * 20]]
)
def test_a_mark_that_may_be_a_class_is_kept_and_reported(cells):
    table = column_labels(cells)
    assert list(table.values()) == [cell for cell in cells if cell]
    assert "as a class" in table.notes[-1]


def test_one_number_in_two_spellings_is_one_class(put):
    assert column_labels(["1.0", "1.0", "1", "1.1", "1.10", "1E+05", "100000", "007", "7"]).counts == {
        "1": 3, "1.1": 1, "1.10": 1, "100000": 2, "007": 1, "7": 1,
    }  # fmt: skip
    files = [put("1.csv", "007,01\n7,02\n"), put("2.csv", "node,label\nd,1\nNew York,2.0\n")]
    assert read_labels(files, graph_with()).counts == {"01": 2, "02": 2}


@pytest.mark.parametrize("typo", ["Thoery", "Theoy", "Theorry", "Theary"])
def test_a_class_one_typo_from_another_is_pointed_out(typo):
    others = ["class 1", "class 2", "type A", "type B", "cat", "car", "male", "female"]
    notes = column_labels(["Theory", "Theory", typo, *others]).notes
    assert [note.partition(".")[0] for note in notes[1:]] == [f"The class {typo!r} is one typo from 'Theory'"]


def test_blank_rows_are_listed(put):
    assert read_labels(put("l.csv", "node,label\n7,x\nd,\nghost,\n"), graph_with()).blank == ("d",)


def test_a_label_file_may_have_names_in_its_label_column(put):
    path = put("l.csv", "Id,Label,side\n007,Ann,x\n7,Bob,x\nd,Cy,y\nNew York,Di,y\n")
    assert read_labels(path, graph_with()).counts == {"x": 2, "y": 2}


def test_ids_are_found_as_a_spreadsheet_spelt_them(put):
    graph = Graph.from_frames(None, pd.DataFrame({"id": ["012", "13"]}))
    assert read_labels(put("l.csv", "node,label\n12,x\n13.0,y\n"), graph).labels == {"012": "x", "13": "y"}


def test_the_sheet_reaches_a_label_file_unless_it_is_the_graphs(tmp_path):
    def workbook(name, **sheets):
        with pd.ExcelWriter(tmp_path / name) as book:
            for title, label in sheets.items():
                pd.DataFrame({"node": ["7", "d"], "label": label}).to_excel(
                    book, sheet_name=title, index=False
                )
        return tmp_path / name

    def read(path, sheet, *graph_files):
        return read_labels(path, graph_with(), dialect=Dialect(sheet=sheet), graph_files=graph_files)["7"]

    rounds, whole = workbook("a.xlsx", first="x", second="y"), workbook("b.xlsx", second="p", labels="q")
    assert read(rounds, "second") == read(rounds, "second", whole) == "y"
    assert read(rounds, "links", whole) == "x"
    assert read(whole, "second", whole) == "q"
    with pytest.raises(InputError, match="no sheet 'secnod'"):
        read(rounds, "secnod")


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_tensors_are_their_values(shape):
    table = labels_from_mapping(
        dict(zip(torch.arange(3), torch.tensor([5, 6, 5]).reshape(shape), strict=True))
    )
    assert (table.labels, table.multi_label) == ({0: 5, 1: 6, 2: 5}, False)


@pytest.mark.parametrize("cells", [[["x"], ["y"], ["x"], []], ['["x"]', "['y']", '["x"]', "[]"]])
def test_a_list_of_one_class_is_hidden(cells):
    graph = graph_with(tags=cells, colour=list("rgrg"))
    assert hide_labels(graph, labels_from_mapping({"007": "x", "7": "y"})).columns.column_names == ["colour"]


def test_recodings_of_the_class_column_are_hidden_and_good_features_stay():
    numbers = np.arange(30) % 3
    columns = {
        "topic": np.array(list("xyz"))[numbers],
        "topic_code": np.where(np.arange(30) < 20, numbers + 10, None),
        "thema": np.array(["eins", "zwei", "drei"])[numbers],
        "telling": np.where(np.arange(30) < 28, numbers + 5, 5),
    }
    graph = Graph.from_frames(None, pd.DataFrame(columns).rename_axis("id"))
    labels = labels_from_mapping({0: "x", 1: "y"})
    assert hide_labels(graph, labels).columns.column_names == ["telling"]
    assert "thema" in hide_labels(graph.select(types={"thema": "category"}), labels).columns.column_names

    half = pd.DataFrame({"topic": columns["topic"][:15]}).reindex(range(30)).assign(thema=columns["thema"])
    graph = Graph.from_frames(None, half.rename_axis("id"))
    assert hide_labels(graph, labels_from_column(graph, "topic")).columns.column_names == ["thema"]
