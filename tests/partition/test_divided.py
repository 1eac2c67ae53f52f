"""The command with `--ray-address` against the command without, on threads in place of Ray's workers."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewnode
from fewnode.cli.main import run
from fewnode.core.errors import InputError

pytestmark = pytest.mark.usefixtures("threads_as_cluster")
USUAL = "edges.csv --nodes nodes.csv --labels labels.csv"
ALONE = "Running on this machine alone, as "


@pytest.fixture
def both(capsys):
    """The exit code and the messages of `classify`, in one process and then divided."""

    def classify(arguments, out="out.csv"):
        results = []
        for name, more in ((f"local-{out}", []), (out, ["--ray-address", "local"])):
            code = run(["classify", *arguments.split(), "--out", name, *more])
            results.append((code, capsys.readouterr().err.replace("local-", "")))
        return results

    return classify


def read(name):
    if name.endswith(".parquet"):
        return pd.read_parquet(name)
    return pd.read_json(name, lines=True) if ".jsonl" in name else pd.read_csv(name, dtype={"node": str})


def save(frame, name, **options):
    frame.to_csv(name, index=False, **options)


def save_parts(frame, folder, ending):
    Path(folder).mkdir()
    Path(folder, "_SUCCESS").touch()
    for number, rows in enumerate(
        np.split(np.arange(len(frame)), [0 if ending == "parquet" else 9, 30, 250])
    ):
        part, name = frame.iloc[rows], f"{folder}/part-{number}.{ending}"
        part.to_parquet(name, index=False, row_group_size=100) if ending == "parquet" else save(part, name)


def matrix(files):
    return f"{USUAL} --features features.npy --probabilities --other --min-confidence 0.6"


def columns_of_every_type(files):
    words = files.rng.integers(0, 60, (400, 8)) + 30 * files.targets[:, None]
    nodes = files.nodes.assign(
        text=['says "' + ",\n".join(f"word{word}" for word in row) + '"' for row in words],
        size=np.where(files.rng.random(400) < 0.1, np.nan, files.rng.normal(files.targets, 2)),
        town=[f"t{each}" for each in files.targets + files.rng.integers(0, 4, 400)],
        joined=[f"{1 + row * 28 // 400}/0{1 + row % 9}/2020" for row in range(400)],
        tags=[f"a{row[0] % 7}|b{row[1] // 20}" for row in words],
        place=[f"[{row[0] / 7:.2f}, {row[1] / 9:.2f}]" for row in words],
        serial=np.arange(400),
        label=files.classes,
    )
    # The last worker has only nodes that the table lacks.
    save(nodes[:250], "nodes.csv", sep=";", decimal=",")
    return f"{USUAL} --with-column town --precision 0.9"


def parquet_parts(files):
    vectors = np.load("features.npy")
    save_parts(files.edges, "edges", "parquet")
    known = np.where(np.arange(400) % 17, None, files.classes)
    save_parts(files.nodes.assign(vector=list(vectors), topic=known), "nodes", "parquet")
    return "edges --nodes nodes/*.parquet --label-column topic --shares red=0.5"


def packed_parts(files):
    save_parts(files.edges, "edges", "csv.gz")
    save(files.edges.source.drop_duplicates()[:150], "candidates.csv")
    return "edges --labels labels.csv --candidates candidates.csv --classes red,green,blue"


def numbered_without_header(files):
    number = {node: row + 1 for row, node in enumerate(files.nodes.id)}
    save(files.edges.map(number.get), "edges.txt", sep=" ", header=False)
    save(files.labels.assign(node=files.labels.node.map(number) * 1.0), "labels.csv", header=False)
    return "edges.txt --labels labels.csv --features features.npy --directed"


def long_tailed_weights(files):
    classes = dict(zip(files.nodes.id, files.classes, strict=True))
    alike = files.edges.source.map(classes) == files.edges.target.map(classes)
    edges = files.edges.assign(weight=np.exp(files.rng.normal(3 * alike, 1.5)).round(2))
    turned = edges[:300].rename(columns={"source": "target", "target": "source"})
    save(pd.concat([edges, turned, edges[:100], edges[:5].assign(target=edges.source[:5])]), "edges.csv")
    return USUAL


def several_small_files(files):
    edges = files.edges.assign(weight=files.rng.integers(1, 4, len(files.edges)))
    edges[:700].to_parquet("edges-1.parquet")
    save(edges[700:], "edges-2.csv")
    return "edges-1.parquet edges-2.csv --labels labels.csv"


def islands_and_unusual_names(files):
    save(files.edges[:220].set_axis(["citing", "cited"], axis=1).assign(type="cites"), "edges.csv")
    save(pd.DataFrame({"remark": "none", "code name": files.nodes.id}), "nodes.csv")
    return USUAL


def ids_that_lost_their_zeros(files):
    number = {node: row for row, node in enumerate(files.nodes.id)}
    save(files.edges.map(number.get), "edges.csv")
    save(pd.DataFrame({"id": [f"{row:04}" for row in range(400)]}), "nodes.csv")
    save(files.labels.assign(node=files.labels.node.map(number)), "labels.csv")
    return f"{USUAL} --features features.npy"


@pytest.mark.parametrize(
    ("make", "out"),
    [
        (matrix, "out.csv"),
        (columns_of_every_type, "out.csv.gz"),
        (parquet_parts, "out.parquet"),
        (packed_parts, "out.jsonl"),
        (numbered_without_header, "out.csv"),
        (long_tailed_weights, "out.csv"),
        (several_small_files, "out.csv"),
        (islands_and_unusual_names, "out.csv"),
        (ids_that_lost_their_zeros, "out.csv"),
    ],
)
def test_the_table_and_the_summary_are_those_of_one_process(make, out, files, both):
    (local_code, expected), (code, said) = both(make(files), out)

    assert (local_code, code) == (0, 0), said
    assert ALONE not in said
    pd.testing.assert_frame_equal(read(out), read(f"local-{out}"), atol=1e-3)
    # Only one process counts the repeated edges.
    assert re.sub(r"edges \(.*\)", "edges", said) == re.sub(r"edges \(.*\)", "edges", expected)
    assert not list(Path().glob(".fewnode-*"))


def test_an_output_is_replaced_unless_it_was_edited(files, capsys):
    command = [
        "classify",
        *USUAL.split(),
        "--out",
        "out.csv",
        "--with-column",
        "size",
        "--ray-address",
        "local",
    ]
    save(files.nodes.assign(size=files.rng.random(400)), "nodes.csv")
    assert (run(command), run(command)) == (0, 0)
    assert not list(Path().glob("*.bak"))

    edited = Path("out.csv").read_text().splitlines(keepends=True)
    edited[-1] = re.sub("red|green|blue", "pink", edited[-1])
    Path("out.csv").write_text("".join(edited))

    assert run(command) == 2
    assert "has edited labels (1)" in capsys.readouterr().err
    assert Path("out.csv").read_text() == "".join(edited)


def two_types_of_edge(files):
    save(
        files.edges.assign(type=np.where(np.arange(len(files.edges)) < 1_400, "likes", "knows")), "edges.csv"
    )
    return USUAL, "its edges are of several types"


def two_kinds_of_node(files):
    kinds = dict(zip(files.nodes.id, np.where(np.arange(400) % 17 < 8, "user", "film"), strict=True))
    save(files.edges[files.edges.source.map(kinds) != files.edges.target.map(kinds)], "edges.csv")
    save(files.nodes.assign(type=kinds.values()), "nodes.csv")
    return USUAL, "'type' gives kinds of node"


def labels_by_name(files):
    save(files.nodes.assign(name="Dr " + files.nodes.id), "nodes.csv")
    save(files.labels.assign(node="Dr " + files.labels.node), "labels.csv")
    return USUAL, "its labels know the nodes by name"


def another_format(files):
    files.edges.to_json("edges.jsonl", orient="records", lines=True)
    return "edges.jsonl --labels labels.csv", "edges.jsonl is not a CSV or Parquet file"


def another_method(files):
    return f"{USUAL} --method label-propagation", "label-propagation needs the whole graph"


def an_explanation(files):
    return f"{USUAL} --explain", "--explain needs the whole graph"


@pytest.mark.parametrize(
    "make",
    [two_types_of_edge, two_kinds_of_node, labels_by_name, another_format, another_method, an_explanation],
)
def test_a_job_that_needs_the_whole_graph_runs_here_and_says_why(make, files, both):
    arguments, reason = make(files)
    (_, expected), (code, said) = both(arguments)

    first, _, rest = said.partition("\n")
    assert (code, rest) == (0, expected)
    assert first.startswith(ALONE + reason)
    assert Path("out.csv").read_bytes() == Path("local-out.csv").read_bytes()


@pytest.mark.parametrize(
    ("file", "row", "line", "message"),
    [
        ("edges.csv", 1_400, "n1,n2,n3", "edges.csv, row 1401: expected 2 cells"),
        ("edges.csv", 1_400, "n1,", "edges.csv, row 1401: the id in column 'target' is empty"),
        ("edges.csv", 900, 'n1,"n2', "edges.csv, row 901: a double quote opens a cell"),
        ("nodes.csv", 399, "n7", "the node id 'n7' is repeated"),
        ("nodes.csv", 399, "n400", "features.npy has 400 rows, but nodes.csv has 401 nodes"),
        ("labels.csv", 3, "n999,red", "labels.csv, row 4: node 'n999' is not in the graph"),
    ],
)
def test_a_fault_is_reported_with_its_place(file, row, line, message, files, both):
    lines = Path(file).read_text().splitlines()
    Path(file).write_text("\n".join([*lines[:row], line, *lines[row:]]))

    for code, said in both(f"{USUAL} --features features.npy"):
        assert code == 2
        assert message in said
    assert not list(Path().glob("*out.csv")) + list(Path().glob(".fewnode-*"))


def test_python_takes_a_mapping_and_gives_the_summary(files):
    labels, asked = dict(files.labels.to_numpy()), files.nodes.id[100:]
    graph = ("edges.csv", "nodes.csv", "features.npy")
    options = {"labels": labels, "candidates": asked, "out": "out.csv", "ray_address": "local"}

    summary = fewnode.classify_on_cluster(*graph, workers=5, **options)

    expected = fewnode.fit(fewnode.read_graph(*graph), labels, candidates=asked).predict(asked)
    assert read("out.csv").label.tolist() == expected.to_frame().label.tolist()
    assert summary.accuracy == pytest.approx(expected.expected_accuracy(), abs=1e-4)
    with pytest.raises(InputError, match="cannot be divided among the cluster's workers: vnt needs"):
        fewnode.classify_on_cluster(*graph, method="vnt", **options)


def test_a_worker_that_sees_another_file_does_not_read_it(files, monkeypatch):
    def with_workers(*arguments):
        save(files.edges[:900], "edges.csv")
        return threads(*arguments)

    threads = sys.modules["fewnode.partition.gang"].with_workers
    monkeypatch.setattr("fewnode.partition.gang.with_workers", with_workers)
    with pytest.raises(InputError, match=r"a worker does not see .*edges\.csv"):
        fewnode.classify_on_cluster("edges.csv", labels="labels.csv", out="out.csv", ray_address="local")
