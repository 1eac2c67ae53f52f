"""SQLite and DuckDB files, and a PostgreSQL server that these tests start on loopback."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import traceback
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest

from fewnode.cli.main import run
from fewnode.core.errors import InputError
from fewnode.io import database
from fewnode.io.database_address import put_aside
from fewnode.io.read import read_graph
from fewnode.io.source import shown
from fewnode.labels.files import read_labels

postgresql = pytest.importorskip("adbc_driver_postgresql.dbapi")
duckdb = pytest.importorskip("duckdb")

PASSWORD = "s3cr@t#pa/ss"
TABLES = """
    CREATE TABLE edges (source text, target text, weight numeric(4, 2));
    INSERT INTO edges VALUES ('a', 'b', 2), ('b', 'c', 0.5);
    CREATE TABLE "Shop Items" (id text, price double precision);
    INSERT INTO "Shop Items" VALUES ('c', 1.5), ('b', NULL), ('a', 3);
    CREATE VIEW labels AS SELECT source AS node, 'x' || source AS label FROM edges;
"""
EDGES = {("a", "b"): 2, ("b", "c"): 0.5}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def server():
    """The address of a new server, whose one user may write."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("needs PostgreSQL's server programs")
    # PostgreSQL refuses to run as root.
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        call("initdb", "-U", "ann", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")
        port = free_port()
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            address = f"postgresql://ann:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
            with postgresql.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
                cursor.executescript(
                    TABLES
                    + "CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM edges; SELECT 1' LANGUAGE sql"
                )
            yield address
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def shop(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("server")
    path = str(tmp_path / "shop #1.db")
    with closing((sqlite3 if request.param == "sqlite" else duckdb).connect(path)) as connection:
        getattr(connection, "executescript", connection.execute)(TABLES)
    return path


def test_tables_by_role_or_name(shop, links):
    graph = read_graph(shop, f"{shop}#shop_items")
    assert (links(graph), graph.ids.text.to_pylist()) == (EDGES, ["c", "b", "a"])
    assert [cell and float(cell) for cell in graph.columns["price"].to_pylist()] == [1.5, None, 3]
    assert dict(read_labels(shop, graph).labels) == {"a": "xa", "b": "xb"}
    with pytest.raises(InputError, match=r"no table 'nodes'.*Shop Items"):
        read_graph(shop, shop)


def test_a_query(shop, links):
    query = "WITH e AS (SELECT * FROM edges) SELECT target, source FROM e WHERE source NOT IN ('b', '@#/?');"
    assert links(read_graph(f"{shop}#{query}")) == {("a", "b"): 1}
    with pytest.raises(InputError, match=r"Cannot read .*colour"):
        read_graph(f"{shop}#SELECT colour FROM edges")


def test_many_batches(shop, monkeypatch):
    monkeypatch.setattr(database, "_BATCH_BYTES", 100)
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i+1 FROM n WHERE i<3000) SELECT i, i+1 FROM n"
    assert read_graph(f"{shop}#{query}").n_edges == 3000


@pytest.mark.parametrize(
    "part",
    [
        "DELETE FROM edges",
        "SELECT 1, 2; DELETE FROM edges",
        "WITH gone AS (DELETE FROM edges RETURNING *) SELECT * FROM gone",
    ],
)
def test_a_query_that_writes_is_refused(shop, links, part):
    with pytest.raises(InputError):
        read_graph(f"{shop}#{part}")
    assert links(read_graph(shop)) == EDGES


def test_the_database_itself_refuses_to_write(shop):
    source = database.Database.at(shop)
    with (
        database._ENGINES[source.engine][0](source.address) as connection,
        connection.cursor() as cursor,
        pytest.raises(postgresql.Error, match=r"read.?only"),
    ):
        cursor.executescript("DELETE FROM edges")


def test_postgresql_refuses_a_function_that_writes(server):
    with pytest.raises(InputError, match="read-only transaction"):
        read_graph(f"{server}#SELECT wipe(), 2")


def test_sqlite_cells_of_mixed_types(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "g.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE pairs (a, b)")
        connection.executemany("INSERT INTO pairs VALUES (?, ?)", [(1, 2**60 + 1)] * 2000 + [("x", b"\xff")])
    assert set(read_graph(path).ids.text.to_pylist()) == {"1", str(2**60 + 1), "x", "ff"}


def test_postgresql_types_that_arrow_lacks(server):
    key = "123e4567-e89b-12d3-a456-426614174000"
    nodes = (
        f"{server}#SELECT '{key}'::uuid AS id, '10.0.0.1'::inet AS host, ARRAY[0.5, 2]::float8[] AS vector"
    )
    graph = read_graph(f"{server}#SELECT '{key}'::uuid, 'b'", nodes)
    assert graph.ids.text.to_pylist() == [key, "b"]
    assert graph.columns.to_pylist()[0] == {"host": "10.0.0.1/32", "vector": [0.5, 2]}


def test_a_password_works_as_typed_and_is_never_shown(server, monkeypatch):
    place = server.rpartition("@")[2]
    for address in (
        server,
        f"postgresql+psycopg://ann:{PASSWORD}@{place}#edges",
        f"postgres://ann@{place}?password={quote(PASSWORD, safe='')}",
    ):
        assert "s3cr" not in shown(address) + str(read_graph(address).notes)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert read_graph(f"postgresql://ann@{place}").n_edges == 2


def test_a_password_that_is_put_aside_still_logs_in(server):
    option, _, address = put_aside(f"--nodes={server}#edges").partition("=")
    assert (option, read_graph(address).n_edges) == ("--nodes", 2)
    assert "s3cr" not in address
    assert put_aside("url=https://example.org/?a=1") == "url=https://example.org/?a=1"


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:wrong-{secret}@{place}",
        "postgresql://ann:{secret}@{place}#nothing",
        "postgresql://ann:{secret}@{place}?odd",
        "postgresql://ann:{secret}@127.0.0.1:{closed}/postgres",
        "postgresql://ann@{place}?password=s3cr%zz",
        "postgresql://ann:{secret}@127.0.0.1:port/postgres",
        "mysql://ann:{secret}@{place}",
        "host=127.0.0.1 password=s3cret",
        "ann:{secret}@{place}",
        "'postgresql://ann:{secret}@{place}'",
    ],
)
def test_no_error_holds_the_password(server, address):
    address = address.format(secret=PASSWORD, place=server.rpartition("@")[2], closed=free_port())
    with pytest.raises(InputError) as caught:
        read_graph(address)
    assert "s3cr" not in "".join(traceback.format_exception(caught.value)) + shown(address)


def test_no_output_of_a_run_holds_the_password(server, tmp_path, capsys):
    inputs = [server, "--nodes", f"{server}#shop_items", "--labels", f"{server}#SELECT * FROM labels"]
    outputs = {"--out": "out.csv", "--report": "report.html", "--save": "model"}
    run(["classify", *inputs, *(f"{flag}={tmp_path / name}" for flag, name in outputs.items())])
    assert "\nc,x" in (tmp_path / "out.csv").read_text()
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"s3cr" not in written + "".join(capsys.readouterr()).encode()
