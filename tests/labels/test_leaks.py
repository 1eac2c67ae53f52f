import numpy as np
import pandas as pd
import pytest

from fewnode import Graph
from fewnode.labels.leaks import leaking_columns
from fewnode.labels.merge import as_table
from fewnode.labels.table import labels_from_column

ROWS = np.arange(120)
NUMBERS = ROWS % 3
CLASSES = np.array(["bio", "econ", "law"])[NUMBERS]
GENRES = [[name, "art"] if row % 4 == 0 else [name] for row, name in enumerate(CLASSES.tolist())]
RANDOM = np.random.default_rng(0).random(120)


def left_out(labels, **columns):
    return list(leaking_columns(Graph.from_frames(None, pd.DataFrame(columns).rename_axis("id")), labels))


@pytest.mark.parametrize("count", [3, 15])
@pytest.mark.parametrize(
    "cells",
    [
        CLASSES,
        NUMBERS + 10,
        np.where(ROWS < 15, None, CLASSES),
        np.where(ROWS < 15, None, NUMBERS + 10),
        np.where(RANDOM < 0.4, "bio", CLASSES),
        np.array(["science", "society", "society"])[NUMBERS],
        [f"field {row % 12}" for row in ROWS],
        [f"{name}_{row}" for row, name in enumerate(CLASSES)],
        NUMBERS + RANDOM,
    ],
)
def test_a_column_named_as_the_class_column_goes_if_it_may_hold_the_classes(cells, count):
    assert left_out(as_table(pd.Series(CLASSES[:count], name="label")), Label=cells) == ["Label"]


@pytest.mark.parametrize(
    "cells",
    [
        ["law", *(f"a study of topic {row}" for row in ROWS[1:])],
        [f"name{row // 2}" for row in ROWS],
        np.where(ROWS < 60, "Person", "Company"),
        np.where(RANDOM < 0.5, "red", "blue"),
        RANDOM,
    ],
)
def test_a_column_that_is_only_called_label_stays(cells):
    assert left_out(as_table(pd.Series(CLASSES[:15], name="label")), label=cells) == []


def test_names_stay_with_one_label_a_class_or_none():
    for count in (0, 3):
        labels = as_table(pd.Series(CLASSES[:count], name="label"))
        assert left_out(labels, label=[f"name {row}" for row in ROWS]) == []


@pytest.mark.parametrize("form", [list, str, "|".join, "; ".join, lambda names: names[0]])
@pytest.mark.parametrize("given", [GENRES, CLASSES])
def test_a_column_of_genres_goes_with_its_codes_and_flags(form, given):
    codes = [[len(name) + ord(name[0]) for name in names] for names in GENRES]
    columns = {"genres": list(map(form, GENRES)), "genre_ids": codes, "is_law": NUMBERS == 2}
    columns |= {"bio_length": RANDOM, "has_bio": RANDOM < 0.5, "words": ["bio|econ|law|art|x"] * 120}
    assert left_out(as_table(dict(enumerate(given[:15]))), **columns) == ["genres", "genre_ids", "is_law"]


def test_vectors_of_flags_are_not_the_classes_0_and_1():
    vectors = np.random.default_rng(0).integers(0, 2, (120, 12)).tolist()
    assert left_out(as_table(dict(enumerate(ROWS[:10] % 2))), x=vectors) == []


@pytest.mark.parametrize("cells", [["Food, drink", "Toys"], ["a|b", "c"], [0.5, 1.5], [True, False], ["x"]])
def test_the_label_column_always_goes(cells):
    frame = pd.DataFrame({"y": pd.Series(cells).reindex(ROWS)}).rename_axis("id")
    graph = Graph.from_frames(None, frame, types={"y": "category"})
    assert list(leaking_columns(graph, labels_from_column(graph, "y"))) == ["y"]
