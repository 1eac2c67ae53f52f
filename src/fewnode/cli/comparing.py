"""What the commands that compare methods share."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit

from fewnode.cli.console import note
from fewnode.cli.options import METHOD, option, parse_settings
from fewnode.core.errors import InputError, some

if TYPE_CHECKING:
    from fewnode.methods.base import Method

RUNNING, MEASURES = "Running", "Measures"

MethodSettings = Annotated[
    list[str] | None,
    option(
        METHOD, "NAME=VALUE", "For each method that has it, or for one: gcn.hidden=64. Repeatable.", "--set"
    ),
]
Cache = Annotated[Path | None, option(RUNNING, "DIR", "Keep every score here, and reuse those it holds.")]
Positive = Annotated[
    str | None, option(MEASURES, "CLASS", "Measure the ranking of this class, not the mean of all.")
]
Top = Annotated[
    int | None, option(MEASURES, "K", "Precision at K (default: 100, or the class's size).", min=1)
]
RayAddress = Annotated[
    str | None, option(RUNNING, "ADDRESS", "Spread the runs over a Ray cluster; 'local' starts one.")
]


def comma_list(*texts: str | None) -> list[str]:
    return list(
        dict.fromkeys(item.strip() for text in texts for item in (text or "").split(",") if item.strip())
    )


def make_methods(names: str, pairs: list[str] | None, **common: object) -> "dict[str, Method]":
    from fewnode.methods.registry import make_method, method_class

    settings = parse_settings(pairs)
    methods, unused = {}, set(settings)
    for name in comma_list(names):
        prefix = name.replace("-", "_") + "."
        shared = [field.name for field in fields(method_class(name)) if field.name in settings]
        keys = shared + [key for key in settings if key.startswith(prefix)]
        methods[name] = make_method(
            name, **common | {key.removeprefix(prefix): settings[key] for key in keys}
        )
        unused -= set(keys)
    if unused:
        raise InputError(
            f"No listed method has the setting {some(sorted(unused))}. See `fewnode methods NAME`."
        )
    return methods


@contextmanager
def resuming(cache: Path | None, out: Path | None) -> Iterator[Path | None]:
    """`cache`, or else a folder beside `out` that lasts until the run has ended."""
    if cache is not None or out is None:
        yield cache
        return
    partial = out.with_name(f".{out.name}.fewnode-partial")
    if partial.exists():
        note(f"Resuming from {partial}; delete it to start afresh.")
    yield partial
    shutil.rmtree(partial, ignore_errors=True)


def exit_on(failures: Sequence[str]) -> None:
    for failure in failures:
        note(failure, "red")
    if failures:
        raise Exit(1)
