"""`fewnode methods`."""

import json
from dataclasses import MISSING, asdict, fields
from inspect import getdoc
from typing import Annotated

from typer import Argument

from fewnode.cli.console import table


def methods(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Describe this one, with its settings.")
    ] = None,
) -> None:
    """List the methods and what each one uses, or describe one."""
    from fewnode.methods.registry import method_class, method_names

    if name is None:
        table(["method", "uses", "offers", "what it is"], map(_row, method_names()))
        return
    cls = method_class(name)
    print(f"{getdoc(cls)}\n")
    defaults = ((field.name, field.default) for field in fields(cls))
    table(
        ["setting", "default"],
        ((key, "" if value is MISSING else json.dumps(value)) for key, value in defaults),
    )


def _row(name: str) -> list[str]:
    from fewnode.methods.registry import method_class

    try:
        cls = method_class(name)
    except Exception as error:
        # A missing extra or a broken plug-in must not hide the other methods.
        return [name, "", "", f"Unavailable. {error}"]
    has = asdict(cls.abilities)
    words = {
        key: key.removeprefix("uses_").removeprefix("trains_on_").replace("_", " ") for key in has if has[key]
    }
    uses = [word for key, word in words.items() if key.startswith(("uses_", "trains_on_"))]
    offers = [word for word in words.values() if word not in uses]
    summary = " ".join((getdoc(cls) or "").split("\n\n")[0].split())
    return [name, ", ".join(uses), ", ".join(offers), summary]
