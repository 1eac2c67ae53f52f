import json
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import fewnode
from fewnode.core.prediction import Status
from fewnode.report.layout import Layout


@pytest.fixture(scope="module")
def fitted(planted):
    graph, classes = planted()
    titles = [f"title {row}" + " long" * 100 * (row == 7) for row in range(90)]
    notes = (
        "/home/ann/My data/edges.csv: edges from 'a' to 'b'",
        r"C:\Users\ann\n.csv: 90 nodes",
        "km/h: number",
    )
    graph = replace(graph, columns=pa.table({"title": titles, "email": ["private"] * 90}), notes=notes)
    labels = {int(row): "abc"[name] for name in range(3) for row in np.flatnonzero(classes == name)[:2]}
    return fewnode.fit(graph.select(ignore=["email"]), labels)


@pytest.fixture
def written(tmp_path):
    def write(fitted, prediction=None):
        fewnode.write_report(fitted, tmp_path / "report.html", prediction)
        text = (tmp_path / "report.html").read_text("utf-8")
        return text, json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])

    return write


def test_the_page_names_no_address_no_folder_and_no_ignored_cell(fitted, written):
    text, _ = written(fitted)
    assert not re.search(r"href=|src=|url\(|private|\bann\b|My data", text)
    assert re.findall(r"<li>(\S+):", text)[:3] == ["edges.csv", "n.csv", "km/h"]


def test_a_sample_keeps_each_class_s_least_certain_and_says_what_it_cut(fitted, written, monkeypatch):
    monkeypatch.setattr("fewnode.report.frame.MOST_IN_TABLE", 60)
    monkeypatch.setattr("fewnode.report.frame.MOST_ON_MAP", 15)
    monkeypatch.setattr("fewnode.report.page.SHORTLIST", 1)
    monkeypatch.setattr("fewnode.report.page.LEAST_CERTAIN", 9)
    monkeypatch.setattr("fewnode.report.nodes.MOST_CHARACTERS", 900)
    text, data = written(fitted)
    assert "A sample of 15 of the 90 nodes" in text
    assert "a sample of 60 of the 90 nodes" in text
    assert set(data["map"]["nodes"]) <= set(data["table"])
    frame = fitted.predict().to_frame().sort_values("confidence")
    assert set(frame.groupby("label").head(3).node) <= {int(data["nodes"]["id"][at]) for at in data["table"]}
    assert sum(size["given"] + size["predicted"] for size in data["classes"]) == 90

    titles = data["nodes"]["columns"][0][1]
    assert sum(map(len, titles)) == 900
    assert [title[:7] for title in titles if title.endswith("…")] == ["title 7"]
    assert f"cut at {len(titles[7])} characters" in text


def test_several_classes_a_node_and_nodes_of_no_class(fitted, written):
    prediction = fitted.predict()
    row = int(np.argmax(prediction.status == Status.PREDICTED))
    members = prediction.targets[:, None] == np.arange(3)
    members[row] = True
    nodes = written(fitted, replace(prediction, members=members))[1]["nodes"]
    assert nodes["classes"][row] == [0, 1, 2]
    neighbour = nodes["neighbours"][row][0]
    counts = dict(zip(*[iter(nodes["neighbourClasses"][neighbour])] * 2, strict=True))
    assert [counts[number] for number in range(3)] == members[nodes["neighbours"][neighbour]].sum(
        axis=0
    ).tolist()

    prediction.probabilities[row], prediction.confidence[row] = 0.01, 0.01
    text, data = written(fitted, prediction.with_other())
    assert (data["statuses"][data["nodes"]["status"][row]], data["nodes"]["classes"][row]) == ("other", [])
    assert "<dt>none of these</dt>" in text


@pytest.mark.parametrize("method", ["auto", "label-propagation"])
@pytest.mark.parametrize("n_nodes", [2, 4])
def test_tiny_graphs_with_or_without_embeddings(method, n_nodes, written):
    links = np.zeros((n_nodes, n_nodes))
    links[1, n_nodes // 2] = 1
    _, data = written(fewnode.fit(fewnode.Graph.from_arrays(links), {0: "a", 1: "b"}, method=method))
    statuses = [data["statuses"][status] for status in data["nodes"]["status"]]
    assert statuses == ["given", "given", "predicted", "no_evidence"][:n_nodes]
    assert np.isfinite(data["map"]["xy"]).all()


def test_the_map_keeps_clusters_apart_and_places_new_nodes_in_them():
    rng = np.random.default_rng(0)
    classes = np.arange(700) % 10
    points = (np.eye(32)[classes] + 0.1 * rng.standard_normal((700, 32))).astype(np.float32)
    layout = Layout.of(points[:600])
    places = np.concatenate([layout.places, layout.place(points[600:])])
    distances = np.linalg.norm(places[:, None] - layout.places, axis=2) + np.eye(700, 600)
    assert (classes[distances.argmin(axis=1)] == classes).mean() > 0.97
