from pathlib import Path

import pandas as pd
import pytest

GRAPH = "edges.csv --nodes nodes.csv"
CLASSIFY = f"classify {GRAPH} --labels labels.csv"


def test_predict_repeats_what_classify_said(cli, files):
    assert (
        cli(f"{CLASSIFY} --probabilities --save model").out
        == cli(f"predict model {GRAPH} --probabilities").out
    )


def test_a_prepared_model_serves_classify(cli, files):
    cli(f"prepare {GRAPH} --labels labels.csv --seed 2 --save model")
    assert cli(f"{CLASSIFY} --model model --method auto").out == cli(f"{CLASSIFY} --seed 2").out
    assert "has no labels" in cli(f"predict model {GRAPH}", code=2).err


@pytest.mark.parametrize(
    "command", [f"{CLASSIFY} --model model", f"predict model {GRAPH} --labels labels.csv"]
)
def test_a_model_that_was_prepared_on_the_class_column_is_refused(cli, files, command):
    assert "a column of classes cannot be recognised" in cli(f"prepare {GRAPH} --save model").err
    assert "uses the column 'kind' as a feature, but it holds the classes" in cli(command, code=2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{CLASSIFY} --model model --method gil", "made with method='auto', not 'gil'"),
        (f"{CLASSIFY} --model model --seed 1", "made with seed=0, not 1"),
        (f"{CLASSIFY} --model model --text-model any", "Leave out --text-model"),
        (f"predict model {GRAPH} --report model/model.json", "in .html"),
        ("predict model edges.csv", "node columns 'text', which this graph lacks"),
        (f"predict nowhere {GRAPH}", "nowhere is not a model"),
        (f"prepare {GRAPH}", "--save DIR"),
    ],
)
def test_a_model_refuses_what_it_cannot_do(cli, files, line, message):
    cli(f"{CLASSIFY} --save model")
    assert message in cli(line, code=2).err


def test_new_nodes_and_further_labels(cli, files):
    cli(f"{CLASSIFY} --save model")
    reds = files.index[files == "red"]
    with open("nodes.csv", "a") as nodes, open("edges.csv", "a") as edges:
        nodes.write("new,words never seen,\nother,,\n")
        edges.writelines(f"new,{red}\n" for red in reds[:5])
    Path("more.csv").write_text("other,BLUE\n")
    frame = cli(f"predict model {GRAPH} --labels more.csv --save model").frame.set_index("node")
    assert frame.loc[["new", "other"], ["label", "status"]].values.tolist() == [
        ["red", "predicted"],
        ["blue", "given"],
    ]
    assert (cli(f"predict model {GRAPH}").frame.status == "given").sum() == 10


def test_predict_reads_the_edges_as_classify_did(cli, files):
    edges = pd.read_csv("edges.csv").assign(type="near")
    far = pd.DataFrame({"source": files.index, "target": files.index[::-1], "type": "far"})
    pd.concat([edges, far]).to_csv("edges.csv", index=False)
    first = cli(f"{CLASSIFY} --edge-type near --directed --save model")
    again = cli(f"predict model {GRAPH}")
    assert again.out == first.out
    assert "as it was read for the model" in again.err
    assert "'far'" not in again.err
    assert "'far'" in cli(f"predict model {GRAPH} --edge-type", "").err


@pytest.mark.parametrize(
    "line", [f"{CLASSIFY} --save other", f"prepare {GRAPH} --save other", f"predict model {GRAPH}"]
)
def test_a_model_is_made_and_used_here_though_a_cluster_is_named(cli, files, line):
    cli(f"{CLASSIFY} --save model")
    alone, named = cli(line), cli(f"{line} --ray-address local")
    assert named.out == alone.out
    assert named.err.startswith("Running on this machine alone, as ")


@pytest.mark.parametrize(("saved", "later"), [(900, 1100), (1100, 900)])
def test_a_model_follows_its_nodes_when_two_kinds_come_to_share_ids(cli, tmp_path, saved, later):
    for count in (saved, later):
        rows = (
            f"{user},{1000 + user % 2 * 10 + (user // 2 + k) % 7}\n"
            for user in range(1, count)
            for k in (1, 2, 3)
        )
        (tmp_path / f"{count}.csv").write_text("user_id,movie_id\n" + "".join(rows))
    (tmp_path / "users.csv").write_text("user_id,label\n1,odd\n2,even\n3,odd\n4,even\n")
    cli(f"classify {saved}.csv --labels users.csv --save model")
    frame = cli(f"predict model {later}.csv").frame
    assert frame.label.tolist() == [("even", "odd")[int(user) % 2] for user in frame.node]
    assert len(frame) == later - 1


def test_find_reads_the_edges_as_its_model_did(cli, files):
    Path("like.txt").write_text("n0\nn1\n")
    cli(f"prepare {GRAPH} --directed --save model")
    found = cli(f"find {GRAPH} --like like.txt --model model")
    assert "as it was read for the model: directed True" in found.err
    assert found.out == cli(f"find {GRAPH} --like like.txt --directed").out


@pytest.mark.parametrize("line", ["classify --labels labels.csv", "suggest --labels labels.csv"])
def test_a_model_brings_its_own_graph(cli, files, line):
    cli(f"prepare {GRAPH} --ignore kind --directed --save model")
    own, read = cli(f"{line} --model model").frame, cli(f"{line} {GRAPH} --ignore kind --directed").frame
    pd.testing.assert_frame_equal(own, read)
    assert "need its files" in cli(f"{line} --model model --undirected", code=2).err


def test_find_refuses_a_model_whose_column_marks_the_examples(cli, files):
    nodes = pd.read_csv("nodes.csv")
    nodes.assign(flagged=nodes.index < 5).to_csv("nodes.csv", index=False)
    Path("like.txt").write_text("\n".join(nodes.id[:5]))
    cli(f"prepare {GRAPH} --save model")
    assert "--ignore 'flagged'" in cli(f"find {GRAPH} --like like.txt --model model", code=2).err


def test_a_report_of_the_command_names_flags(cli, files):
    Path("nodes.csv").write_bytes(Path("nodes.csv").read_bytes().replace(b"word1x", b"caf\xe9"))
    cli(f"{CLASSIFY} --report report.html")
    assert "(--encoding if that is wrong)" in Path("report.html").read_text()
