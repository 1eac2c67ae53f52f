"""What the page is told, as JSON. A node is known to it by its row."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fewnode.active.accuracy import likely_gain, measured_accuracy
from fewnode.active.suggest import NO_ROWS
from fewnode.labelling.answer_file import NONE
from fewnode.labelling.learner import Result
from fewnode.labelling.session import Session
from fewnode.report.ranking import rank_strength
from fewnode.tables.columns import as_text, is_list

MOST_NEIGHBOURS, MOST_PEERS = 200, 10
GIVEN_ON_MAP = 400
MOST_LISTED, GRID = 100, 12
MORE_ANSWERS, RECENT_ANSWERS = 20, 20
Json = dict[str, Any]


def state(session: Session) -> Json:
    with session.changed:
        book, result, question = session.book, session.result, session.question
        given = Counter(name for answer in book.answers.values() for name in answer)
        sizes, kinds, last = result.sizes, result.scope.prepared.graph.kinds, book.history.last
        described = {str(name): text for name, text in (session.learner.declared or {}).items()}
        return {
            "version": session.version,
            "file": book.file.path.name,
            "nodes": len(result.scope.rows),
            "labels": book.history.n_labels,
            "skips": len(book.answers) - book.history.n_labels,
            "none": NONE,
            "classes": [
                {
                    "name": name,
                    "about": described.get(name),
                    "given": given[name],
                    "predicted": sizes.get(name, 0),
                }
                for name in book.classes
            ],
            "multiLabel": book.multi_label,
            "find": session.hunted,
            "onlyChecks": bool(session.settings.get("only_checks")),
            "kinds": [] if kinds is None or session.learner.candidates is not None else list(kinds.names),
            "kind": result.scope.kind,
            "question": question and card(session, question.row) | {"why": question.why},
            "canUndo": last is not None,
            "fitting": session.fitting,
            "fit": result.number,
            "fitted": result.fitted is not None,
            "ranked": result.ranking is not None,
            "savable": session.learner.prepared.method.abilities.savable,
            "changed": result.changed,
            "doubts": len(_doubted(session)),
            "progress": _progress(session),
            "trouble": book.trouble,
            "problem": session.failure or result.problem,
            "news": book.news,
        }


def card(session: Session, row: int) -> Json:
    """All that is needed to judge a node. Of a check, nothing that gives the guess away."""
    with session.changed:
        session.node(row)
        result, scope, rows = session.result, session.result.scope, np.array([row])
        describer, hidden, at = scope.describer, row == session.hidden, scope.position(row)
        (near,), peers = describer.neighbours(rows, MOST_NEIGHBOURS), describer.peers(row, MOST_PEERS)
        own, *others = _briefly(session, np.concatenate([rows, peers, near]))
        others = [each | _NO_GUESS if hidden and each["status"] == "predicted" else each for each in others]
        cells = ((name, describer.cells(name, rows)[0].as_py()) for name in describer.columns)
        shown = own | {
            "cells": [(name, text) for name, text in cells if text],
            "links": int(np.diff(describer.graph.undirected.indptr[row : row + 2])[0]),
            "peers": others[: len(peers)],
            "neighbours": others[len(peers) :],
            "doubt": _doubted(session).get(row),
        }
        if hidden:
            return shown
        if result.prediction is not None and result.outcome is not None:
            names = [str(name) for name in result.prediction.classes]
            tally = result.outcome.neighbour_classes(describer.graph.undirected[rows]).toarray()[0]
            shown["tally"] = _falling(names, tally)
            if at is not None and own["status"] != "given" and result.guess(row):
                chances = result.prediction.probabilities[at]
                other = 0 if result.brief.multi_label else max(0, 1 - float(chances.sum()))
                shown |= {"guess": result.guess(row), "chances": _falling(names, chances), "other": other}
        return shown


def scatter(session: Session) -> Json:
    """The map's nodes with the colours of the latest result, and the latest labels among them."""
    with session.changed:
        result, answers = session.result, session.book.answers
        nodes = [node for node in answers if answers[node]][-GIVEN_ON_MAP:]
        given = _briefly(session, np.array(_in_scope(result, session.rows(nodes)), np.int64))
    live, rows = result.scope.map, result.scope.map.rows.tolist()
    places = live.places([*rows, *(node["row"] for node in given)], result.fitted)
    rings = [node | {"xy": xy} for node, xy in zip(given, places[len(rows) :], strict=True)]
    return {"rows": rows, "xy": places[: len(rows)], "names": live.names, "given": rings, **_colours(result)}


