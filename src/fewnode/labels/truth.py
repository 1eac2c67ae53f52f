"""The two sides of a scoring: what fewnode answered, and the truth about the same nodes."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from os.path import isfile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.ids import NodeIds
from fewnode.core.prediction import Prediction
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.formats.graphs import read_document
from fewnode.io.read import read_graph
from fewnode.io.source import Source
from fewnode.io.write import prediction_table
from fewnode.labels.cells import Reading, Several, class_cells
from fewnode.labels.files import sheet_labels
from fewnode.labels.sheets import as_typed, id_column, label_columns, open_sheet, typed_ids
from fewnode.labels.table import LabelTable, labels_from_cells, labels_from_column, labels_from_mapping
from fewnode.tables.columns import TEXT, as_text, column_of, is_list, trimmed, usual_column
from fewnode.tables.numbers import read_numbers
from fewnode.tables.sheet import Sheet

# The class of each node in a truth that only lists the nodes sought.
LISTED = "listed"


@dataclass(frozen=True, eq=False)
class Answers:
    """A row for each of `ids`. `chances` has the columns p(CLASS), by class.

    The ranking of `find` has `scores`, and neither labels nor statuses.
    """

    ids: NodeIds
    labels: list[tuple[str, ...]]
    confidence: np.ndarray
    status: np.ndarray
    chances: dict[str, np.ndarray]
    scores: np.ndarray | None
    multi_label: bool

    @property
    def classes(self) -> list[str]:
        return list(
            dict.fromkeys([*self.chances, *(n for names in dict.fromkeys(self.labels) for n in names)])
        )


def read_answers(source: Any, multi_label: bool | None = None) -> Answers:
    """From a `Prediction`, a data frame or a file."""
    sheet = _as_sheet(source)
    count, column = len(sheet.head), lambda name: usual_column(sheet.names, [name])

    def numbers(name: str | None) -> np.ndarray:
        return read_numbers(sheet.head[name], sheet.decimal).values if name else np.full(count, np.nan)

    cells: list[Hashable] = [None] * count
    scores, has_lists = None, False
    if column("rank") and column("score") and not column("label"):
        id_name, scores = (
            id_column(sheet, sheet.names, None),
            np.nan_to_num(numbers(column("score")), nan=-1e300),
        )
    else:
        id_name, (class_name, *flags) = label_columns(sheet, None, None)
        if flags:
            raise InputError(
                f"{sheet.name} has no column `label`. Give the predictions first, then the truth."
            )
        cells, has_lists = class_cells(as_typed(sheet, class_name)), is_list(sheet.head[class_name])
    found = (re.fullmatch(r"(?s)p\((.*)\)", name) for name in sheet.names)
    chances = {name[1]: np.nan_to_num(numbers(name[0])) for name in found if name}

    def classes_in(cell: Any) -> tuple[str, ...]:
        if cell is None or isinstance(cell, Several):
            return tuple(cell or ())
        return (cell,) if multi_label is False or cell in chances else tuple(cell.split("|"))

    labels = {cell: classes_in(cell) for cell in set(cells)}
    status = pc.utf8_lower(trimmed(sheet.head[name])) if (name := column("status")) else pa.nulls(count, TEXT)
    return Answers(
        _node_ids(sheet, id_name),
        [labels[cell] for cell in cells],
        numbers(column("confidence")),
        status.fill_null("").to_numpy(zero_copy_only=False),
        chances,
        scores,
        bool(multi_label or has_lists or any(len(names) > 1 for names in labels.values())),
    )


def read_truth(
    source: Any, ids: NodeIds, class_column: str | None, reading: Reading, dialect: Dialect, may_list: bool
) -> LabelTable:
    """From a mapping, a label file or a graph file. If `may_list`, also from a plain list of nodes."""
    options: dict[str, Any] = {"keep_spelling": reading.keep_spelling, "multi_label": reading.multi_label}
    if not isinstance(source, str | PathLike):
        if may_list and isinstance(source, Iterable) and not hasattr(source, "items"):
            source = dict.fromkeys(source, LISTED)
        return labels_from_mapping(source, **options)
    # A pipe can be read only once, and is taken for a table.
    if isfile(source) and read_document(Source.at(source), dialect.encoding) is not None:
        graph = read_graph(source, dialect=dialect).named_like(ids.text)
        if class_column is None:
            choice = some(graph.columns.column_names, 20)
            raise InputError(
                f"{source} is a graph file: name its classes with `class_column=`. It has {choice}."
            )
        return labels_from_column(graph, graph.column_name(class_column, "`class_column=`"), **options)
    sheet = open_sheet(source, ids, dialect, "candidates" if may_list else "labels")
    if may_list and len(sheet.names) == 1:
        nodes: list[Hashable] = typed_ids(sheet, sheet.names[0], np.arange(len(sheet.head))).to_pylist()
        return labels_from_cells(nodes, [LISTED] * len(nodes), sheet.where, reading)
    return sheet_labels(sheet, *label_columns(sheet, ids, class_column, reading.multi_label), ids, reading)


def _as_sheet(source: Any) -> Sheet:
    if isinstance(source, str | PathLike):
        return open_sheet(source, None, AS_SHOWN, "labels")
    if isinstance(source, Prediction):
        return Sheet("The prediction", prediction_table(source, probabilities=True))
    if not hasattr(source, "columns"):
        raise InputError(f"Expected a prediction, a data frame or a file, not a {type(source).__name__}.")
    return Sheet("The data frame", pa.table({str(name): column_of(source[name]) for name in source.columns}))


def _node_ids(sheet: Sheet, id_name: str) -> NodeIds:
    ids = NodeIds(typed_ids(sheet, id_name, np.arange(len(sheet.head))))
    if sheet.names[:2] != ["node", "kind"]:
        return ids
    kinds = as_text(sheet.head["kind"]).fill_null("")
    text = pc.binary_join_element_wise(kinds, ids.text, pa.scalar(":", TEXT))
    return replace(ids, text=text, spaces=tuple(kinds.unique().to_pylist()))
