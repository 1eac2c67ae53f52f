"""Results in a file, with the versions that made them."""

import json
import os
import platform
from importlib.metadata import version
from math import isnan
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.io.write import atomic, write_table


def check_destination(path: str | os.PathLike[str] | None) -> None:
    if path is not None and Path(path).suffix.lower() not in (".json", ".csv"):
        raise InputError(f"Cannot tell the format of {path} from its name. End it in .json or .csv.")
    check_replaceable(path, "environment")


def check_replaceable(path: str | os.PathLike[str] | None, mark: str) -> None:
    """Refuse a file that lacks the `mark` of what is to be written there: it may hold the user's labels."""
    if path is not None and Path(path).is_file() and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            start = file.read(4096)
        if start.strip() and mark.encode() not in start:
            raise InputError(f"{path} holds something else, so it is left as it is. Choose another name.")


def save_records(path: str | os.PathLike[str], records: list[dict[str, Any]], notes: list[str]) -> None:
    """A CSV has settings as JSON text, and leaves out the lists that have an entry for each draw."""
    check_destination(path)
    records = [{key: None if _is_nan(value) else value for key, value in each.items()} for each in records]
    versions = _environment()
    if Path(path).suffix.lower() == ".csv":
        write_table(pa.Table.from_pylist([_flat(each | {"environment": versions}) for each in records]), path)
        return
    content = {"environment": versions, "notes": notes, "results": records}
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=1, default=repr), encoding="utf-8")


def _environment() -> dict[str, Any]:
    versions = {name: version(name) for name in ("fewnode", "torch", "numpy", "scipy")}
    return versions | {
        "python": platform.python_version(),
        "machine": platform.machine(),
        "cpus": os.cpu_count(),
    }


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and isnan(value)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    kept = ((key, value) for key, value in record.items() if not isinstance(value, list))
    return {key: json.dumps(value, default=repr) if isinstance(value, dict) else value for key, value in kept}
