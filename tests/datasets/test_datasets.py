import gzip
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.datasets import CATALOGUE, SUITE, Dataset, load_dataset
from fewnode.datasets.generated import generate_graph
from fewnode.datasets.planted import Planted, generate_typed_graph

# Edges, features, the smallest and the largest class, and the share of edges inside a class.
FACTS = {
    "cora": (5_278, 1_433, 180, 818, 0.81),
    "citeseer": (4_552, 3_703, 249, 701, 0.74),
    "pubmed": (44_324, 500, 4_103, 7_875, 0.80),
    "cora_ml": (8_158, 2_879, 193, 857, 0.79),
    "amazon_photo": (119_081, 745, 331, 1_941, 0.83),
    "amazon_cs": (245_861, 767, 291, 5_158, 0.78),
    "coauthor_cs": (81_894, 6_805, 118, 4_136, 0.81),
    "blogcatalog": (171_743, 8_189, 777, 921, 0.40),
    "flickr": (239_738, 12_047, 795, 888, 0.24),
    "uai": (28_308, 4_973, 9, 475, 0.36),
    "facebook": (170_823, 6_144, 3_327, 6_880, 0.89),
    "actor": (26_659, 932, 853, 1_965, 0.22),
    "chameleon_filtered": (8_854, 2_325, 134, 242, 0.24),
    "wisconsin": (450, 1_703, 10, 118, 0.18),
    "tolokers": (519_000, 10, 2_566, 9_192, 0.59),
}


def inside_share(dataset):
    rows, columns = dataset.graph.adjacency.nonzero()
    return np.mean(dataset.targets[rows] == dataset.targets[columns])


@pytest.fixture
def public(data_dir, monkeypatch):
    monkeypatch.setenv("FEWNODE_DATA", str(data_dir))
    return load_dataset


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWNODE_DATA", str(tmp_path))
    for name in ("corafull", "ogb"):
        (tmp_path / name).mkdir()
    return tmp_path


def test_the_suite_is_these_fifteen():
    assert tuple(FACTS) == SUITE


@pytest.mark.parametrize("name", FACTS)
def test_a_public_data_set_has_its_known_shape(public, name):
    dataset = public(name)
    graph, sizes = dataset.graph, [len(rows) for rows in dataset.members]

    found = graph.n_edges, graph.features.shape[1], min(sizes), max(sizes), round(inside_share(dataset), 2)
    assert found == FACTS[name]
    assert (graph.n_nodes, dataset.n_classes) == (CATALOGUE[name].nodes, CATALOGUE[name].classes)
    assert not graph.directed
    assert set(graph.adjacency.data) == {1}


def test_citeseer_keeps_its_blank_nodes_out_of_every_class_and_split(public):
    dataset = public("citeseer")
    split, blank = dataset.split, np.diff(dataset.graph.features.indptr) == 0

    assert blank.sum() == 15
    assert np.array_equal(dataset.targets < 0, blank)
    assert np.bincount(dataset.targets[split.train]).tolist() == [20] * 6
    assert len({*split.train, *split.validation, *split.test} - {*np.flatnonzero(blank)}) == 120 + 500 + 1000


def test_nell_stays_sparse_and_has_one_label_a_class(public):
    dataset = public("nell")

    assert sp.issparse(dataset.graph.features)
    assert dataset.graph.features.shape == (65_755, 61_278)
    assert sorted(dataset.targets[dataset.split.train]) == list(range(105))
    assert (len(dataset.split.validation), len(dataset.split.test)) == (0, 969)


def test_corafull_is_read_from_its_layout(folder):
    matrices = {
        "adj": sp.csr_array([[0, 1, 0], [0, 0, 2], [0, 0, 1]]),
        "attr": sp.csr_array(np.eye(3, 4) * [0.2, 1, 3, 1]),
    }
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{name}_{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in parts}
    np.savez(folder / "corafull/cora.npz", labels=[1, 0, 1], idx_to_node={0: "never unpickled"}, **arrays)

    dataset = load_dataset("CoraFull")

    assert dataset.graph.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert np.array_equal(dataset.graph.features.toarray(), np.eye(3, 4))
    assert (dataset.targets.tolist(), dataset.class_split) == ([1, 0, 1], (40, 15, 15))


