import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from fewnode import Graph, InputError, read_labels
from fewnode.io.write import write_table
from fewnode.labels.guard import protect_labels

NODES = [f"n{row}" for row in range(37)] + ["=1+1", "# 2", "007"]
GIVEN = {"n0": "1", "n1": "2", "n2": "3"}


@pytest.fixture
def graph():
    columns = {
        "title": [f"title  {row}" for row in range(40)],
        "tags": [["a"], []] * 20,
        "size": [0.5, np.nan] * 20,
    }
    return Graph.from_frames(None, pd.DataFrame({"id": NODES, **columns, "memo": ["x"] + [None] * 39}))


@pytest.fixture
def results(graph):
    confidence = np.r_[1, 1, 1, 0, 1, 1e-6, np.linspace(0.3, 1, 34)].round(6)
    status = ["given"] * 3 + ["no_evidence", "predicted", "uncertain"] + ["predicted"] * 34
    label = [None if row in (3, 5) else str(row % 3 + 1) for row in range(40)]
    table = pa.table({"node": NODES, "label": label, "confidence": confidence, "status": status})
    return pa.table(
        table.columns + graph.columns.columns, names=table.column_names + graph.columns.column_names
    )


@pytest.fixture
def out(tmp_path, results):
    write_table(results, path := tmp_path / "out.csv")
    return path


def resave(path, change=lambda frame: frame, **options):
    """As pandas would, which turns the class 1 into 1.0."""
    change(pd.read_csv(path)).to_csv(path, **{"index": False} | options)


def labels_in(path, graph):
    return {node: name.removesuffix(".0") for node, name in read_labels(path, graph).labels.items()}


def setting(row, column, value):
    return lambda frame: frame.assign(
        **{
            column: frame.get(column, pd.Series(index=frame.index, dtype=object)).mask(
                frame.index == row, value
            )
        }
    )


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "xlsx", "parquet", "jsonl", "graphml", "gexf"])
def test_an_unchanged_output_may_be_replaced(tmp_path, graph, results, ending):
    write_table(results, path := tmp_path / f"out.{ending}", graph)
    assert protect_labels(path, graph) == []


def test_sorting_and_saving_again_change_nothing(out, graph, results):
    assert pd.read_csv(out).confidence.to_numpy() == pytest.approx(results["confidence"].to_numpy(), abs=4e-6)
    resave(out, lambda frame: frame.sort_values("confidence"), sep=";", decimal=",")
    assert protect_labels(out, graph) == []
    assert read_labels(out, graph).labels.keys() == GIVEN.keys()


@pytest.mark.parametrize(
    "change",
    [
        setting(9, "label", 2),
        setting(0, "label", 2),
        setting(3, "label", 2),
        setting(9, "status", "given"),
        setting(9, "my label", "x"),
        setting(9, "memo", "2"),
    ],
)
def test_a_corrected_output_is_kept(out, graph, change):
    resave(out, change)
    with pytest.raises(InputError, match="left as it is"):
        protect_labels(out, graph)


def test_a_corrected_copy_of_the_graph_is_kept(tmp_path, graph, results):
    write_table(results.select(range(4)), path := tmp_path / "out.graphml", graph)
    path.write_text('d0">new<'.join(path.read_text().rsplit('d0">1<', 1)))
    with pytest.raises(InputError, match=r"has edited labels \(1\)"):
        protect_labels(path, graph)
    assert read_labels(path, graph).labels == GIVEN | {"007": "new"}


@pytest.mark.parametrize("kept", [slice(None), slice(9, 11)])
def test_an_edited_label_counts_as_given(out, graph, kept):
    frame = pd.read_csv(out, dtype={"label": str})
    frame.loc[[9, 10], "label"] = ["2", "new"]
    frame[kept].to_csv(out, index=False)
    given = {node: name for node, name in GIVEN.items() if node in NODES[kept]}
    assert read_labels(out, graph).labels == given | {"n9": "2", "n10": "new"}


