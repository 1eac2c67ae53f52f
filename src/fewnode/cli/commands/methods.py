"""`fewnode methods`."""

import json
from dataclasses import MISSING, Field, asdict, fields
from inspect import getdoc
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from fewnode.cli.console import table

if TYPE_CHECKING:
    from fewnode.methods.base import Method


def methods(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Describe this one, with its settings.")
    ] = None,
) -> None:
    """List the methods, what each one uses and what the slow ones cost, or describe one."""
    from fewnode.methods.registry import method_class, method_names

    if name is None:
        table(["method", "uses", "offers", "on Cora", "what it is"], map(_row, method_names()))
        return
    cls = method_class(name)
    print(f"{getdoc(cls)}\n")
    if cost := _cost(cls):
        print(f"On Cora (2,708 nodes) it takes {cost} of one core.\n")
    presets = list(dict.fromkeys(name for field in fields(cls) for name in field.metadata.get("presets", ())))
    table(
        ["setting", "default", *(f"preset={name}" for name in presets)],
        (_defaults(field, presets) for field in fields(cls)),
    )


def _defaults(field: Field, presets: list[str]) -> list[str]:
    rule = field.metadata
    values = [
        rule.get("default", field.default),
        *(rule.get("presets", {}).get(name, MISSING) for name in presets),
    ]
    return [field.name, *("" if value is MISSING else json.dumps(value) for value in values)]


def _cost(cls: "type[Method]") -> str:
    return f"about {cls.seconds_on_cora} s" if cls.seconds_on_cora else ""


def _row(name: str) -> list[str]:
    from fewnode.methods.registry import method_class

    try:
        cls = method_class(name)
    except Exception as error:
        # A missing extra or a broken plug-in must not hide the other methods.
        return [name, "", "", "", f"Unavailable. {error}"]
    has = asdict(cls.abilities)
    words = {
        key: key.removeprefix("uses_").removeprefix("trains_on_").replace("_", " ") for key in has if has[key]
    }
    uses = [word for key, word in words.items() if key.startswith(("uses_", "trains_on_"))]
    offers = [word for word in words.values() if word not in uses]
    summary = " ".join((getdoc(cls) or "").split("\n\n")[0].split())
    return [name, ", ".join(uses), ", ".join(offers), _cost(cls), summary]
