import csv
import io
import os
from dataclasses import replace

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewnode.core.errors import InputError
from fewnode.core.prediction import Prediction, Review
from fewnode.io.formulas import guarded, unguarded
from fewnode.io.read import read_graph
from fewnode.io.write import (
    atomic,
    check_format,
    check_outputs,
    prediction_table,
    write_table,
)
from fewnode.labels.files import read_labels
from fewnode.labels.truth import read_answers
from fewnode.tables.columns import TEXT
from fewnode.tables.graph import Graph

IDS = ["=1+1", "-1", "007", 'a,"b"\n<c>', "@ann", "'=x", "x;=2", "é"]


@pytest.fixture
def graph():
    edges = pd.DataFrame({"source": IDS[:-1], "target": IDS[1:], "weight": np.arange(1.0, 8)})
    return Graph.from_frames(edges, pd.DataFrame({"id": IDS, "label": ["=cmd()"] * 8, "age": range(8)}))


@pytest.fixture
def prediction(graph):
    targets = np.array([0, 1, 0, 1, 0, 1, 0, -1])
    status = np.array([0, 0, 1, 1, 1, 1, 1, 2], dtype=np.int8)
    chances = np.full((8, 2), 0.5, dtype=np.float32)
    return Prediction(
        graph.ids, np.arange(8), ("+x()", "NA"), targets, chances[:, 0], status, chances, Review()
    )


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "parquet", "xlsx", "jsonl"])
def test_predictions_come_back_as_typed(tmp_path, graph, prediction, ending):
    write_table(prediction_table(prediction, probabilities=True), path := tmp_path / f"out.{ending}")
    found, frame = read_answers(path), prediction.to_frame()
    assert (found.ids.text.to_pylist(), list(found.status)) == (IDS, list(frame.status))
    assert found.labels == [(label,) if label else () for label in frame.label]
    assert np.stack([found.confidence, *found.chances.values()]) == pytest.approx(0.5, abs=2e-6)
    assert read_labels(path, graph).labels == {"=1+1": "+x()", "-1": "NA"}


def test_csv_guards_formulas_only(capsys, prediction):
    write_table(prediction_table(prediction), None)
    lines = capsys.readouterr().out.splitlines(keepends=True)
    assert lines[:3] == ["node,label,confidence,status\n", "'=1+1,'+x(),0.5,given\n", "-1,NA,0.5,given\n"]
    assert [row[0] for row in csv.reader(lines[1:])] == ["'=1+1", *IDS[1:5], "''=x", *IDS[6:]]
    assert lines[-2].startswith('"x;=2"')


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("'=+-@ \t1a(", max_size=5), max_size=6))
def test_the_guard_can_be_undone(texts):
    safe = guarded(pa.array(texts, TEXT))
    assert unguarded(safe).to_pylist() == texts
    assert not any(
        text.lstrip().startswith("=") or (text[:1] in "+-@" and "(" in text) for text in safe.to_pylist()
    )


def test_a_workbook_holds_no_formula(tmp_path, prediction):
    write_table(prediction_table(prediction), path := tmp_path / "out.xlsx")
    assert all(cell.data_type != "f" for row in openpyxl.load_workbook(path).active for cell in row)


@pytest.mark.parametrize(("ending", "read"), [("graphml", nx.read_graphml), ("gexf", nx.read_gexf)])
def test_graph_copies(tmp_path, graph, prediction, links, ending, read):
    write_table(prediction_table(prediction)[1:], path := tmp_path / f"out.{ending}", graph)
    network = read(path)
    assert list(network) == IDS
    expected = {"predicted_label": "NA", "confidence": 0.5, "status": "given", "label": "=cmd()", "age": 1}
    assert network.nodes["-1"] == expected
    assert "status" not in network.nodes["=1+1"]
    assert network.edges["-1", "007"]["weight"] == 2
    again = read_graph(path)
    assert links(again) == links(graph)
    assert set(again.column_types) == {"predicted_label", "confidence", "status"}


def test_a_gexf_copy_keeps_the_layout(tmp_path):
    network = nx.path_graph(2)
    network.nodes[0]["viz"] = {"position": {"x": 1.5, "y": 2.0, "z": 0.0}, "size": 3.0}
    nx.write_gexf(network, source := tmp_path / "in.gexf")
    write_table(pa.table({"node": ["0"], "label": ["x"]}), path := tmp_path / "out.gexf", read_graph(source))
    assert nx.read_gexf(path).nodes["0"]["viz"] == network.nodes[0]["viz"]


def test_an_interrupted_write_leaves_the_old_file(put, tmp_path):
    path = put("out.csv", "old")

    def write_half():
        with atomic(path) as draft:
            draft.write_text("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_write_keeps_links_and_permissions(put, tmp_path):
    path = put("real.csv", "old")
    path.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(pa.table({"a": [1]}), link)
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "a\n1\n", 0o600)


def test_outputs_are_checked_first(put, tmp_path):
    edges = put("edges.csv", "a,b")
    os.link(edges, tmp_path / "same.csv")
    for outputs, message in [
        ([tmp_path / "same.csv"], "also an input"),
        ([tmp_path / "a.csv", tmp_path / "a.csv"], "Two outputs"),
        ([tmp_path / "none" / "a.csv"], "folder is missing"),
        ([tmp_path / ("long" * 100)], "Cannot write"),
        ([tmp_path], "is a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            check_outputs(outputs, [edges, None])
    with pytest.raises(InputError, match="Cannot tell the format"):
        check_format("out.gexf", graph_formats=False)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_is_a_plain_error(monkeypatch, tmp_path):
    (path := tmp_path / "full.xlsx").symlink_to("/dev/full")
    with pytest.raises(InputError, match="No space left"):
        write_table(pa.table({"a": [1]}), path)
    with open("/dev/full", "wb", buffering=0) as full:
        monkeypatch.setattr("sys.stdout", io.TextIOWrapper(full))
        with pytest.raises(InputError, match="standard output: No space left"):
            write_table(pa.table({"a": [1]}), None)


@pytest.mark.parametrize(
    ("ending", "read", "expected"),
    [
        ("csv", pd.read_csv, "a|b"),
        ("xlsx", pd.read_excel, "a|b"),
        ("parquet", pd.read_parquet, ["a", "b"]),
        ("jsonl", lambda path: pd.read_json(path, lines=True), ["a", "b"]),
    ],
)
def test_several_classes_are_joined_or_listed(tmp_path, graph, prediction, ending, read, expected):
    members = np.array([[1, 1], [0, 1], *[[1, 0]] * 5, [0, 0]], dtype=bool)
    table = prediction_table(replace(prediction, classes=("b", "a"), members=members))
    write_table(table, path := tmp_path / f"out.{ending}")
    assert list(read(path).label[0]) == list(expected)
    assert read_labels(path, graph).labels == {"=1+1": ("a", "b"), "-1": ("a",)}
