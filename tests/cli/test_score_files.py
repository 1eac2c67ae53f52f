from pathlib import Path

import pytest

GRAPH = "edges.csv --nodes nodes.csv"


def test_score_counts_what_was_predicted(cli):
    Path("out.csv").write_text(
        "node,label,confidence,status\n"
        "007,NA,1,given\n7,NA,0.95,predicted\n8,b,0.95,predicted\n9,b,0.55,predicted\n"
        "10,,0.5,no_evidence\n11,b,0.9,predicted\n"
    )
    Path("truth.csv").write_text("id,class\n007,NA\n7,NA\n8,NA\n9,B\n10,B\n12,B\n")
    outcome = cli("score out.csv truth.csv")
    assert "Accuracy 50.0% (2 of 4 nodes), macro-F1 58.3%" in outcome.out
    rows = [line.split() for line in outcome.out.splitlines()]
    assert ["NA", "2", "50.0%", "1", "100.0%"] in rows
    assert ["90%", "to", "100%", "2", "95.0%", "50.0%"] in rows
    assert "The others are 66.7% right" in outcome.err
    assert "the predictions lack" in outcome.err


def test_score_refuses_a_truth_about_other_nodes(cli, files):
    Path("out.csv").write_text("node,label,confidence,status\nx,red,0.5,predicted\n")
    assert "nothing to score" in cli("score out.csv truth.csv", code=2).err


@pytest.mark.parametrize(
    "truth",
    [
        "Ann,green\nBob,red\n",
        'graph [ node [ id "Ann" kind "green" ] node [ id "Bob" kind "red" ] ]',
    ],
)
def test_score_reads_a_truth_without_a_header_or_in_a_graph_file(cli, truth):
    Path("out.csv").write_text("node,label,confidence,status\nAnn,red,0.6,predicted\nBob,red,0.9,predicted\n")
    Path("truth").write_text(truth)
    option = "--class-column kind" if "kind" in truth else ""
    assert "(1 of 2 nodes)" in cli(f"score out.csv truth {option}").out


def test_score_says_when_every_node_was_given(cli):
    Path("out.csv").write_text("node,label,confidence,status\na,red,1,given\n")
    assert "was given its label" in cli("score out.csv out.csv", code=2).err


def test_score_does_not_take_a_saved_row_index_for_the_nodes(cli):
    Path("out.csv").write_text("node,label,confidence,status\n0,a,0.6,predicted\n1,b,0.9,predicted\n")
    Path("truth.csv").write_text(",person,side\n0,1,b\n1,0,a\n")
    assert "(2 of 2 nodes)" in cli("score out.csv truth.csv --class-column side").out
