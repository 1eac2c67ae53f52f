"""Text and tables for the terminal. Nothing printed here is read as markup or as an escape code."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fewnode.cli.flags import with_flags
from fewnode.core.printing import table_text, visible

if TYPE_CHECKING:
    from rich.console import Console


def note(text: str, style: str = "") -> None:
    """Print a line on standard error."""
    text = with_flags(text)
    if style and sys.stderr.isatty():
        console(stderr=True).print(visible(text), style=style, soft_wrap=True)
    else:
        print(visible(text), file=sys.stderr)


def notes(lines: Iterable[str]) -> None:
    for line in lines:
        note(line)


def table(
    header: Sequence[str], rows: Iterable[Iterable[object]], *, title: str = "", stderr: bool = False
) -> None:
    """Print a table, with its columns of numbers aligned to the right."""
    out = console(stderr)
    if title:
        out.print(visible(title), style="bold", soft_wrap=True)
    print(table_text(header, rows, out.width), file=out.file)


def console(stderr: bool) -> "Console":
    from rich.console import Console

    # A file or a pipe has no edge to wrap at.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 1000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)
