"""How good the questions are, and whether the measured accuracy holds: the tables of docs/labelling.md.

Usage: labelling.py loop|stopping [SEEDS]. The data sets' true classes stand in for the user.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import print_header, print_row

import fewnode
from fewnode.active.suggest import suggest_next
from fewnode.io.dialect import AS_SHOWN
from fewnode.labelling import views
from fewnode.labelling.answer_file import AnswerFile
from fewnode.labelling.book import Book
from fewnode.labelling.learner import Learner
from fewnode.labelling.session import Session
from fewnode.labels.table import LabelTable

GRAPHS = ("cora", "citeseer", "pubmed", "amazon_photo", "amazon_cs", "uai", "facebook", "wisconsin")
FIRST, ROUNDS = 2, 8
ANSWERS, BETWEEN_FITS = 120, 5
# A sitting stops at the first look that meets its rule, given (low, mean, high), or else at the end.
RULES = {
    "the interval is above 70%": lambda low, mean, high: low >= 0.7,
    "the checks say 85%": lambda low, mean, high: mean >= 0.85,
    "the interval is under 30 points wide": lambda low, mean, high: high - low < 0.3,
    f"{ANSWERS} answers are given": lambda low, mean, high: False,
}


def sittings(name, seeds):
    """The data set with its prepared graph, once for each seed."""
    data = fewnode.load_dataset(name)
    prepared = fewnode.prepare(data.graph)
    return [(data, replace(prepared, method=replace(prepared.method, seed=seed))) for seed in range(seeds)]


def table_of(data, rows):
    return LabelTable(dict(zip(data.graph.ids.values(rows), data.targets[rows].tolist(), strict=True)))


def accuracy(data, prediction):
    """Over the nodes that have a class and were not given it."""
    truth = data.targets[prediction.rows]
    guesses = np.array([*map(int, prediction.classes), -1])[prediction.targets]
    return 100 * np.mean((guesses == truth)[(truth >= 0) & (prediction.status != 0)])


def loop(seeds=5):
    def scores(data, prepared):
        known, rows = np.flatnonzero(data.targets >= 0), np.empty(0, np.int64)
        classless = tuple(data.graph.ids.text.filter(data.targets < 0).to_pylist())
        for count in (FIRST, *[1] * ROUNDS):
            given = replace(table_of(data, rows), blank=classless)
            rows = np.append(rows, suggest_next(prepared, given, count * data.n_classes)[0])
        rng = np.random.default_rng(prepared.method.seed)
        drawn = (rng.choice(known, times * len(rows), replace=False) for times in (1, 3))
        return [accuracy(data, prepared.fit(table_of(data, each)).predict()) for each in (rows, *drawn)]

    print_header("Graph", "Suggested", "As many at random", "Three times as many")
    means = []
    for name in GRAPHS:
        means.append(np.mean([scores(*each) for each in sittings(name, seeds)], axis=0))
        print_row(name, *(f"{value:.1f}" for value in means[-1]))
    print_row("**Mean**", *(f"{value:.1f}" for value in np.mean(means, axis=0)))


def sit(data, prepared):
    """After every few answers: the truth, the expected accuracy, the gain foretold, and the interval."""
    looks = []
    with TemporaryDirectory() as folder:
        book = Book(AnswerFile(Path(folder) / "answers.csv", data.graph, None, False), None)
        book.start(LabelTable({}), [], AS_SHOWN)
        session = Session(book, Learner(lambda labels: prepared, LabelTable({})))
        for _ in range(ANSWERS // BETWEEN_FITS):
            with session.changed:
                for _ in range(BETWEEN_FITS):
                    target = data.targets[session.question.row]
                    session.answer([session.question.row], [str(target)] * int(target >= 0))
            prediction, progress = session.settled().prediction, views.state(session)["progress"]
            if progress["measured"]:
                truth = accuracy(data, prediction) / 100
                looks.append([truth, progress["now"], progress["gain"], *progress["measured"][-1][1:]])
        session.close()
    return np.array(looks)


def stopping(seeds=10):
    runs = [sit(*each) for name in GRAPHS for each in sittings(name, seeds)]
    print_header(f"{len(runs)} sittings that stop when", "The interval holds the truth", "Its width")
    for words, rule in RULES.items():
        stops = [next((look for look in looks if rule(*look[3:])), looks[-1]) for looks in runs]
        truth, _, _, low, _, high = np.transpose(stops)
        print_row(
            words, f"{np.mean((low <= truth) & (truth <= high)):.0%}", f"{100 * np.mean(high - low):.0f}"
        )
    always = [((looks[:, 3] <= looks[:, 0]) & (looks[:, 0] <= looks[:, 5])).all() for looks in runs]
    print_row("it is wrong, if it ever is", f"{np.mean(always):.0%}", "")

    ahead = views.MORE_ANSWERS // BETWEEN_FITS
    last = np.array([looks[-1] for looks in runs])
    pairs = {
        "The checks' accuracy, at the end": (last[:, 4], last[:, 0]),
        "The model's expected accuracy, at the end": (last[:, 1], last[:, 0]),
        f"The gain from {views.MORE_ANSWERS} more answers": (
            np.concatenate([looks[:-ahead, 2] for looks in runs]),
            np.concatenate([looks[ahead:, 0] - looks[:-ahead, 0] for looks in runs]),
        ),
    }
    print_header("In points", "Mean shown", "Mean truth", "Mean error")
    for words, (shown, truth) in pairs.items():
        print_row(words, *(f"{100 * each.mean():.1f}" for each in (shown, truth, abs(shown - truth))))


if __name__ == "__main__":
    {"loop": loop, "stopping": stopping}[sys.argv[1]](*map(int, sys.argv[2:]))
