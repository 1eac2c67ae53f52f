"""A study's parts, written as one Markdown page with a CSV for each table and a PNG for each figure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fewnode.core.printing import markdown_table
from fewnode.evaluation import Cell, Estimate
from fewnode.io.write import atomic, write_table

if TYPE_CHECKING:
    import matplotlib.figure

NOT_RUN = "not run"


@dataclass(frozen=True)
class Beside:
    """Our figure, and the paper's as the paper prints it (in percent, or text such as OOM), if it has one."""

    ours: Cell | Estimate | float | str | None
    paper: float | str | None


@dataclass(frozen=True)
class Table:
    """Entries are text, numbers, None (not run), a `Cell`, an `Estimate` or a `Beside`.

    Cells and estimates show in percent, and other floats as they are, to `digits` places.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    digits: int = 1

    def markdown(self) -> str:
        grid = markdown_table(self.header, (map(self._text, row) for row in self.rows))
        cited = any(
            isinstance(entry, Beside) and entry.paper is not None for row in self.rows for entry in row
        )
        return grid + ("\n\nPublished figures are in brackets." if cited else "")

    def flat(self) -> pa.Table:
        """An interval's margin and the paper's figure get columns of their own."""
        names, columns = [], []
        for name, *entries in zip(self.header, *self.rows, strict=True):
            for suffix, *values in zip(("", " margin", " paper"), *map(_parts, entries), strict=True):
                if not suffix or any(value is not None for value in values):
                    mixed = any(isinstance(value, str) for value in values)
                    names.append(name + suffix)
                    columns.append([str(v) if mixed and v is not None else v for v in values])
        return pa.table(columns, names=names)

    def _text(self, entry: Any) -> str:
        if isinstance(entry, Beside):
            return self._text(entry.ours) + ("" if entry.paper is None else f" [{entry.paper}]")
        if _missing(entry):
            return NOT_RUN
        return f"{entry:.{self.digits}f}" if isinstance(entry, float) else str(entry)


@dataclass(frozen=True)
class Figure:
    """Make `figure` with `new_figure`."""

    title: str
    figure: "matplotlib.figure.Figure"


Part = str | Table | Figure


def new_figure(rows: int = 1, columns: int = 1, **options: Any) -> "tuple[matplotlib.figure.Figure, Any]":
    """A figure and its flat array of axes, in the studies' one style. It needs no display."""
    from matplotlib.figure import Figure as Canvas

    figure = Canvas(figsize=(1 + 4 * columns, 0.4 + 3.2 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def write_page(folder: Path, name: str, title: str, parts: Iterable[Part]) -> Path:
    blocks, stems = [f"# {title}"], set()
    for number, part in enumerate(parts):
        if isinstance(part, str):
            blocks.append(part)
            continue
        # A study's first table and first figure take its name; later ones add their title.
        ending = ".csv" if isinstance(part, Table) else ".png"
        slug = "-".join(re.findall("[a-z0-9]+", part.title.lower())[:6])
        choices = (f"{stem}{ending}" for stem in (name, f"{name}-{slug}", f"{name}-{slug}-{number}"))
        stems.add(file := next(choice for choice in choices if choice not in stems))
        if isinstance(part, Table):
            write_table(part.flat(), folder / file)
            blocks += [f"## {part.title}", part.markdown()]
        else:
            with atomic(folder / file) as draft:
                part.figure.savefig(draft, dpi=120, metadata={"Software": None})
            blocks += [f"## {part.title}", f"![{part.title}]({file})"]
    with atomic(path := folder / f"{name}.md") as draft:
        draft.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return path


def _missing(entry: Any) -> bool:
    value = entry.mean if isinstance(entry, Estimate) else entry
    return value is None or (isinstance(value, float) and isnan(value))


def _parts(entry: Any) -> tuple[Any, Any, Any]:
    """The value, its margin and the paper's value."""
    if isinstance(entry, Beside):
        return (*_parts(entry.ours)[:2], entry.paper)
    entry = entry.accuracy if isinstance(entry, Cell) else entry
    if isinstance(entry, Estimate):
        return _parts(100 * entry.mean)[0], _parts(100 * entry.margin)[0], None
    return None if _missing(entry) else round(entry, 4) if isinstance(entry, float) else entry, None, None