def test_labels_in_an_added_column_are_not_passed_over(put, out, graph):
    resave(out, setting(8, "remark", "ask Ann"))
    assert labels_in(out, graph) == GIVEN
    resave(out, setting(9, "mine", "2"))
    with pytest.raises(InputError, match="has classes in the column 'mine', beside 'label'"):
        read_labels(out, graph)
    files = [put("first.csv", "id,class\nn0,1\n"), out]
    assert read_labels(files, graph, class_column="mine").labels == {"n0": "1", "n9": "2"}


def test_renaming_a_class_confirms_no_prediction(out, graph):
    resave(out, lambda frame: setting(9, "label", 2)(frame.replace({"label": {1: 7}})))
    assert list(read_labels(out, graph)) == [*GIVEN, "n9"]


@pytest.mark.parametrize("digits", [2, 6, 9, 15])
def test_predictions_without_check_digits_give_no_labels_and_are_copied(tmp_path, graph, results, digits):
    frame = results.to_pandas().assign(confidence=np.random.default_rng(0).random(40).round(digits))
    frame.to_csv(path := tmp_path / "out.csv", index=False)
    assert read_labels(path, graph).labels == GIVEN
    assert "Kept" in protect_labels(path, graph)[0]
    assert next(tmp_path.glob("*.bak")).read_bytes() == path.read_bytes()


@pytest.fixture
def to_label(graph):
    columns = {
        "label": pa.nulls(40, pa.string()),
        "title": graph.columns["title"],
        "memo": graph.columns["memo"],
    }
    return pa.table({"node": NODES, **columns, "links": np.zeros(40, dtype=int)})


@pytest.mark.parametrize("column", ["label", "class", "memo", "title"])
def test_a_file_to_label_is_kept_once_anything_is_typed_in_it(tmp_path, graph, to_label, column):
    write_table(to_label, path := tmp_path / "todo.csv")
    assert protect_labels(path, graph) == []
    resave(path, setting(4, column, "Theory"))
    with pytest.raises(InputError, match="left as it is"):
        protect_labels(path, graph)


def test_guesses_that_may_have_been_typed_over_are_copied(tmp_path, graph, to_label):
    write_table(to_label.append_column("guess", pa.array(["x"] * 40)), path := tmp_path / "todo.csv")
    assert "Kept" in protect_labels(path, graph)[0]


def test_labels_on_another_sheet_are_kept(tmp_path, graph, to_label):
    write_table(to_label, path := tmp_path / "todo.xlsx")
    book = openpyxl.load_workbook(path)
    page = book.create_sheet("mine")
    book.save(path)
    assert protect_labels(path, graph) == []
    page.append(["n1", "Theory"])
    book.save(path)
    with pytest.raises(InputError, match="sheets 'fewnode', 'mine'"):
        protect_labels(path, graph)


@pytest.mark.parametrize(
    "content", ["n1,red\n", "id,topic\nn1,red\n", "n1\nn2\n", 'node,label\n"n1,red\nn2,x\n']
)
def test_a_users_own_table_is_kept(put, graph, content):
    with pytest.raises(InputError, match="left as it is"):
        protect_labels(put("mine.csv", content), graph)


def test_an_edit_that_rounding_has_hidden_stops_the_run(out, graph):
    resave(out, lambda frame: setting(9, "label", 2)(frame.round(3)))
    with pytest.raises(InputError, match="cannot show which labels were corrected"):
        read_labels(out, graph)
    resave(out, setting(9, "status", "given"))
    assert labels_in(out, graph) == GIVEN | {"n9": "2"}


@pytest.mark.parametrize(
    "change", [lambda frame: frame.drop(columns="status"), lambda frame: frame.assign(status=None)]
)
def test_predictions_stay_predictions_without_their_status(out, graph, change):
    resave(out, lambda frame: change(setting(9, "label", 2)(frame)))
    assert labels_in(out, graph) == GIVEN | {"n9": "2"}


def test_labels_with_a_confidence_of_their_own_all_count(put, graph):
    path = put("mine.csv", "node,label,confidence\nn0,a,0.123456789\nn1,b,0.987654321\n")
    assert read_labels(path, graph).labels == {"n0": "a", "n1": "b"}


def test_merging_two_classes_confirms_no_prediction(out, graph):
    resave(out, lambda frame: frame.replace({"label": {1: 2}}))
    assert labels_in(out, graph) == GIVEN | {"n0": "2"}
