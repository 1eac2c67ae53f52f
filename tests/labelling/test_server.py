import json
import signal
import socket
import subprocess
import sys
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import fewnode
from fewnode.labelling.server import Server


def ask(address, path="", fields=None, **headers):
    parts = urlsplit(address + path)
    connection = HTTPConnection(parts.netloc, timeout=60)
    connection.request(
        "GET" if fields is None else "POST", parts.path, fields and json.dumps(fields), headers
    )
    reply = connection.getresponse()
    return reply.status, reply.read()


@pytest.fixture
def address(sit):
    server = Server()
    thread = threading.Thread(target=server.run, args=[sit()])
    thread.start()
    yield server.address
    server.stop()
    thread.join()


def test_only_the_page_s_own_requests_with_the_key_are_served(address, path):
    parts, answer = urlsplit(address), {"rows": [1], "classes": ["a"]}
    root = f"http://{parts.netloc}"
    assert parts.hostname == "127.0.0.1"
    assert ask(root, "/")[0] == ask(root, "/wrong/api/answer", answer)[0] == 403
    for header in (
        {"Origin": "http://example.org"},
        {"Origin": "null"},
        {"Host": f"example.org:{parts.port}"},
    ):
        assert ask(address, "api/answer", answer, **header)[0] == 403
    assert ask(address, "../server.py")[0] == 404
    for fields in ({"rows": [90], "classes": []}, {"rows": "1", "classes": []}, {"rows": [1]}, [1]):
        assert ask(address, "api/answer", fields)[0] == 400
    assert path.read_text() == "node,label\n"
    assert ask(address, "api/answer", answer, Origin=root)[0] == 200
    assert path.read_text() == "node,label\nn1,a\n"


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(fewnode.InputError, match="port"):
        Server(taken.getsockname()[1])


def test_the_command_resumes_after_it_was_killed(put, tmp_path):
    put("edges.csv", "source,target\na,b\nb,c\nc,d\nd,e\n")
    command = [sys.executable, "-m", "fewnode", "label", "edges.csv", "--classes", "x,y", "--no-browser"]
    answered = []
    for ending, names in ((signal.SIGKILL, []), (signal.SIGINT, ["x"])):
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
            try:
                address = process.stdout.readline().strip()
                assert address.startswith("http://127.0.0.1:")
                question = json.loads(ask(address, "api/news", {"after": -1})[1])["question"]
                assert ask(address, "api/answer", {"rows": [question["row"]], "classes": names})[0] == 200
                answered.append(question["id"])
            finally:
                process.send_signal(ending)
    assert process.returncode == 0
    assert (tmp_path / "answers.csv").read_text() == "node,label\n{},\n{},x\n".format(*answered)
