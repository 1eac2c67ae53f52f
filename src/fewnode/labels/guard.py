"""No output takes the place of labels that a person has typed."""

import shutil
from hashlib import file_digest
from pathlib import Path

import numpy as np
import pyarrow as pa

from fewnode.core.errors import InputError, some
from fewnode.io.dialect import AS_SHOWN
from fewnode.io.outputs import edited_rows, has_check_digits, is_prediction, is_unchanged
from fewnode.io.source import AnyPath
from fewnode.io.write import atomic
from fewnode.labels.edits import WRITTEN, predictions_in
from fewnode.labels.sheets import as_typed, find_rows, open_sheet, sheet_names
from fewnode.tables.columns import as_text, is_list, trimmed
from fewnode.tables.graph import Graph
from fewnode.tables.sheet import Sheet


def protect_labels(path: AnyPath | None, graph: Graph) -> list[str]:
    """Raise unless `path` is new, or is as fewnode wrote it. `graph` is as it was read.

    A file that cannot show whether its classes were edited is copied, and a note says so.
    """
    if path is None or not (file := Path(path).expanduser()).is_file() or not file.stat().st_size:
        return []
    try:
        typed = _inspect(file, graph)
    except InputError:
        typed = "may hold your labels"
    if typed is None:
        return [f"Kept {path} as {_backed_up(file)}, since it cannot show whether it was edited."]
    if typed:
        raise InputError(
            f"{path} {typed}, so it is left as it is. Pass it as `labels=` and give `out=` a new name, "
            "or delete it."
        )
    return []


def _inspect(file: Path, graph: Graph) -> str | None:
    """What is typed in the file, in words. Empty if nothing is, and None if it cannot show that."""
    if len(names := sheet_names(file)) > 1:
        return f"has the sheets {some(names)}, which may hold your labels"
    sheet = open_sheet(file, graph, AS_SHOWN, "candidates")
    if is_prediction(sheet.names) and (results := predictions_in(sheet)) is not None:
        return _edits_in(results)
    return _typed_in(sheet, graph) or (None if "guess" in sheet.names else "")


def _edits_in(results: pa.Table) -> str | None:
    if not has_check_digits(results):
        return None
    if is_unchanged(results):
        return ""
    count = edited_rows(results)[trimmed(results["label"]).is_valid()].sum()
    return f"has edited labels ({count:,})" if count else "was changed after fewnode wrote it"


def _typed_in(sheet: Sheet, graph: Graph) -> str:
    filled = {name: count for name in sheet.names if (count := len(trimmed(sheet.head[name]).drop_null()))}
    if "label" in filled:
        return f"holds {filled['label']:,} labels"
    places = np.arange(len(sheet.head))
    graph = graph.named_like(trimmed(sheet.head[sheet.names[0]]).drop_null())
    rows = find_rows(sheet, sheet.names[0], places, graph.ids)
    if len(sheet.names) == 1:
        return "lists nodes" if (rows >= 0).any() else ""
    if sheet.names[0] != "node" or not {"label", "rank"} & set(sheet.names):
        return "is not a table that fewnode wrote, and may hold your labels"
    foreign = [
        name for name in filled if name not in WRITTEN and not _is_node_column(sheet, name, rows, graph)
    ]
    return f"may hold your labels, in the column {some(foreign)}" if foreign else ""


def _is_node_column(sheet: Sheet, name: str, rows: np.ndarray, graph: Graph) -> bool:
    """Whether each filled cell is the node's own, or the start of it."""
    own = name if name in graph.columns.column_names else name.removesuffix(" of node")
    if own not in graph.columns.column_names:
        return False
    column = graph.columns[own].take(pa.array(rows, mask=rows < 0))
    for cell, value in zip(
        trimmed(as_typed(sheet, name)).to_pylist(), as_text(column).to_pylist(), strict=True
    ):
        start = "" if cell is None or is_list(column) else " ".join(cell.split()).rstrip(".…")
        if cell is not None and (value is None or not " ".join(value.split()).startswith(start)):
            return False
    return True


def _backed_up(file: Path) -> Path:
    """The name follows the content, so that no copy replaces another."""
    with file.open("rb") as content:
        backup = file.with_name(f"{file.name}.{file_digest(content, 'sha256').hexdigest()[:8]}.bak")
    with atomic(backup) as draft:
        shutil.copyfile(file, draft)
    return backup
