"""An adjacency matrix written as a table, with or without the names of its rows and columns."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from fewnode.core.errors import InputError, some
from fewnode.io.formats.document import Document, edges_of_matrix
from fewnode.tables.columns import TEXT, as_text, trimmed
from fewnode.tables.node_table import says_total
from fewnode.tables.numbers import read_numbers
from fewnode.tables.sheet import Sheet

# A smaller square of numbers may as well be a list of weighted edges.
_LEAST_UNNAMED = 4
# With a few rows too many, such as totals, it is still a matrix, and must not pass for a list of edges.
_MOST_ODD_ROWS = 3


def matrix_in(sheet: Sheet) -> Document | None:
    """Without any names, the nodes are numbered from 0 until the labels say otherwise."""
    head, width = sheet.head, len(sheet.names)
    if (
        not 1 < len(head) <= width + _MOST_ODD_ROWS
        or width < 3
        or any(map(pa.types.is_nested, head.schema.types))
    ):
        return None
    if _heads_columns(head, sheet.has_header):
        names = [str(trimmed(column[:1])[0].as_py() or "") for column in head.columns]
        head, place_of = head[1:].rename_columns(names), sheet.place
        sheet = replace(sheet, head=head, has_header=True, place=lambda row: place_of(row + 1))
    for place in (0, width - 1) if sheet.has_header else ():
        if _names_rows(head, place):
            return _read(sheet, place)
    return _read(sheet, None) if width >= len(head) >= _LEAST_UNNAMED and _is_square(sheet) else None


def _key(name: object) -> str:
    """R calls the columns for the rows `New York` and `7` `New.York` and `X7` or `V7`."""
    folded = unicodedata.normalize("NFKC", str(name)).strip().casefold()
    return re.sub(r"^x(?=[\d._])|^v(?=\d+$)", "", re.sub(r"\W", ".", folded))


def _heads_columns(head: pa.Table, has_header: bool) -> bool:
    """Whether the first row holds the nodes: as numbers, which pass for data, or below their groups."""
    first = [trimmed(column[:1])[0].as_py() for column in head.columns]
    series = ([str(start + number) for number in range(len(first))] for start in (0, 1))
    if not has_header and len(first) >= _LEAST_UNNAMED and first in series:
        return True
    rows = trimmed(head.column(0)[1:]).to_pylist()
    return len(set(rows)) >= min(len(first) - 1, _LEAST_UNNAMED) and first[1:][: len(rows)] == rows


def _names_rows(head: pa.Table, place: int) -> bool:
    rows = trimmed(head.column(place)).to_pylist()
    columns = {_key(name) for number, name in enumerate(head.column_names) if number != place}
    named = len(columns.intersection(map(_key, rows)))
    return named >= max(min(len(columns), _LEAST_UNNAMED), len(rows) - _MOST_ODD_ROWS)


def _is_square(sheet: Sheet) -> bool:
    """Whether the corner that has been read holds numbers, and is symmetric or has an empty diagonal."""
    size = len(sheet.head)
    values, unread = _numbers(sheet.head.select(range(size)), sheet.decimal)
    whole_or_cut = size == len(sheet.names) or sheet.head.nbytes > 2**22
    return whole_or_cut and not unread.any() and (not values.diagonal().any() or (values == values.T).all())


def _numbers(table: pa.Table, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The values, with 0 for a gap, and the cells that hold no number."""
    cells = pa.concat_arrays([as_text(column) for column in table.columns])
    coded = pc.utf8_lower(cells).fill_null("0").dictionary_encode()
    words = pc.replace_substring_regex(
        pc.replace_substring_regex(coded.dictionary, "^(true|x)$", "1"), "^false$", "0"
    )
    numbers, codes = read_numbers(words, decimal or "."), coded.indices.to_numpy().reshape(-1, len(table)).T
    return np.where(np.isnan(numbers.values), 0, numbers.values)[codes], numbers.unread[codes]


def _ends_with_sums(names: list[str], matrix: sp.csr_array) -> bool:
    named = bool(names) and says_total(names[-1] or "")
    return named and np.allclose(matrix[:-1].sum(axis=0), matrix[-1:].toarray(), rtol=1e-3)


def _read(sheet: Sheet, names_at: int | None) -> Document:
    places = [place for place in range(len(sheet.names)) if place != names_at]
    # A separator at the end of each line makes a last column without a name or values.
    if sheet.names[-1].startswith("column ") and sheet.head.column(-1).null_count == len(sheet.head):
        places.pop()
    names: list[str] = []
    blocks, done = [], 0
    for batch in sheet.batches():
        values, unread = _numbers(batch.select(places), sheet.decimal)
        if unread.any():
            row, column = np.argwhere(unread)[0]
            raise InputError(
                f"{sheet.where(done + row)}: an adjacency matrix holds numbers, not "
                f"{batch.column(places[column])[row].as_py()!r}. Correct it."
            )
        blocks.append(sp.csr_array(values))
        names += [] if names_at is None else trimmed(batch.column(names_at)).to_pylist()
        done += len(batch)
    columns = [sheet.names[place] for place in places]
    matrix = sp.vstack(blocks).tocsr()
    if _ends_with_sums(names, matrix):
        names, matrix = names[:-1], matrix[:-1]
    if _ends_with_sums(columns, matrix.T.tocsr()):
        columns, matrix = columns[:-1], matrix[:, :-1]
    n_rows = matrix.shape[0]
    if names_at is None:
        names = columns = columns if sheet.has_header else list(map(str, range(len(places))))
    # Names that differ only in punctuation share a key, so equal names are matched first.
    row_of = {_key(name): row for row, name in enumerate(names)} | {
        name: row for row, name in enumerate(names)
    }
    order = np.array([row_of.get(name, row_of.get(_key(name), -1)) for name in columns])
    if n_rows != len(columns) or not np.array_equal(np.sort(order), np.arange(n_rows)):
        odd = some(sorted(set(map(_key, names)) ^ set(map(_key, columns))), 3)
        raise InputError(
            f"{sheet.name} looks like an adjacency matrix, but its {n_rows:,} rows are not the nodes of its "
            f"{len(columns):,} columns{odd and f' (see {odd})'}. Give each node one row and one column."
        )
    ids = pa.array(names, TEXT)
    edges = edges_of_matrix(sheet.name, sp.coo_array(matrix[:, np.argsort(order)]), ids)
    note = f"{sheet.name}: an adjacency matrix" + ("" if sheet.has_header else " without names")
    nodes = Sheet(sheet.name, pa.table({"id": ids}), place=sheet.place)
    return Document(
        nodes, replace(edges, notes=(note,)), numbered=not sheet.has_header, nameless=not sheet.has_header
    )
