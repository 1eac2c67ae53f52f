import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fewnode

CLASSIFY = "classify edges.csv --nodes nodes.csv --labels labels.csv"


@pytest.fixture
def films():
    """Films 0 to 59 in three genres, each with two of its genre's five directors."""
    genres = ["comedy", "drama", "horror"]
    rows = [(f"film{n}", f"{genres[n % 3]} director {(n + k) % 5}") for n in range(60) for k in (0, 1)]
    edges = pd.DataFrame(rows, columns=["source", "target"])
    kinds = dict.fromkeys(edges.source, "film") | dict.fromkeys(edges.target, "person")
    edges.to_csv("edges.csv", index=False)
    pd.DataFrame({"id": list(kinds), "type": list(kinds.values())}).to_csv("nodes.csv", index=False)
    Path("labels.csv").write_text("id,genre\n" + "".join(f"film{n},{genres[n % 3]}\n" for n in range(6)))


def test_only_the_labelled_kind_is_listed_and_a_model_remembers_it(cli, films):
    first = cli(f"{CLASSIFY} --save model")
    assert first.frame.node.tolist() == [f"film{n}" for n in range(60)]
    assert first.frame.label.tolist() == ["comedy", "drama", "horror"] * 20
    assert cli("predict model edges.csv --nodes nodes.csv").out == first.out
    assert fewnode.load("model").predict().to_frame().label.tolist() == first.frame.label.tolist()


@pytest.mark.parametrize("option", ["--kind Person", "--where type=person"])
def test_labels_on_one_kind_answer_for_another(cli, films, option):
    frame = cli(f"{CLASSIFY} {option}").frame
    assert len(frame) == 15
    assert frame.label.tolist() == frame.node.str.split().str[0].tolist()


def test_every_kind_can_be_listed_and_an_unknown_one_is_refused(cli, films):
    assert len(cli(f"{CLASSIFY} --kind all").frame) == 75
    assert "Choose from 'film', 'person'" in cli(f"{CLASSIFY} --kind venue", code=2).err


def test_a_ranking_has_the_class_first_and_carries_a_column(cli, files):
    frame = cli(f"{CLASSIFY} --rank RED --with-column kind").frame
    assert frame.columns.tolist() == ["node", "label", "confidence", "status", "p(red)", "kind of node"]
    assert frame["p(red)"].astype(float).is_monotonic_decreasing
    assert set(frame["kind of node"][:20]) == {"red"}
    cut = cli(f"{CLASSIFY} --rank red --precision 0.8").frame
    chances = frame["p(red)"].astype(float)
    assert chances[: len(cut)].mean() >= 0.8 > chances[: len(cut) + 1].mean()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--shares red=lots", "--shares takes pairs"),
        ("--rank rde", "Did you mean 'red'"),
        ("--with-column titel", "no column 'titel' (--with-column)"),
        ("--other --method poisson", "--other needs"),
        ("--shares equal --method poisson", "cannot use --shares"),
    ],
)
def test_a_bad_option_is_refused_by_its_flag(cli, files, option, message):
    assert message in cli(f"{CLASSIFY} {option}", code=2).err


def test_a_model_keeps_its_shares_and_several_classes_a_node(cli, files):
    first = cli(f"{CLASSIFY} --shares red=30%,blue=0,3 --probabilities --save model")
    assert cli("predict model edges.csv --nodes nodes.csv --probabilities").out == first.out
    labels = pd.read_csv("labels.csv")
    labels.iloc[:, 1] = labels.iloc[:, 1].replace({"red": "red|warm"})
    labels.to_csv("labels.csv", index=False)
    first = cli(f"{CLASSIFY} --save model")
    assert (first.frame.label == "red|warm").sum() > 20
    assert cli("predict model edges.csv --nodes nodes.csv").out == first.out


def test_standard_output_survives_a_windows_code_page(cli):
    Path("found.csv").write_text("node,label\na,Łódź\nb,Kraków\n", encoding="utf-8")
    command = [sys.executable, "-m", "fewnode", "score", "found.csv", "found.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, "Łódź" in done.stdout.decode()) == (0, True)