def test_arxiv_is_read_from_its_layout(folder):
    tables = {
        "raw/edge": "0,1\n2,1\n",
        "raw/node-feat": "0.5,-1\n0,2\n1e-1,3\n",
        "raw/node-label": "3\n0\n3\n",
    }
    tables |= {"split/time/train": "2\n", "split/time/valid": "0\n", "split/time/test": "1\n"}
    with ZipFile(folder / "ogb/arxiv.zip", "w") as archive:
        for name, text in tables.items():
            archive.writestr(f"arxiv/{name}.csv.gz", gzip.compress(text.encode()))

    dataset = load_dataset("ogbn-arxiv")

    assert dataset.graph.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert np.allclose(dataset.graph.features, [[0.5, -1], [0, 2], [0.1, 3]])
    assert [dataset.class_names[target] for target in dataset.targets] == ["3", "0", "3"]
    assert [rows.tolist() for rows in vars(dataset.split).values()] == [[2], [0], [1]]


@pytest.mark.parametrize("name", ["corafull", "ogbn-arxiv"])
def test_a_damaged_file_without_a_checksum_is_named(folder, name):
    (folder / CATALOGUE[name].path).write_text("<html>Moved</html>")
    with pytest.raises(InputError, match="is damaged"):
        load_dataset(name)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'citeseer'"):
        load_dataset("citeser")


def test_the_generated_graph_is_as_described():
    dataset = generate_graph(20_001, 100_000, 64, seed=3)
    adjacency, features = dataset.graph.adjacency, dataset.graph.features
    degrees = np.diff(adjacency.indptr)
    centres = np.stack([features[rows].mean(axis=0) for rows in dataset.members])

    assert adjacency.has_canonical_format
    assert (adjacency != adjacency.T).nnz == adjacency.diagonal().sum() == 0
    assert 97_000 < dataset.graph.n_edges <= 100_000
    assert inside_share(dataset) == pytest.approx(0.7 + 0.3 / 20, abs=0.01)
    assert degrees.max() > 15 * np.median(degrees)
    assert {len(rows) for rows in dataset.members} == {1000, 1001}
    assert centres.std() == pytest.approx(0.12, abs=0.015)
    assert (features - centres[dataset.targets]).std() == pytest.approx(1, abs=0.01)


def test_the_fingerprint_follows_the_content_and_not_the_name():
    dataset = generate_graph(40, 100, 3, 2)
    graph = dataset.graph
    changes = [{"features": None}, {"adjacency": graph.adjacency * 2}]
    changes += [{"columns": pa.table({"colour": pa.array([word] * 40).dictionary_encode()})} for word in "ab"]
    others = [replace(dataset, graph=replace(graph, **change)) for change in changes]
    others += [replace(dataset, targets=1 - dataset.targets), dataset]

    assert len({other.fingerprint for other in others}) == len(others)
    assert replace(generate_graph(40, 100, 3, 2), name="other").fingerprint == dataset.fingerprint


def test_a_data_set_from_labels_leaves_other_nodes_in_no_class():
    dataset = Dataset.from_labels(generate_graph(5, 9, 0, 2).graph, {4: "b", 1: "a", 0: "b"})

    assert dict(zip(dataset.class_names, map(list, dataset.members), strict=True)) == {"a": [1], "b": [0, 4]}


def test_relations_are_part_of_a_data_set():
    relations = [Planted("a", "b", 50, name="one"), Planted("a", "b", 50, name="two")]
    typed = generate_typed_graph({"a": 20, "b": 20}, relations, signals={"a": 1})
    pooled = replace(typed, graph=typed.graph.with_kinds("a" * 20 + "b" * 20))
    assert typed.fingerprint != pooled.fingerprint
    bare = typed.without_features().graph
    assert (bare.features, bare.kinds.names, len(bare.relations)) == (None, ("a", "b"), 2)
