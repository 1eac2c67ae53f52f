import io
import threading
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

import fewnode
from fewnode.labelling import lists, views
from fewnode.labelling.exports import export
from fewnode.labelling.learner import Learner


def answer_truly(session, truth, count):
    """The cards that were shown."""
    cards = []
    for _ in range(count):
        session.settled()
        cards.append(views.state(session)["question"])
        session.answer([cards[-1]["row"]], [truth[cards[-1]["row"]]])
    session.settled()
    return cards


def test_from_nothing_to_a_measured_result_and_its_exports(sit, world, path, tmp_path):
    (graph, truth), session = world, sit()
    cards = answer_truly(session, truth, 19)
    assert {truth[card["row"]] for card in cards[:5]} == set(truth)
    assert [number for number, card in enumerate(cards) if card["why"] == "check"] == [12, 15, 18]
    assert cards[14]["guess"] == (truth[cards[14]["row"]],)
    assert not {"guess", "chances", "tally"} & cards[15].keys()
    assert {node["status"] for node in [cards[15], *cards[15]["neighbours"]]} <= {"open", "given"}
    state = views.state(session)
    assert [each[2] for each in state["progress"]["measured"]] == [1, 1, 1]
    assert [each["given"] + each["predicted"] for each in state["classes"]] == [30, 30, 30]

    classified = fewnode.classify(graph, fewnode.read_labels(path, graph)).to_frame()
    exported = pd.read_csv(io.BytesIO(export(session.result, "classes.csv", {})))
    pd.testing.assert_frame_equal(exported, classified, check_dtype=False, atol=1e-5)
    zipfile.ZipFile(io.BytesIO(export(session.result, "model.zip", {}))).extractall(tmp_path)
    assert fewnode.load(tmp_path / "model").predict().to_frame().label.tolist() == truth
    assert b"from\n  19 labels" in export(session.result, "report.html", {})


def test_questions_go_on_while_a_fit_takes_its_time(sit, world, monkeypatch):
    session, release, learn = sit(), threading.Event(), Learner.learn
    monkeypatch.setattr(Learner, "learn", lambda *given: release.wait() and learn(*given))
    for _ in range(25):
        session.answer([session.question.row], [world[1][session.question.row]])
    assert (len(session.book.answers), session.fitting) == (25, True)
    release.set()
    assert len(session.settled().fitted.task.labels) == 25


def test_a_skip_never_comes_back_and_an_undone_answer_does(sit):
    session = sit()
    skipped = session.question.row
    session.answer([skipped], [])
    asked = session.question.row
    session.answer([asked], ["a"])
    session = sit()
    assert session.undo() == [asked] == [session.question.row]
    rest = []
    with session.changed:
        while session.question:
            rest.append(session.question.row)
            session.answer(rest[-1:], ["a"])
    assert sorted([*rest, skipped]) == list(range(90))


def test_changed_nodes_are_counted_and_a_wrong_label_is_doubted_until_reviewed(sit, world, path):
    _, truth = world
    path.write_text(
        "node,label\n" + "".join(f"n{row},{truth[row]}\n" for row in range(30) if truth[row] != "blue")
    )
    session = sit()
    before = session.result.prediction.to_frame()
    session.answer([row for row in range(30) if truth[row] == "blue"], ["blue"])
    after = session.settled().prediction.to_frame()
    assert session.result.changed == ((before.label != after.label) & (after.status != "given")).sum() > 10

    wrong = next(name for name in truth if name != truth[40])
    session.answer([40], [wrong])
    session.settled()
    assert [(node["id"], node["doubt"]) for node in lists.doubts(session)["nodes"]] == [("n40", truth[40])]
    session.answer([40], [wrong], "review")
    session.settled()
    assert lists.doubts(session)["nodes"] == []


def test_examples_of_one_class_start_a_hunt(sit, world, path):
    _, truth = world
    path.write_text("node,label\n" + "".join(f"n{row},red\n" for row in range(12) if truth[row] == "red"))
    session = sit()
    assert {(card["why"], truth[card["row"]]) for card in answer_truly(session, truth, 3)} == {
        ("find", "red")
    }
    ranked = pd.read_csv(io.BytesIO(export(session.result, "ranking.csv", {})))
    assert {truth[int(node[1:])] for node in ranked.node[:15]} == {"red"}


def test_several_classes_a_node(sit, world):
    _, truth = world
    session = sit(multi_label=True)
    with session.changed:
        for row in range(24):
            session.answer([row], [truth[row], *["warm"] * (truth[row] == "red")])
    assert set(session.settled().guess(truth.index("red", 24))) == {"red", "warm"}


def test_one_kind_is_asked_about_until_another_is_chosen(sit, world):
    session = sit(world[0].with_kinds(["item", "item", "tag"] * 30), kind="tag")
    card = views.state(session)["question"]
    assert {node["kind"] for node in [card, *card["peers"]]} == {"tag"}
    assert card["peers"]
    session.configure(kind="item")
    session.settled()
    state = views.state(session)
    assert (state["question"]["kind"], state["nodes"]) == ("item", 60)


def test_a_column_of_the_classes_is_dropped_once_the_answers_show_it(sit, world):
    graph, truth = world
    session = sit(replace(graph, columns=pa.table({"colour": truth})))
    assert session.result.scope.describer.columns == ["colour"]
    with session.changed:
        for row in range(20):
            session.answer([row], [truth[row]])
    assert not session.settled().fitted.prepared.encoder.column_names


def test_a_listed_class_that_was_renamed_does_not_come_back(sit):
    listed = {"red": None, "gren": None}
    with sit(classes=listed).changing() as book:
        book.rename_class("gren", "green")
    assert sit(classes=listed | {"blue": None}).book.classes == ["red", "green", "blue"]


def test_the_map_follows_the_fit_and_places_nodes_outside_its_sample(sit, world, monkeypatch):
    monkeypatch.setattr("fewnode.labelling.live_map.MOST_ON_MAP", 60)
    session, truth = sit(), np.array(world[1])
    before = views.scatter(session)
    session.answer([0], [])
    answer_truly(session, world[1], 6)
    after = views.scatter(session)
    assert (after["rows"], set(before["classes"])) == (before["rows"], {-1})
    assert after["xy"] != before["xy"]
    gaps = np.array(views.places(session, list(range(90))))[:, None] - after["xy"]
    assert (truth[after["rows"]][np.square(gaps).sum(axis=2).argmin(axis=1)] == truth).mean() > 0.95
