"""A graph as the flat arrays that safetensors holds, and Python values as JSON, each with its way back."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.ids import NodeIds
from fewnode.core.kinds import Kinds, Relation
from fewnode.tables.graph import Graph

Arrays = dict[str, np.ndarray]
_CSR = ("data", "indices", "indptr", "shape")
_EDGES = ("sources", "targets", "weights")


def pack_graph(graph: Graph, columns: Sequence[str]) -> Arrays:
    """Ids, edges, the feature matrix and `columns`; other columns are left behind."""
    arrays = {"ids": _pack_table(pa.table({"id": graph.ids.text})), **_pack_csr("edges", graph.adjacency)}
    if columns:
        arrays["columns"] = _pack_table(graph.columns.select(list(columns)))
    if isinstance(graph.features, np.ndarray):
        arrays["features"] = graph.features
    elif graph.features is not None:
        arrays |= _pack_csr("features", graph.features)
    objects = graph.ids.objects
    if objects is not None and objects.dtype.kind in "iuf":
        arrays["ids.numbers"] = objects
    elif objects is not None:
        arrays["ids.json"] = np.frombuffer(json.dumps(objects.tolist(), default=str).encode(), np.uint8)
    if graph.kinds is not None:
        arrays["kinds"] = graph.kinds.codes
    for number, relation in enumerate(graph.relations or ()):
        arrays |= {f"relation.{number}.{key}": getattr(relation, key) for key in _EDGES}
    return arrays


def describe_graph(graph: Graph) -> dict[str, Any]:
    """What `unpack_graph` needs beside the arrays."""
    return {
        "directed": graph.directed,
        "rules": graph.rules,
        "kinds": graph.kinds and {"names": graph.kinds.names, "column": graph.kinds.column},
        "relations": graph.relations
        and [(each.name, each.source_kind, each.target_kind) for each in graph.relations],
        "spaces": graph.ids.spaces,
        "home": graph.ids.home,
    }


def unpack_graph(arrays: Arrays, record: dict[str, Any]) -> Graph:
    objects = arrays.get("ids.numbers")
    if "ids.json" in arrays:
        objects = np.fromiter(with_tuples(json.loads(arrays["ids.json"].tobytes())), dtype=object)
    kinds = record["kinds"]
    relations = (
        Relation(name, source, target, *(arrays[f"relation.{number}.{key}"] for key in _EDGES))
        for number, (name, source, target) in enumerate(record["relations"] or ())
    )
    return Graph(
        NodeIds(
            _unpack_table(arrays["ids"])["id"].combine_chunks(),
            objects,
            tuple(record["spaces"]),
            record["home"],
        ),
        _unpack_csr("edges", arrays),
        record["directed"],
        _unpack_table(arrays["columns"]) if "columns" in arrays else pa.table({}),
        _unpack_csr("features", arrays) if "features.data" in arrays else arrays.get("features"),
        kinds=kinds and Kinds(tuple(kinds["names"]), arrays["kinds"], kinds["column"]),
        relations=None if record["relations"] is None else tuple(relations),
        rules=record["rules"],
    )


def with_tuples(value: Any) -> Any:
    """JSON gives lists back for tuples, but ids, classes and settings must be hashable."""
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value


def _pack_csr(name: str, matrix: sp.csr_array) -> Arrays:
    return {f"{name}.{key}": np.asarray(getattr(matrix, key)) for key in _CSR}


def _unpack_csr(name: str, arrays: Arrays) -> sp.csr_array:
    *values, shape = (arrays[f"{name}.{key}"] for key in _CSR)
    matrix = sp.csr_array(tuple(values), shape=tuple(shape))
    matrix.check_format()
    return matrix


def _pack_table(table: pa.Table) -> np.ndarray:
    sink, table = pa.BufferOutputStream(), table.replace_schema_metadata()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _unpack_table(packed: np.ndarray) -> pa.Table:
    table = pa.ipc.open_stream(pa.py_buffer(packed)).read_all()
    table.validate(full=True)
    return table
