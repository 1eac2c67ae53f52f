import io

import numpy as np
import pandas as pd
import pytest

import fewnode
from fewnode.cli.main import run
from fewnode.core.errors import InputError
from fewnode.questions import hide_markers


def precision(frame, topics, topic="Cooking"):
    return (topics[frame.node[:45]] == topic).mean()


@pytest.mark.parametrize("like", [["a0"], ["a0", "a1", "a2", "a3"]])
def test_the_examples_topic_comes_first(library, like):
    prepared, topics = library
    frame = fewnode.find(prepared, like)
    assert precision(frame, topics) > 0.9
    assert sorted(frame.node) == sorted(set(topics.index) - set(like))
    assert frame["rank"].tolist() == list(range(1, len(frame) + 1))
    assert frame.score.is_monotonic_decreasing
    assert frame.reason[0].split()[0] in like


def test_counter_examples_push_their_like_down(library):
    prepared, topics = library
    like, unlike = ["a0", "a1", "a50", "a51"], [f"a{row}" for row in range(60, 70)]
    before, after = (fewnode.find(prepared, like, each) for each in ([], unlike))
    assert precision(after, topics) > max(precision(before, topics) + 0.15, 0.8)
    assert not set(after.node) & set(unlike)


def test_features_win_where_the_edges_mislead(articles):
    edges, nodes, topics = articles
    rewired = edges.assign(target=np.random.default_rng(0).permutation(edges.target))
    frame = fewnode.find(fewnode.Graph.from_frames(rewired, nodes), [f"a{row}" for row in range(5)])
    assert precision(frame, topics) > 0.9


def test_a_method_without_views_finds(articles):
    edges, _, topics = articles
    like = [f"a{row}" for row in range(5)]
    assert precision(fewnode.find(fewnode.Graph.from_frames(edges), like, method="poisson"), topics) > 0.8


def test_candidates_limit_the_list_and_keep_their_scores(library):
    whole = fewnode.find(library[0], ["a0"]).set_index("node")
    part = fewnode.find(library[0], ["a0"], candidates=["a99", "a7", "a0"])
    assert part.node.tolist() == ["a7", "a99"]
    assert part.score.tolist() == whole.score[part.node].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"like": []}, "at least one example"),
        ({"like": ["a0"], "unlike": ["a0"]}, "in both `like=` and `unlike=`: 'a0'"),
        ({"like": ["a0"], "candidates": ["a0"]}, "No node is left"),
        ({"like": ["a0"], "top": 0}, "at least 1"),
    ],
)
def test_bad_requests_are_refused(library, arguments, message):
    with pytest.raises(InputError, match=message):
        fewnode.find(library[0], **arguments)


def test_the_command_ranks_and_reports(articles, tmp_path, monkeypatch, capfd):
    edges, nodes, topics = articles
    monkeypatch.chdir(tmp_path)
    edges.to_csv("edges.csv", index=False)
    nodes.to_csv("nodes.csv", index=False)
    (tmp_path / "like.txt").write_text("a0\na1\n")
    (tmp_path / "unlike.txt").write_text("a100\n")
    line = "find edges.csv --nodes nodes.csv --like like.txt --unlike unlike.txt --top 45 --report page.html"
    assert run(line.split()) == 0
    frame = pd.read_csv(io.StringIO(capfd.readouterr().out))
    assert list(frame) == ["node", "rank", "score", "reason"]
    assert len(frame) == 45
    assert precision(frame, topics) > 0.9
    assert frame.node[0] in (tmp_path / "page.html").read_text()


def test_a_column_that_only_marks_the_examples_is_left_out(articles):
    edges, nodes, topics = articles
    marked = nodes.id == "a0"
    columns = {"known": marked.astype(int), "flag": np.where(marked, "yes", None), "topic": topics.to_numpy()}
    graph = hide_markers(fewnode.Graph.from_frames(edges, nodes.assign(**columns)), ["a0"])
    assert graph.columns.column_names == ["text", "topic"]
