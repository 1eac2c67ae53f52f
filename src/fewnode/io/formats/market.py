"""Matrix Market files. The ids are the row numbers as the file has them, from 1.

SciPy's reader ends the whole process on some damaged files, so NumPy reads the entries.
"""

import io
import re
import warnings
from dataclasses import replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.limits import check_node_count
from fewnode.io.formats.document import Document, edges_of_matrix
from fewnode.io.source import Source
from fewnode.tables.sheet import Sheet

_HEADER = re.compile(
    r"\s*%+MatrixMarket\s+matrix\s+(?P<layout>coordinate|array)\s+(?P<field>real|double|integer|pattern)"
    r"\s+(?P<symmetry>general|symmetric)\s+(?:%[^\r\n]*[\r\n]\s*)*"
    r"(?P<rows>\d{1,18})[ \t]+(?P<columns>\d{1,18})[ \t]*(?P<entries>\d{0,18})",
    re.I,
)


def read_market(source: Source) -> Document:
    text = source.text()
    if (header := _HEADER.match(text)) is None or header["rows"] != header["columns"]:
        raise InputError(
            f"{source.name} does not begin as a square Matrix Market matrix of real numbers, general or "
            "symmetric. Correct its header; for two kinds of node, give an edge table."
        )
    n_nodes, symmetric = int(header["rows"]), header["symmetry"].lower() == "symmetric"
    check_node_count(n_nodes, source.name)
    with source.parsing("a whole Matrix Market file"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "loadtxt: input contained no data")
        body = io.TextIOWrapper(io.BytesIO(text[header.end() :].encode()), "utf-8")
        cells = np.loadtxt(body, comments="%", ndmin=2)
        if header["layout"].lower() == "array":
            matrix = _from_array(cells.ravel(), n_nodes, symmetric)
        else:
            matrix = _from_entries(cells, n_nodes, int(header["entries"] or 0))
    ids = pa.array(np.arange(1, n_nodes + 1))
    edges = edges_of_matrix(source.name, matrix, ids)
    table = edges.head.drop_columns("weight") if header["field"].lower() == "pattern" else edges.head
    # The header says whether one triangle stands for both.
    directed = not symmetric and (matrix.tocsr() != matrix.T.tocsr()).nnz > 0
    nodes = Sheet(source.name, pa.table({"id": ids}))
    return Document(nodes, replace(edges, head=table, directed=directed), numbered=True)


def _from_entries(cells: np.ndarray, n_nodes: int, n_entries: int) -> sp.coo_array:
    if len(cells) != n_entries:
        raise ValueError(f"it promises {n_entries:,} entries and has {len(cells):,}")
    if not n_entries:
        return sp.coo_array((n_nodes, n_nodes))
    ends = cells[:, :2]
    if cells.shape[1] not in (2, 3) or not ((ends >= 1) & (ends <= n_nodes) & (ends == np.floor(ends))).all():
        raise ValueError(f"each entry needs a row and a column from 1 to {n_nodes:,}, and at most one value")
    values = cells[:, 2] if cells.shape[1] == 3 else np.ones(n_entries)
    return sp.coo_array((values, tuple(ends.T.astype(np.int32) - 1)), shape=(n_nodes, n_nodes))


def _from_array(values: np.ndarray, n_nodes: int, symmetric: bool) -> sp.coo_array:
    """Values come column by column, and of a symmetric matrix only from the diagonal down."""
    if len(values) != (expected := n_nodes * (n_nodes + 1) // 2 if symmetric else n_nodes**2):
        raise ValueError(f"it promises {expected:,} values and has {len(values):,}")
    linked = np.flatnonzero(values)
    columns, rows = np.array(np.triu_indices(n_nodes))[:, linked] if symmetric else np.divmod(linked, n_nodes)
    return sp.coo_array((values[linked], (rows, columns)), shape=(n_nodes, n_nodes))
