import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import fewnode

GRAPH = "edges.csv --nodes nodes.csv"
CLASSIFY = f"classify {GRAPH} --labels labels.csv"


def test_one_row_a_node_on_standard_output_and_a_summary_on_standard_error(cli, files):
    outcome = cli(CLASSIFY)
    frame = outcome.frame
    assert list(frame.columns) == ["node", "label", "confidence", "status"]
    assert frame.node.tolist() == files.index.tolist()
    assert (frame.label.values == files.values).mean() > 0.9
    assert frame[frame.status == "given"].confidence.tolist() == [1] * 9
    assert "text: text" in outcome.err
    assert "Classified 81 nodes from 9 labels, with auto." in outcome.err


def test_the_same_seed_gives_the_same_file(cli, files):
    cli(f"{CLASSIFY} --seed 3 --out out.csv")
    assert cli(f"{CLASSIFY} --seed 3").out == Path("out.csv").read_text()


@pytest.mark.parametrize("header", [True, False])
def test_the_class_column_is_never_a_feature(cli, files, header):
    files.groupby(files).head(3).to_csv("labels.csv", header=header)
    with_classes = cli(CLASSIFY)
    pd.read_csv("nodes.csv").drop(columns="kind").to_csv("nodes.csv", index=False)
    assert "kind: left out" in with_classes.err
    assert with_classes.out == cli(CLASSIFY).out


def test_labels_may_come_from_a_column_and_several_files(cli, files):
    expected = cli(CLASSIFY).out
    labels = pd.read_csv("labels.csv")
    nodes = pd.read_csv("nodes.csv")
    nodes.assign(kind=nodes.kind.where(nodes.id.isin(labels.id[:5]))).to_csv("nodes.csv", index=False)
    labels[5:7].to_csv("a.csv", index=False)
    labels[7:].to_csv("b.csv", index=False)
    assert cli(f"classify {GRAPH} --label-column kind --labels a.csv --labels b.csv").out == expected


def test_a_file_corrects_a_column(cli, files):
    Path("labels.csv").write_text("id,kind\nn0,purple\n")
    assert "'n0' from 'red' to 'purple'" in cli(f"{CLASSIFY} --label-column kind").err


def test_a_graph_whose_nodes_all_have_labels_is_no_error(cli, files):
    assert set(cli(f"classify {GRAPH} --label-column kind").frame.status) == {"given"}


def test_probabilities_and_explanations_are_further_columns(cli, files):
    frame = cli(f"{CLASSIFY} --probabilities --explain").frame
    assert list(frame.columns[4:]) == ["p(blue)", "p(green)", "p(red)", "explanation"]
    assert frame.iloc[:, 4:7].sum(axis=1).between(0.95, 1.00001).all()
    complete = cli(f"{CLASSIFY} --probabilities --classes red,green,blue").frame
    assert complete.iloc[:, 4:7].sum(axis=1).values == pytest.approx(1, abs=1e-4)
    predicted = frame[frame.status == "predicted"]
    named = predicted.explanation.str.extract(r"^(n\d+) \(\d+ steps?\)")[0]
    assert files[named].tolist() == predicted.label.tolist()


def test_min_confidence_leaves_doubtful_nodes_unlabelled(cli, files):
    Path("labels.csv").write_text("id,kind\n" + "".join(f"n{i},{'ab'[i % 2]}\n" for i in range(8)))
    plain = cli(CLASSIFY).frame
    limit = plain.confidence.median() + 2e-6
    outcome = cli(f"{CLASSIFY} --min-confidence {limit}")
    doubtful = outcome.frame.status == "uncertain"
    assert doubtful.tolist() == (plain.confidence < limit).tolist()
    assert set(outcome.frame.label[doubtful]) == {""}
    assert f"Left {doubtful.sum()} nodes" in outcome.err


def test_candidates_limit_the_output_which_keeps_the_graphs_order(cli, files):
    Path("some.csv").write_text("n70\nn50\nn60\n")
    assert cli(f"{CLASSIFY} --candidates some.csv").frame.node.tolist() == ["n50", "n60", "n70"]


