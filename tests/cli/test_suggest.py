from pathlib import Path

import pandas as pd
import pytest

GRAPH = "edges.csv --nodes nodes.csv"


def test_a_half_filled_suggestion_file_goes_back_into_labels(cli, files):
    cli(f"suggest {GRAPH} --ignore kind --count 12 --out todo.csv")
    todo = pd.read_csv("todo.csv")
    assert todo.node.nunique() == 12
    assert todo.label.isna().all()
    assert "text" in todo.columns

    filled = files[todo.node[:6]]
    todo.assign(label=todo.node.map(filled)).to_csv("todo.csv", index=False)
    outcome = cli(f"classify {GRAPH} --labels todo.csv")
    assert set(outcome.frame.query("status == 'given'").node) == set(filled.index)
    assert "kind: left out" in outcome.err

    more = cli(f"suggest {GRAPH} --labels todo.csv --count 200")
    assert set(more.frame.node) == set(files.index) - set(todo.node)
    assert (more.frame.guess == more.frame.node.map(files)).mean() > 0.9
    assert "kind" not in more.frame.columns


def test_a_label_file_that_lists_every_node_skips_none(cli, files):
    files.where(files.index.isin(["n1", "n2"])).to_csv("all.csv")
    assert len(cli(f"suggest {GRAPH} --ignore kind --labels all.csv").frame) == 20


def test_suggest_does_not_overwrite_typed_labels(cli, files):
    command = f"suggest {GRAPH} --out todo.csv"
    cli(f"{command} --labels labels.csv")
    cli(command)
    pd.read_csv("todo.csv").assign(label="red").to_csv("todo.csv", index=False)
    assert "todo.csv holds 20 labels" in cli(command, code=2).err


def test_suggest_keeps_to_the_candidates(cli, files):
    Path("some.csv").write_text("n7\nn5\nn6\n")
    assert set(cli(f"suggest {GRAPH} --candidates some.csv").frame.node) == {"n5", "n6", "n7"}


def test_an_id_that_is_a_formula_is_inert_and_finds_its_node_again(cli):
    Path("edges.csv").write_text("source,target\n=1+1,a\na,b\nb,-1\n")
    cli("suggest edges.csv --out todo.csv")
    todo = pd.read_csv("todo.csv", dtype=str)
    assert not todo.node.str.startswith("=").any()
    todo.assign(label=todo.node.map(lambda node: "sum" if "+" in node else "other")).to_csv(
        "todo.csv", index=False
    )
    cli("classify edges.csv --labels todo.csv --out out.parquet")
    assert pd.read_parquet("out.parquet").set_index("node").label["=1+1"] == "sum"


@pytest.mark.parametrize(
    "content", ["node;label\nn1;Thé\n".encode("cp1252"), b"node,label\nn1,a\nn1,b\n", b"Ann,red\n"]
)
def test_suggest_spares_labels_that_it_cannot_read(cli, files, content):
    Path("todo.csv").write_bytes(content)
    assert "left as it is" in cli(f"suggest {GRAPH} --out todo.csv", code=2).err
    assert Path("todo.csv").read_bytes() == content
