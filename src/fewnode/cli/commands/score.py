from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from fewnode.cli.comparing import Positive, Top
from fewnode.cli.console import notes, table
from fewnode.cli.options import LAYOUT, ClassColumn, Encoding, KeepSpelling, option

if TYPE_CHECKING:
    import pandas as pd


def score(
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="What `fewnode classify` or `fewnode find` wrote.")
    ],
    truth: Annotated[
        Path, Argument(metavar="TRUTH", help="A table of nodes and their true classes, or the nodes sought.")
    ],
    positive: Positive = None,
    top: Top = None,
    multi_label: Annotated[
        bool | None,
        option(LAYOUT, "", "Whether a node can have several classes.", "--multi-label/--no-multi-label"),
    ] = None,
    class_column: ClassColumn = None,
    keep_spelling: KeepSpelling = False,
    encoding: Encoding = None,
    sheet: Annotated[str | None, option(LAYOUT, "NAME", "The truth's sheet in an Excel workbook.")] = None,
) -> None:
    """Compare predictions or a ranking with the truth: overall, by class and by confidence.

    Nodes whose label was given are not scored.
    """
    from fewnode.evaluation.measures import TITLES
    from fewnode.report import scorecard

    card = scorecard.score(
        predictions,
        truth,
        positive=positive,
        top=top,
        multi_label=multi_label,
        class_column=class_column,
        keep_spelling=keep_spelling,
        encoding=encoding,
        sheet=sheet,
    )
    print(card, flush=True)
    notes(card.notes)
    print()
    titles = TITLES | ({"accuracy": "whole set right"} if card.multi_label else {})
    table(
        ["measure", "value (95% interval)"], ((titles[name], found) for name, found in card.measures.items())
    )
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