def test_candidates_may_be_chosen_by_their_cells(cli, files):
    pd.read_csv("nodes.csv").assign(shelf=np.arange(90) % 3).to_csv("nodes.csv", index=False)
    frame = cli(f"{CLASSIFY} --where Shelf=1 --where shelf=2 --where kind=red").frame
    assert frame.node.tolist() == files.index[(np.arange(90) % 3 > 0) & (files == "red")].tolist()
    Path("some.csv").write_text("n70\nn50\nn60\n")
    assert cli(f"{CLASSIFY} --where shelf=2 --candidates some.csv").frame.node.tolist() == ["n50"]
    assert "No node has '7' in 'shelf'" in cli(f"{CLASSIFY} --where shelf=7", code=2).err


def test_base_and_validation_labels_are_kept(cli, files):
    files[files == "red"].to_csv("base.csv")
    others = files[files != "red"]
    others.groupby(others).head(2).to_csv("labels.csv")
    others.groupby(others).tail(1).to_csv("held.csv")
    frame = cli(f"{CLASSIFY} --base-labels base.csv --validation held.csv").frame
    assert (frame.status == "given").sum() == 30 + 4 + 2
    assert (frame.label == "red").tolist() == (files == "red").tolist()


def test_a_graph_copy_keeps_the_class_column_beside_the_result(cli, files):
    cli(f"{CLASSIFY} --out out.graphml")
    node = nx.read_graphml("out.graphml").nodes["n0"]
    assert node["kind"] == node["predicted_label"] == files["n0"]


def test_the_summary_says_when_a_method_is_not_calibrated(cli, files):
    assert "poisson is not calibrated" in cli(f"{CLASSIFY} --method poisson").err


def test_effort_and_set_reach_the_method(cli, files):
    cli(f"{CLASSIFY} --effort high --set seed=5 --save model")
    settings = json.loads(Path("model/model.json").read_text())["settings"]
    assert (settings["effort"], settings["seed"]) == ("high", 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"classify {GRAPH}", "--labels FILE or --label-column"),
        ("classify missing.csv --labels labels.csv", "missing.csv"),
        (f"{CLASSIFY} --out labels.csv", "also an input"),
        (f"{CLASSIFY} --report nodes.csv", "also an input"),
        (f"{CLASSIFY} --out same.csv --report same.csv", "Two outputs"),
        (f"{CLASSIFY} --out same --save same", "Two outputs"),
        (f"{CLASSIFY} --out nowhere/out.csv", "folder is missing"),
        (f"{CLASSIFY} --save .", "is not a fewnode model"),
        (f"{CLASSIFY} --method poisson --save model", "cannot be saved"),
        (f"{CLASSIFY} --method atuo", "Did you mean 'auto'"),
        (f"{CLASSIFY} --method poisson --effort high", "no setting 'effort'"),
        (f"{CLASSIFY} --set preset", "NAME=VALUE"),
        (f"{CLASSIFY} --device tpu", "Unknown device"),
        (f"{CLASSIFY} --min-confidence 80", "--min-confidence"),
    ],
)
def test_bad_input_exits_with_2_and_changes_nothing(cli, files, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = cli(line, code=2)
    assert message in outcome.err
    assert not outcome.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_cora_abstracts(cli, data_dir):
    folder = data_dir / "cora-abstracts"
    inputs = [folder / "edges.csv", "--nodes", folder / "nodes.csv", "--labels", folder / "labels.csv"]
    cli("classify --out out.csv", *inputs)
    assert fewnode.score("out.csv", folder / "truth.csv").accuracy >= 0.73


def test_facebook_pages_run_as_published(cli, data_dir):
    folder = data_dir / "facebook-pages"
    pages = pd.read_csv(folder / "target.csv")
    pages.groupby("page_type").head(5)[["id", "page_type"]].to_csv("labels.csv", index=False)
    summary = cli("classify --labels labels.csv", folder / "edges.csv", "--nodes", folder / "target.csv").err
    assert all(
        line in summary for line in ("page_type: left out", "facebook_id: left out", "page_name: text")
    )
