import numpy as np
import pandas as pd
import pytest
import torch

from fewnode.core.errors import InputError
from fewnode.labels.classes import read_classes
from fewnode.labels.files import read_labels
from fewnode.labels.merge import add_labels, as_table

EXPECTED = {"a": ("Comedy", "Drama"), "b": ("Drama",), "c": ("Comedy", "Horror")}


@pytest.mark.parametrize(
    "content",
    [
        "node,label\na,Drama|Comedy\nb,Drama\nc,Comedy | Horror|\nd,\n",
        "node,label\na,Comedy;Drama\nb,Drama\nc,Comedy; Horror\n",
        "node,label\na,Comedy|Drama\nb,drama.\nc,Comedy|Horror\nb,Drama\n",
        'node,label\na,"Comedy, Drama"\nb,Drama\nc,"Horror,Comedy"\n',
        "node;label\na;['Comedy', 'Drama']\nb;['Drama']\nc;['Comedy' 'Horror']\nd;[]\n",
        "node;label\na;{Comedy,Drama}\nb;{Drama}\nc;{Comedy,Horror}\n",
        '{"id": "a", "tags": ["Comedy", "Drama"]}\n{"id": "b", "tags": ["Drama"]}\n'
        '{"id": "c", "tags": ["Horror", "Comedy"]}\n',
        "id,title,Comedy,Drama,Horror\na,Up,1,1,0\nb,It,0,1.0,0\nc,Us,1,0,1\nd,Z,,,\n",
        "id,Comedy,Drama,Horror\na,x,TRUE,\nb,,TRUE,\nc,x,FALSE,yes\n",
    ],
)
def test_several_classes_need_no_option(put, content):
    table = read_labels(put("labels.csv", content))
    assert (table.labels, table.multi_label) == (EXPECTED, True)


def test_repeated_rows_need_the_option_and_keep_their_commas(put):
    path = put("l.csv", 'node,label\na,"Food, drink"\nb,Toys\na,Toys\n')
    with pytest.raises(InputError, match="`multi_label=True`"):
        read_labels(path)
    assert read_labels(path, multi_label=True).labels == {"a": ("Food, drink", "Toys"), "b": ("Toys",)}


def test_the_option_settles_a_cell_that_reads_both_ways(put):
    path = put("l.csv", "node,label\na,A;B\nb,C\n")
    assert read_labels(path, multi_label=True)["a"] == ("A", "B")
    assert read_labels(path, multi_label=False)["a"] == read_labels(path, classes=["A;B", "C"])["a"] == "A;B"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,x,y1\na,1,0\nb,0,1\nc,0,0\n", {"a": "x", "b": "y1"}),
        ("id,x,z\na,1,1\nb,0,1\nc,0,0\n", {"a": ("x", "z"), "b": ("z",), "c": ()}),
        ("id,x,z\na,1,1\nb,0,0\nc,0,0\n", {"a": ("x", "z")}),
        ('id,label\na,"[0, 5]"\nb,"[5, 9]"\n', {"a": "[0, 5]", "b": "[5, 9]"}),
        (
            'id,label\na,"Salem, OR"\nb,"Salem, MA"\nc,"Bend, OR"\n',
            {"a": "Salem, OR", "b": "Salem, MA", "c": "Bend, OR"},
        ),
    ],
)
def test_what_is_one_class_stays_one(put, content, expected):
    assert read_labels(put("l.csv", content)).labels == expected


@pytest.mark.parametrize(
    "labels",
    [
        {"a": ["Drama", "Comedy"], "b": "Drama", "c": {"Comedy", "Horror"}, "d": None},
        EXPECTED,
        pd.Series({"a": "Comedy|Drama", "b": "Drama", "c": "Comedy|Horror", "d": np.nan}),
        pd.Series({node: np.array(names) for node, names in EXPECTED.items()}),
        pd.DataFrame({"Comedy": [1, 0, 1], "Drama": [1, 1, 0], "Horror": [False, False, True]}, list("abc")),
    ],
)
def test_several_classes_from_python(labels):
    assert as_table(labels).labels == EXPECTED


def test_lists_make_a_task_multi_label_and_tuples_of_one_length_are_names():
    assert as_table({"a": ["x"], "b": []}).labels == {"a": ("x",), "b": ()}
    assert not as_table({"a": ("x", 1), "b": ("y", 2)}).multi_label
    assert as_table(dict(enumerate(torch.tensor([[1, 0, 1], [0, 1, 0]])))).labels == {0: (0, 2), 1: (1,)}
    with pytest.raises(InputError, match="`multi_label=False` allows one"):
        as_table({"a": ["x", "y"]}, multi_label=False)


def test_later_labels_replace_a_nodes_whole_set():
    table = add_labels(as_table(EXPECTED), as_table({"a": "horror"}), False, "the model")
    assert table.labels == EXPECTED | {"a": ("Horror",)}


@pytest.mark.parametrize(
    ("content", "described"),
    [
        ("Neural Networks\nProduct\n", False),
        ("class\nNeural Networks\nProduct\n", False),
        ("Neural Networks,Product\n", False),
        ('genre,description\nNeural Networks,"Layers, weights"\nProduct,\n', True),
        ("Description;Genre\nLayers, weights;Neural Networks\n;Product\n", True),
        ("Neural Networks;Layers, weights\nProduct;\n", True),
        ("id\tname\tdescription\n1\tNeural Networks\tLayers, weights\n2\tProduct\t\n", True),
    ],
)
def test_a_file_of_classes(put, content, described):
    expected = {"Neural Networks": "Layers, weights" if described else None, "Product": None}
    assert read_classes(put("classes.txt", content)) == expected


def test_classes_as_text_a_list_or_a_dict():
    for source in ("a, b,", ["a", "b"], {"a": None, "b": " "}):
        assert read_classes(source) == {"a": None, "b": None}
    for source, message in [("gone.csv", "no file"), (["a"], "from 2 to"), ("a,A,b", "several ways")]:
        with pytest.raises(InputError, match=message):
            read_classes(source)


def test_labels_follow_the_list_of_classes(put):
    classes = ["Comedy", "Drama", 7]
    assert as_table({"a": "drama", "b": "7.0", "c": "?"}, classes=classes).labels == {"a": "Drama", "b": 7}
    with pytest.raises(InputError, match=r"row 3: the label 'Darma' is not .* nearest is 'Drama'"):
        read_labels(put("l.csv", "node,label\na,Comedy\nb,Comedy|Darma\n"), classes=classes)
