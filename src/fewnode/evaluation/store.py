"""Scores on disk, so that a run resumes and studies share their runs."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from fewnode import __version__
from fewnode.datasets import Dataset
from fewnode.evaluation.draws import fingerprint
from fewnode.evaluation.scoring import Cost, Score
from fewnode.methods.base import Method


@dataclass(frozen=True)
class Store:
    """The scores of one method, with its settings, on one data set: a JSON line for each draw."""

    path: Path

    @classmethod
    def under(cls, folder: Path, dataset: Dataset, method: Method) -> "Store":
        kind = type(method)
        settings = json.dumps(asdict(method) | {"device": None}, sort_keys=True, default=repr)
        key = fingerprint(__version__, dataset.fingerprint, kind.__module__, kind.__qualname__, settings)
        return cls(folder.resolve() / f"{kind.__name__}-{key}.jsonl")

    def read(self) -> dict[str, Score]:
        scores = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            # An interruption can cut a line short; its draw is simply run again.
            with suppress(KeyError, TypeError, ValueError):
                key, fields = json.loads(line)
                scores[key] = Score(**fields | {part: Cost(**fields[part]) for part in ("prepare", "fit")})
        return scores

    def add(self, scores: dict[str, Score]) -> None:
        lines = "".join(f"\n{json.dumps(item, default=vars)}" for item in scores.items())
        with self.path.open("ab", buffering=0) as file:
            file.write(lines.encode())
