import numpy as np
import pandas as pd
import pytest

from fewnode.core.errors import InputError
from fewnode.labels.files import read_labels, read_nodes, read_predictions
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


def test_several_files_and_their_conflicts(put):
    first, second = put("1.csv", "007,x\n7,y\n"), put("2.csv", "node,class\nd,X\n7,y\n")
    assert read_labels([first, second], graph_with(), keep_spelling=True).labels == {
        "007": "x",
        "7": "y",
        "d": "X",
    }
    with pytest.raises(
        InputError, match=r"3.csv, row 1: node '7' is labelled 'x', but 'y' in .*1.csv, row 2"
    ):
        read_labels([first, put("3.csv", "7,x\n")], graph_with())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("node,label\n7,x\n\n07,y\n", "row 4: node '07' is not in the graph"),
        ("ghost,x\n7,x\nd,y\n", "row 1: node 'ghost' is not in the graph"),
        ("node,label\n7,x\nd,y\n007,x;y\n", "row 4: 'x;y' gives one node several classes"),
        ("node,label\n7,\"['x', 'y']\"\n", "several classes"),
        ('{"node": "7", "label": ["x"]}\n{"node": "d", "label": ["x", "y"]}\n', "row 2.*several classes"),
        ("node,a,b\n7,1,0\nd,0,1\n", "`class_column=`"),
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


def test_predictions_are_read_back(put):
    path = put("p.csv", "node,label,confidence,status\n'=1,x,0.75,predicted\nb,,0.5,no_evidence\n")
    assert read_predictions(path).to_pydict() == {
        "node": ["=1", "b"],
        "label": ["x", None],
        "confidence": [0.75, 0.5],
        "status": ["predicted", "no_evidence"],
    }


def test_a_first_row_that_is_taken_for_a_header_is_reported(put):
    graph = Graph.from_frames(None, pd.DataFrame({"id": ["Ann", "Bob", "Cy"]}))
    mistyped = read_labels(put("l.csv", "Anne,green\nBob,red\nCy,blue\n"), graph)
    assert "took the row 'Anne', 'green' as column names" in mistyped.notes[0]
    assert len(read_labels(put("l.csv", "person,side\nBob,red\nCy,blue\n"), graph).notes) == 1


def test_a_class_that_looks_like_a_gap_is_kept_and_reported():
    table = labels_from_column(graph_with(topic=["x", "?", "y", "?"]), "topic")
    assert table["7"] == "?"
    assert "Took '?' as a class" in table.notes[-1]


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
