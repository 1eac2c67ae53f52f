"""The options that commands share, each declared once."""

import json
from typing import Annotated, Any

from typer import Option

from fewnode.core.errors import InputError

GRAPH, LABELS, OUTPUT, METHOD = "Graph", "Labels", "Output", "Method"
LAYOUT = "Unusual files"
MAX_SEED = 2**32 - 1


def option(panel: str, metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False, **limits)


Seed = Annotated[int, Option(min=0, max=MAX_SEED, help="The same seed gives the same result.")]
Device = Annotated[str, option(METHOD, "NAME", "cpu (default), cuda or cuda:N.")]
TextModel = Annotated[
    str | None, option(METHOD, "NAME", "Also encode text with a sentence-transformers model; or auto.")
]
Settings = Annotated[
    list[str] | None, option(METHOD, "NAME=VALUE", "A setting, such as preset=paper. Repeatable.", "--set")
]
Encoding = Annotated[str | None, option(LAYOUT, "NAME", "For text that is not UTF-8, as cp1252.")]
ClassColumn = Annotated[str | None, option(LAYOUT, "COLUMN", "The classes in a label file.")]
KeepSpelling = Annotated[
    bool, option(LAYOUT, "", "Keep apart classes that differ in case or spaces.", "--keep-spelling")
]


def split_pairs(pairs: list[str] | None, flag: str) -> list[tuple[str, str]]:
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"{flag} takes NAME=VALUE, not {pair!r}.")
    return [(name.strip(), value) for name, value in (pair.split("=", 1) for pair in pairs or ())]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """The settings of `--set`. A value is read as JSON where it is JSON, and otherwise as text."""
    settings: dict[str, Any] = {}
    for name, text in split_pairs(pairs, "--set"):
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        settings[name.replace("-", "_")] = tuple(value) if isinstance(value, list) else value
    return settings
