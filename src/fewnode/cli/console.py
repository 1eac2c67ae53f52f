"""Text and tables for the terminal. Nothing printed here is read as markup or as an escape code."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fewnode.cli.flags import with_flags

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-+±\d\s.,%()]*")


def note(text: str, style: str = "") -> None:
    """Print a line on standard error."""
    text = with_flags(text)
    if style and sys.stderr.isatty():
        console(stderr=True).print(_visible(text), style=style, soft_wrap=True)
    else:
        print(_visible(text), file=sys.stderr)


def notes(lines: Iterable[str]) -> None:
    for line in lines:
        note(line)


def table(
    header: Sequence[str], rows: Iterable[Iterable[object]], *, title: str = "", stderr: bool = False
) -> None:
    """Print a table, with its columns of numbers aligned to the right."""
    from rich import box
    from rich.table import Table

    cells = [[_visible(str(cell)) for cell in row] for row in rows]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, name in enumerate(header):
        numeric = number > 0 and all(_NUMBER.fullmatch(row[number]) for row in cells)
        grid.add_column(_visible(name), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        grid.add_row(*row)
    out = console(stderr)
    if title:
        out.print(_visible(title), style="bold", soft_wrap=True)
    out.print(grid)


def console(stderr: bool) -> "Console":
    from rich.console import Console

    # A file or a pipe has no edge to wrap at.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 1000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
