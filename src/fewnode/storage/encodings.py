"""The result of a method's slow work, kept with a model for as long as it would come out the same."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import scipy
import scipy.sparse as sp
import torch
from xxhash import xxh3_128

import fewnode
from fewnode.methods.contract import Hooks, Inputs
from fewnode.tables.columns import text_bytes

# A smaller graph is encoded in less time than Python takes to start.
FEWEST_NODES = 10_000


def fingerprint(method: Hooks, inputs: Inputs) -> str:
    """A hash of all that an encoding depends on: the code, the settings, the graph and its encoded features.

    It is taken of what was read, and not of the files, so it answers for every option of the reading too.
    """
    graph, blocks = inputs.graph, inputs.features.blocks
    labels = [each for each in (inputs.base_labels, inputs.validation_labels) if each]
    facts = [
        [library.__version__ for library in (torch, np, scipy, pandas)],
        asdict(method) | {"device": inputs.device.type},
        [graph.directed, graph.rules, inputs.ways, inputs.shots, [block.kind for block in blocks]],
        [(each.name, each.source_kind, each.target_kind) for each in graph.relations or ()],
    ]
    arrays = [
        *text_bytes(graph.ids.text),
        graph.adjacency,
        *(block.matrix for block in blocks),
        *([graph.kinds.codes] if graph.kinds else []),
        *(part for each in graph.relations or () for part in (each.sources, each.targets, each.weights)),
        *(part for each in labels for part in (each.rows, each.targets)),
    ]
    digest = xxh3_128(json.dumps(facts).encode())
    for file in sorted(Path(fewnode.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    for part in (part for array in arrays for part in _bytes_of(array)):
        digest.update(part)
    return digest.hexdigest()


def _bytes_of(matrix: np.ndarray | sp.csr_array) -> Iterator[Any]:
    for array in [matrix] if isinstance(matrix, np.ndarray) else [matrix.indptr, matrix.indices, matrix.data]:
        yield f"{matrix.shape} {array.shape} {array.dtype}".encode()
        yield np.ascontiguousarray(array).reshape(-1).data
