from dataclasses import replace

import pyarrow as pa
import pytest

import fewnode
from fewnode.labelling.answer_file import AnswerFile
from fewnode.labelling.start import start_session


@pytest.fixture(scope="session")
def world(planted):
    """A graph whose nodes are n0, n1, ..., and each row's class."""
    graph, classes = planted()
    graph = fewnode.Graph.from_arrays(graph.adjacency, graph.features, ids=[f"n{row}" for row in range(90)])
    titles = pa.table({"title": [f"Item number {row}" for row in range(90)]})
    return replace(graph, columns=titles), [("red", "green", "blue")[number] for number in classes]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "answers.csv"


@pytest.fixture
def sit(world, path):
    """Starts a session on answers.csv, after closing the one before."""
    sessions = []

    def start(graph=world[0], **options):
        for session in sessions:
            session.close()
        sessions[:] = [start_session(AnswerFile(path, graph, None, False), **options)]
        return sessions[0]

    yield start
    for session in sessions:
        session.close()
