"""The page's lists of nodes: found, surely guessed, doubted and answered."""

from textwrap import shorten

import numpy as np
import pyarrow.compute as pc

from fewnode.active.suggest import NO_ROWS
from fewnode.labelling.cards import Json, briefly, doubted_rows
from fewnode.labelling.session import Session
from fewnode.tables.columns import as_text, is_list

MOST_LISTED, GRID, TILE_CHARACTERS = 100, 12, 240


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
        "nodes": briefly(session, np.array(list(dict.fromkeys(rows)), np.int64)[:MOST_LISTED]),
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
    columns = [describer.cells(each, rows).to_pylist() for each in describer.columns]
    nodes = briefly(session, rows)
    for at, node in enumerate(nodes):
        texts = (cells[at] for cells in columns if cells[at] not in (None, node["name"], node["kind"]))
        node["about"] = shorten(" · ".join(texts), TILE_CHARACTERS, placeholder="…")
    return {"nodes": nodes}


def doubts(session: Session) -> Json:
    with session.changed:
        doubted = doubted_rows(session)
        nodes = briefly(session, np.array(list(doubted), np.int64)[:MOST_LISTED])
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
        nodes = briefly(session, np.array(session.rows(listed), np.int64))
        return {"total": len(latest), "nodes": [node | latest[node["id"]] for node in nodes]}