def places(session: Session, rows: list[int]) -> list[list[float]]:
    """Where the first of `rows` lies on the map, then those of the others that can."""
    result = session.result
    return result.scope.map.places(_in_scope(result, rows) * len(_in_scope(result, rows[:1])), result.fitted)


def search(session: Session, query: str) -> Json:
    """Nodes with every word in their id or cells: the one with that id first, then those to be labelled."""
    scope = session.result.scope
    graph = scope.describer.graph
    columns = [graph.columns[name] for name in scope.describer.columns]
    texts = [graph.ids.text, *(as_text(cells) for cells in columns if not is_list(cells))]
    found = np.ones(graph.n_nodes, dtype=bool)
    for word in query.split():
        hits = (pc.match_substring(cells, word, ignore_case=True).fill_null(False) for cells in texts)
        found &= np.any([each.to_numpy(zero_copy_only=False) for each in hits], axis=0)
    exact = graph.ids.find([query.strip()])
    rows = np.concatenate(
        [exact[exact >= 0], scope.rows[found[scope.rows]][:MOST_LISTED], np.flatnonzero(found)[:MOST_LISTED]]
    )
    return {
        "total": int(found.sum()),
        "nodes": _briefly(session, np.array(list(dict.fromkeys(rows)), np.int64)[:MOST_LISTED]),
    }


def sure(session: Session, name: str) -> Json:
    """The unanswered nodes that are likeliest to be of one class."""
    with session.changed:
        result, prediction = session.result, session.result.prediction
        aside = [*session.rows(session.book.answers), *session.unticked, session.hidden]
    rows = result.ranking.rows if result.ranking and name == result.brief.find else NO_ROWS
    if not len(rows) and prediction is not None and result.outcome is not None and name in prediction.classes:
        members = result.outcome.members[:, [prediction.classes.index(name)]].nonzero()[0]
        # Confirming a node says that it has this class alone.
        rows = members[np.diff(result.outcome.members.indptr)[members] == 1]
        rows = rows[np.argsort(-result.outcome.confidence[rows], kind="stable")]
    rows = rows[~np.isin(rows, [row for row in aside if row is not None])][:GRID]
    describer = result.scope.describer
    cells = zip(
        *(describer.cells(each, rows).to_pylist() for each in describer.columns),
        [None] * len(rows),
        strict=True,
    )
    nodes = _briefly(session, rows)
    texts = (
        " · ".join(text for text in each if text and text != node["name"])
        for each, node in zip(cells, nodes, strict=True)
    )
    return {"nodes": [node | {"about": text[:300]} for node, text in zip(nodes, texts, strict=True)]}


def doubts(session: Session) -> Json:
    with session.changed:
        doubted = _doubted(session)
        nodes = _briefly(session, np.array(list(doubted), np.int64)[:MOST_LISTED])
        return {"total": len(doubted), "nodes": [node | {"doubt": doubted[node["row"]]} for node in nodes]}


def history(session: Session, start: int) -> Json:
    """Each answer as it stands, the latest first, with how it was given and what it replaced."""
    with session.changed:
        answers, latest = session.book.answers, {}
        for done in reversed(session.book.history.standing):
            for node in reversed(list(done.step.answers) if done.step.renamed is None else []):
                if node in answers and node not in latest:
                    latest[node] = {"how": done.step.how, "was": done.inverse.answers[node]}
        listed = list(latest)[start : start + MOST_LISTED]
        nodes = _briefly(session, np.array(session.rows(listed), np.int64))
        return {"total": len(latest), "nodes": [node | latest[node["id"]] for node in nodes]}


_NO_GUESS: Json = {"status": "open", "classes": (), "confidence": None}


