"""What the page is told of the whole sitting: its state, its progress and its map."""

from collections import Counter

import numpy as np

from fewnode.active.accuracy import likely_gain, measured_accuracy
from fewnode.core.progress import spelling
from fewnode.labelling.answer_file import NONE
from fewnode.labelling.cards import Json, briefly, card, doubted_rows
from fewnode.labelling.learner import Result
from fewnode.labelling.session import Session
from fewnode.report.ranking import rank_strength

GIVEN_ON_MAP = 400
MORE_ANSWERS, RECENT_ANSWERS = 20, 20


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
            "doubts": len(doubted_rows(session)),
            "progress": _progress(session),
            "trouble": book.trouble,
            "problem": spelling.get()(session.failure or result.problem or "") or None,
            "news": book.news,
        }


def scatter(session: Session) -> Json:
    """The map's nodes with the colours of the latest result, and the latest labels among them."""
    with session.changed:
        result, answers = session.result, session.book.answers
        nodes = [node for node in answers if answers[node]][-GIVEN_ON_MAP:]
        given = briefly(session, np.array(_in_scope(result, session.rows(nodes)), np.int64))
    live, rows = result.scope.map, result.scope.map.rows.tolist()
    places = live.places([*rows, *(node["row"] for node in given)], result.fitted)
    rings = [node | {"xy": xy} for node, xy in zip(given, places[len(rows) :], strict=True)]
    return {"rows": rows, "xy": places[: len(rows)], "names": live.names, "given": rings, **_colours(result)}


def places(session: Session, rows: list[int]) -> list[list[float]]:
    """Where the first of `rows` lies on the map, then those of the others that can."""
    result = session.result
    if not _in_scope(result, rows[:1]):
        return []
    return result.scope.map.places(_in_scope(result, rows), result.fitted)


def _progress(session: Session) -> Json:
    """The learning curve, as the model expected it and as the checks measured it; for a hunt, the hits."""
    history, result = session.book.history, session.result
    expected = {done.n_labels: done.step.expected for done in history.standing if done.step.expected}
    if result.expected:
        expected[len(result.brief.labels)] = result.expected
    checks = [check for node, check in history.checks().items() if _in_scope(result, session.rows([node]))]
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
