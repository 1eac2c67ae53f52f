"""The label file that mirrors the history, and that a spreadsheet may have open at the same time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.formulas import unguarded
from fewnode.io.source import shown
from fewnode.io.write import write_table
from fewnode.labelling.history import Answer
from fewnode.labels.files import open_label_file, read_labels
from fewnode.labels.spelling import spelling_key
from fewnode.labels.table import LabelTable
from fewnode.tables.columns import TEXT, as_text, trimmed
from fewnode.tables.graph import Graph
from fewnode.tables.sheet import Sheet

# To a label file this is a class like any other.
NONE = "none of these"
_ADVICE = "To start from its labels, name a new file after it, as in --labels old.xlsx --labels answers.csv."


def answers_in(table: LabelTable) -> dict[str, Answer]:
    return {str(node): tuple(sorted(map(str, names))) or (NONE,) for node, names in table.memberships.items()}


class AnswerFile:
    """Reads the file when someone else has saved it, and keeps their other columns when it writes."""

    def __init__(self, path: Path, graph: Graph, class_column: str | None, keep_spelling: bool) -> None:
        if path.suffix.lower() not in (".csv", ".tsv"):
            raise InputError(f"The answers are kept in a .csv or .tsv file, not in {shown(path)}. {_ADVICE}")
        self.path, self.graph = path, graph
        self.class_column, self.keep_spelling = class_column, keep_spelling
        self._id_name, self._class_name = "node", class_column or "label"
        self._header = [self._id_name, self._class_name]
        self.class_columns: tuple[str, ...] = ()
        self._other_cells: dict[str, dict[str, str | None]] = {}
        self._seen: tuple[int, ...] | None = None

    @property
    def changed(self) -> bool:
        return self._stamp(self.path) != self._seen

    def take(
        self,
        use: Callable[[LabelTable], None],
        multi_label: bool | None,
        classes: Sequence[str] | None,
        dialect: Dialect = AS_SHOWN,
    ) -> None:
        """Hand the file's labels to `use`. Unless both succeed, the file still counts as changed.

        A file that was written here, with these `classes`, is read to the letter: `unknown` is then no gap.
        """
        stamp = self._stamp(self.path)
        if stamp is not None and self.path.stat().st_size:
            sheet, id_name, class_names = open_label_file(self.path, self.graph, self.class_column, dialect)
            if classes is not None:
                cells = unguarded(trimmed(sheet.head[class_names[0]])).drop_null().unique().to_pylist()
                typed = (name.strip() for cell in cells if cell not in classes for name in cell.split("|"))
                classes = list({self.key(name): name for name in (*filter(None, typed), *classes)}.values())
            table = read_labels(
                self.path,
                self.graph,
                class_column=self.class_column,
                keep_spelling=self.keep_spelling,
                multi_label=multi_label,
                classes=classes or None,
                dialect=dialect,
            )
            # The first reading settles whether nodes go by their ids or by their names.
            self.graph = replace(self.graph.named_like([*table, *table.blank]), aliases=())
            self._keep_other_columns(table, sheet, id_name, class_names)
            self.class_columns = table.class_columns
            use(table)
        self._seen = stamp

    def key(self, name: str) -> str:
        """The same for all spellings of one class."""
        return name if self.keep_spelling else spelling_key(name)

    def write(self, answers: Mapping[str, Answer]) -> None:
        nodes = list({**self._other_cells, **answers})
        own = {self._id_name: nodes, self._class_name: ["|".join(answers.get(node, ())) for node in nodes]}
        columns = (
            own[name] if name in own else [self._other_cells.get(node, {}).get(name) for node in nodes]
            for name in self._header
        )
        write_table(pa.table([pa.array(cells, TEXT) for cells in columns], names=self._header), self.path)
        self._seen = self._stamp(self.path)

    def _keep_other_columns(
        self, table: LabelTable, sheet: Sheet, id_name: str, class_names: list[str]
    ) -> None:
        class_name, *flags = class_names
        others = [name for name in sheet.names if name not in (id_name, class_name)]
        cells = {}
        if others:
            rows = sheet.head.filter(trimmed(sheet.head[id_name]).is_valid())
            found = self.graph.ids.locate(unguarded(trimmed(rows[id_name])), id_name)
            if flags or len(rows) != len(table) + len(table.blank) or (found < 0).any():
                raise InputError(
                    f"{self.path} holds more than a row for each answer, so it is left as it is. {_ADVICE}"
                )
            kept = pa.table({name: unguarded(as_text(rows[name])) for name in others})
            cells = dict(zip(self.graph.ids.text.take(found).to_pylist(), kept.to_pylist(), strict=True))
        self._other_cells = cells
        own = (id_name, class_name) if sheet.has_header else ("node", "label")
        self._header = [
            dict(zip((id_name, class_name), own, strict=True)).get(name, name) for name in sheet.names
        ]
        self._id_name, self._class_name = own

    @staticmethod
    def _stamp(path: Path) -> tuple[int, ...] | None:
        if not path.exists():
            return None
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