def _briefly(session: Session, rows: np.ndarray) -> list[Json]:
    """Each node's name and classes: as answered, or else as guessed."""
    result, answers, kinds = session.result, session.book.answers, session.result.scope.prepared.graph.kinds
    ids, names = session.ids.text.take(rows).to_pylist(), result.scope.describer.names(rows).to_pylist()
    nodes = []
    for row, node, name in zip(rows.tolist(), ids, names, strict=True):
        verdict, answer = _NO_GUESS, answers.get(node)
        if answer is not None:
            verdict = verdict | {"status": "given" if answer else "skipped", "classes": answer}
        elif row != session.hidden and result.outcome is not None and (guess := result.guess(row)):
            verdict = {
                "status": "predicted",
                "classes": guess,
                "confidence": float(result.outcome.confidence[row]),
            }
        kind = None if kinds is None else kinds.names[kinds.codes[row]]
        nodes.append({"row": row, "id": node, "name": name, "kind": kind, **verdict})
    return nodes


def _doubted(session: Session) -> dict[int, str]:
    """Rows whose label is contradicted and has not been reviewed, and the class that each looks like."""
    result, book = session.result, session.book
    if result.prediction is None or not result.prediction.review.doubtful:
        return {}
    reviewed = {
        node for done in book.history.standing if done.step.how == "review" for node in done.step.answers
    }
    return {
        row: str(result.prediction.classes[likely])
        for row, likely in result.prediction.review.doubtful.items()
        if (node := session.node(row)) not in reviewed
        and book.answers.get(node) == result.brief.labels.get(row)
    }


def _progress(session: Session) -> Json:
    """The learning curve, as the model expected it and as the checks measured it; for a hunt, the hits."""
    history, result = session.book.history, session.result
    expected = {done.n_labels: done.step.expected for done in history.standing if done.step.expected}
    if result.expected:
        expected[len(result.brief.labels)] = result.expected
    checks = list(history.checks())
    scores = [2 * len(guess & answer) / (len(guess) + len(answer)) for _, guess, answer in checks]
    measured = measured_accuracy(scores).round(3).tolist()
    asked = [
        each
        for done in history.standing
        if done.step.how == "answer"
        for each in done.step.answers.values()
        if each
    ]
    return {
        "expected": sorted(expected.items()),
        "now": result.expected,
        "measured": [
            [n_labels, *interval] for (n_labels, _, _), interval in zip(checks, measured, strict=True)
        ],
        "lastCheck": sorted(checks[-1][1])
        if checks and history.standing[-1].step.guess is not None
        else None,
        "more": MORE_ANSWERS,
        "gain": result.expected and likely_gain(result.expected, len(result.brief.labels), MORE_ANSWERS),
        "hits": [session.hunted in each for each in asked[-RECENT_ANSWERS:]],
    }


def _in_scope(result: Result, rows: list[int]) -> list[int]:
    return [row for row in rows if result.scope.position(row) is not None]


def _colours(result: Result) -> Json:
    """For each node of the map, its place in `classNames` or -1, and its strength in percent."""
    rows = result.scope.map.rows
    names, classes, strength = [], np.full(len(rows), -1), np.zeros(len(rows))
    if result.ranking is not None:
        ranks = np.zeros(result.scope.prepared.graph.n_nodes)
        ranks[result.ranking.rows] = np.arange(1, len(result.ranking) + 1)
        strength = rank_strength(ranks[rows], len(result.scope.rows))
        names, classes = [result.brief.find], np.where(strength > 0.1, 0, -1)
    elif result.prediction is not None:
        at = np.searchsorted(result.scope.rows, rows)
        names = [str(name) for name in result.prediction.classes]
        classes, strength = result.prediction.targets[at], result.prediction.confidence[at]
    return {
        "classNames": names,
        "classes": classes.tolist(),
        "strength": (100 * strength).astype(int).tolist(),
    }


def _falling(names: list[str], values: np.ndarray) -> list[tuple[str, float]]:
    return [(names[at], values[at].item()) for at in np.argsort(-values, kind="stable") if values[at] > 0]
