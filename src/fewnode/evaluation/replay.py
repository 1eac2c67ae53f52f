"""Draws in a JSON file, so that another run, or another program, can meet the very same ones."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewnode.core.errors import InputError, some
from fewnode.datasets import Dataset
from fewnode.evaluation.draws import Base, Draw, Draws, fingerprint
from fewnode.evaluation.protocols import Protocol
from fewnode.evaluation.records import check_replaceable
from fewnode.io.write import atomic

FORMAT = "fewnode draws 1"


def write_draws(
    path: str | os.PathLike[str], datasets: Iterable[Dataset], protocols: Iterable[Protocol]
) -> None:
    """Nodes are written as row numbers. Each draw's `base` is a place in its plan's `bases`."""
    check_replaceable(path, FORMAT)
    datasets, plans = list(datasets), {}
    for protocol in protocols:
        plans[protocol.name] = {each.name: _to_json(protocol.draw(each), each) for each in datasets}
    with atomic(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT, "protocols": plans}, default=np.ndarray.tolist))


def read_draws(path: str | os.PathLike[str]) -> list["Replay"]:
    """The protocols of a file from `write_draws`."""
    try:
        content = json.loads(Path(path).read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(content["format"])
        return [Replay(str(path), name, dict(plans)) for name, plans in content["protocols"].items()]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a file of draws. Write one with `save_draws=`.") from error


@dataclass(frozen=True, eq=False)
class Replay(Protocol):
    source: str
    title: str
    plans: dict[str, Any]

    @property
    def name(self) -> str:
        return self.title

    def draw(self, dataset: Dataset) -> Draws:
        if dataset.name not in self.plans:
            raise InputError(f"{self.source} has draws for {some(self.plans)}, not for {dataset.name!r}.")
        try:
            return _from_json(self.title, self.plans[dataset.name], dataset)
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The draws in {self.source} do not fit {dataset.name}: {error}. Write them again."
            ) from error


def _to_json(plan: Draws, dataset: Dataset) -> dict[str, Any]:
    bases = list(dict.fromkeys(draw.base for draw in plan.draws if draw.base))
    return {
        "classes": fingerprint(dataset.targets),
        "settings": plan.settings,
        "pooled": plan.pooled,
        "notes": plan.notes,
        "bases": [_fields(base) for base in bases],
        "draws": [_fields(draw) | {"base": draw.base and bases.index(draw.base)} for draw in plan.draws],
    }


def _fields(item: Base | Draw) -> dict[str, Any]:
    return {name: getattr(item, name) for name in item.__dataclass_fields__}


def _from_json(name: str, plan: dict[str, Any], dataset: Dataset) -> Draws:
    if plan["classes"] != fingerprint(dataset.targets):
        raise ValueError("its nodes' classes differ from those that they were drawn from")

    def with_rows(fields: dict[str, Any]) -> dict[str, Any]:
        return {
            key: _rows(value, dataset) if isinstance(value, list) else value for key, value in fields.items()
        }

    bases = [Base(**with_rows(fields)) for fields in plan["bases"]]
    draws = []
    for fields in plan["draws"]:
        base = None if fields["base"] is None else bases[fields["base"]]
        draw = replace(Draw(**with_rows(fields)), base=base)
        seen = [draw.support, draw.validation, *((base.rows, base.validation) if base else ())]
        queries = draw.query_rows(dataset)
        if not len(queries) or np.isin(queries, np.concatenate(seen)).any():
            raise ValueError("a draw has no queries, or a query is also a labelled node")
        draws.append(draw)
    if not draws:
        raise ValueError("there are none")
    return Draws(name, plan["settings"], tuple(draws), plan["pooled"], tuple(plan["notes"]))


def _rows(numbers: list[int], dataset: Dataset) -> np.ndarray:
    rows = np.array(numbers, dtype=np.int64)
    if (rows < 0).any() or (dataset.targets[rows] < 0).any():
        raise ValueError("a row is not that of a node with a class")
    return rows
