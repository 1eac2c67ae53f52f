from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from fewnode.cli.console import notes, table
from fewnode.cli.options import ClassColumn, Encoding, KeepSpelling

if TYPE_CHECKING:
    import pandas as pd


def score(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="What `fewnode classify` wrote.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="A table of nodes and their true classes.")],
    class_column: ClassColumn = None,
    keep_spelling: KeepSpelling = False,
    encoding: Encoding = None,
) -> None:
    """Compare predictions with the truth: overall, by class and by confidence.

    Nodes whose label was given are not scored.
    """
    from fewnode.report import scorecard

    card = scorecard.score(
        predictions, truth, class_column=class_column, keep_spelling=keep_spelling, encoding=encoding
    )
    print(card, flush=True)
    notes(card.notes)
    _print(card.by_class, "By class")
    _print(card.by_confidence, "By confidence")


def _print(frame: "pd.DataFrame", title: str) -> None:
    def show(value: object) -> str:
        if isinstance(value, float):
            return "-" if isnan(value) else f"{value:.1%}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    if len(frame):
        print()
        table(list(frame.columns), (map(show, row) for row in frame.itertuples(index=False)), title=title)
