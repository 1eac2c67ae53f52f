"""Tables as text. No cell is read as markup or as an escape code."""

import re
from collections.abc import Iterable, Sequence
from io import StringIO

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-+±\d\s.,%()]*")


def visible(text: object) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def table_text(header: Sequence[str], rows: Iterable[Iterable[object]], width: int = 1000) -> str:
    """Columns of numbers are aligned to the right, and cells wrap to fit `width`."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    cells = [list(map(visible, row)) for row in rows]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, name in enumerate(header):
        numeric = number > 0 and all(_NUMBER.fullmatch(row[number]) for row in cells)
        grid.add_column(visible(name), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        grid.add_row(*row)
    text = StringIO()
    Console(file=text, width=width, color_system=None, markup=False, emoji=False, force_jupyter=False).print(
        grid
    )
    return "\n".join(map(str.rstrip, text.getvalue().splitlines()))


def markdown_rows(*rows: Iterable[object]) -> str:
    return "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |" for row in rows)


def markdown_table(header: Sequence[str], rows: Iterable[Iterable[object]] = ()) -> str:
    return markdown_rows(header, ["---"] * len(header), *rows)
