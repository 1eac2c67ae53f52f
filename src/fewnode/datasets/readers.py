"""One reader for each layout of public files. Edges come out undirected and unweighted."""

import gzip
import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import chain
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow.csv
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.datasets.dataset import Dataset, Split
from fewnode.datasets.files import checksums, data_folder, read_bytes
from fewnode.tables.graph import Graph

PLANETOID_VALIDATION_NODES = 500


def planetoid(path: str) -> Dataset:
    """The first rows are the training nodes, and the next 500 the validation nodes."""
    n_train = len(_unpickle(f"{path}.y"))
    validation = np.arange(n_train, n_train + PLANETOID_VALIDATION_NODES)
    edges, features, targets, test = _planetoid_parts(path, "ally")
    return _dataset(edges, features, targets, split=Split(np.arange(n_train), validation, np.sort(test)))


def nell(path: str) -> Dataset:
    """No validation labels are published with these files. Nodes without features get a column each."""
    edges, features, targets, test = _planetoid_parts(path, "y")
    bare = np.diff(features.indptr) == 0
    own_columns = sp.eye_array(len(targets), dtype=np.float32, format="csc")[:, np.flatnonzero(bare)]
    test = np.sort(test)
    split = Split(np.setdiff1d(np.flatnonzero(targets >= 0), test), np.empty(0, dtype=np.int64), test)
    return _dataset(edges, sp.hstack([features, own_columns], format="csr"), targets, split=split)


def graphdata(path: str) -> Dataset:
    with _old_pickles(), np.load(_trusted(path), allow_pickle=True) as file:
        names = file["metadata"].item().get("class_names") if "metadata" in file else None
        edges = np.stack(file["adj_matrix"].item().nonzero())
        return _dataset(edges, file["node_attr"].item(), file["node_label"], names)


def heterophilous(path: str) -> Dataset:
    with np.load(BytesIO(read_bytes(path))) as file:
        features = file["node_features"]
        if np.count_nonzero(features) < 0.1 * features.size:
            features = sp.csr_array(features)
        return _dataset(file["edges"].T, features, file["node_labels"])


def facebook(path: str) -> Dataset:
    """The only features are the words of a page's name: present or not, and in two names or more."""
    from sklearn.feature_extraction.text import CountVectorizer

    pages = pyarrow.csv.read_csv(BytesIO(read_bytes(f"{path}/target.csv"))).sort_by("id")
    edges = np.array(pyarrow.csv.read_csv(BytesIO(read_bytes(f"{path}/edges.csv"))).columns)
    words = CountVectorizer(binary=True, min_df=2).fit_transform(pages["page_name"].to_pylist())
    names, targets = np.unique(pages["page_type"].to_numpy(), return_inverse=True)
    return _dataset(edges, words, targets, names)


def corafull(path: str) -> Dataset:
    with _unpinned(path) as content, np.load(content) as file:
        adjacency, features = (
            sp.csr_array(
                (file[f"{name}_data"], file[f"{name}_indices"], file[f"{name}_indptr"]), file[f"{name}_shape"]
            )
            for name in ("adj", "attr")
        )
        # A word is present or not, as in PyTorch Geometric's CoraFull.
        return _dataset(np.stack(adjacency.nonzero()), features > 0, file["labels"])


def arxiv(path: str) -> Dataset:
    """Headerless tables under `arxiv/raw/`, and the split by year under `arxiv/split/time/`."""
    options = pyarrow.csv.ReadOptions(autogenerate_column_names=True)
    with _unpinned(path) as content, ZipFile(content) as archive:

        def columns(name: str) -> np.ndarray:
            text = gzip.decompress(archive.read(f"arxiv/{name}.csv.gz"))
            return np.array(pyarrow.csv.read_csv(BytesIO(text), options).columns)

        split = Split(*(columns(f"split/time/{part}")[0] for part in ("train", "valid", "test")))
        features = np.ascontiguousarray(columns("raw/node-feat").T, dtype=np.float32)
        return _dataset(columns("raw/edge"), features, columns("raw/node-label")[0], split=split)


def _planetoid_parts(path: str, known: str) -> tuple[np.ndarray, sp.csr_array, np.ndarray, np.ndarray]:
    """Edges, features, targets and test rows. `allx` fills the first rows, and `tx` those of `test.index`."""
    neighbours = _unpickle(f"{path}.graph")
    sources = np.repeat(list(neighbours), [len(others) for others in neighbours.values()])
    edges = np.stack([sources, np.fromiter(chain.from_iterable(neighbours.values()), dtype=np.int64)])
    test = np.array(read_bytes(f"{path}.test.index").split(), dtype=np.int64)

    first = _unpickle(f"{path}.allx")
    stacked = sp.vstack([first, _unpickle(f"{path}.tx")], format="coo")
    rows = np.concatenate([np.arange(first.shape[0]), test])[stacked.row]
    features = sp.csr_array((stacked.data, (rows, stacked.col)), shape=(len(neighbours), stacked.shape[1]))

    targets = np.full(len(neighbours), -1)
    one_hot = _unpickle(f"{path}.{known}")
    targets[: len(one_hot)] = one_hot.argmax(axis=1)
    targets[test] = _unpickle(f"{path}.ty").argmax(axis=1)
    return edges, features, targets, test


def _dataset(
    edges: np.ndarray,
    features: Any,
    labels: np.ndarray,
    names: Sequence[Any] | np.ndarray | None = None,
    split: Split | None = None,
) -> Dataset:
    """Classes keep their order and are numbered from 0, whatever numbers the files use."""
    n_nodes = len(labels)
    links = sp.csr_array((np.ones(edges.shape[1], dtype=bool), tuple(edges)), shape=(n_nodes, n_nodes))
    numbers = np.unique(labels[labels >= 0])
    targets = np.where(labels >= 0, np.searchsorted(numbers, labels), -1)
    class_names = tuple(str(number if names is None else names[number]) for number in numbers)
    return Dataset("", Graph.from_arrays(links, features), targets, class_names, split)


def _trusted(path: str) -> BytesIO:
    """A pickle can run code, so only a file with a pinned checksum may be opened as one."""
    if path not in checksums():
        raise InputError(f"{path} holds a pickle and has no pinned checksum, so it was not opened.")
    return BytesIO(read_bytes(path))


def _unpickle(path: str) -> Any:
    with _old_pickles():
        return pickle.load(_trusted(path), encoding="latin1")


@contextmanager
def _old_pickles() -> Iterator[None]:
    # The pickles name modules that SciPy and NumPy have since moved.
    with warnings.catch_warnings(action="ignore"):
        yield


@contextmanager
def _unpinned(path: str) -> Iterator[BytesIO]:
    """A file that no checksum vouches for may turn out to be something else."""
    content = BytesIO(read_bytes(path))
    try:
        yield content
    except (BadZipFile, EOFError, KeyError, OSError, ValueError) as error:
        raise InputError(
            f"{data_folder() / path} is damaged, or is not the published file. Delete or replace it."
        ) from error
