"""What the page is told of a node, as JSON. It knows a node by its row."""

from typing import Any

import numpy as np

from fewnode.labelling.session import Session

MOST_NEIGHBOURS, MOST_PEERS = 200, 10
Json = dict[str, Any]
_NO_GUESS: Json = {"status": "open", "classes": (), "confidence": None}


def card(session: Session, row: int) -> Json:
    """All that is needed to judge a node. Of a check, nothing that gives the guess away."""
    with session.changed:
        session.node(row)
        result, scope, rows = session.result, session.result.scope, np.array([row])
        describer, hidden, at = scope.describer, row == session.hidden, scope.position(row)
        (near,), peers = describer.neighbours(rows, MOST_NEIGHBOURS), describer.peers(row, MOST_PEERS)
        own, *others = briefly(session, np.concatenate([rows, peers, near]))
        others = [each | _NO_GUESS if hidden and each["status"] == "predicted" else each for each in others]
        cells = ((name, describer.cells(name, rows)[0].as_py()) for name in describer.columns)
        shown = own | {
            "cells": [(name, text) for name, text in cells if text],
            "links": int(np.diff(describer.graph.undirected.indptr[row : row + 2])[0]),
            "peers": others[: len(peers)],
            "neighbours": others[len(peers) :],
            "doubt": doubted_rows(session).get(row),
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


def briefly(session: Session, rows: np.ndarray) -> list[Json]:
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


def doubted_rows(session: Session) -> dict[int, str]:
    """Rows whose label is contradicted and has not been given again, and the class that each looks like."""
    result, book = session.result, session.book
    if result.prediction is None or not result.prediction.review.doubtful:
        return {}
    reviews = (done for done in book.history.standing if done.step.how == "review")
    kept = {
        node for done in reviews if done.step.answers == done.inverse.answers for node in done.step.answers
    }
    return {
        row: str(result.prediction.classes[likely])
        for row, likely in result.prediction.review.doubtful.items()
        if (node := session.node(row)) not in kept and book.answers.get(node) == result.brief.labels.get(row)
    }


def _falling(names: list[str], values: np.ndarray) -> list[tuple[str, float]]:
    return [(names[at], values[at].item()) for at in np.argsort(-values, kind="stable") if values[at] > 0]
