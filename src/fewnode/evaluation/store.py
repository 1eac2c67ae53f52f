"""Scores on disk, so that a run resumes and studies share their runs."""

import inspect
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from fewnode.datasets import Dataset
from fewnode.evaluation.draws import fingerprint
from fewnode.evaluation.scoring import Cost, Score
from fewnode.methods.base import Method

_PACKAGE = Path(__file__).parents[1]
# Nothing in these can change a score.
_PRESENTATION = ("cli", "labelling", "report", "studies")


@dataclass(frozen=True)
class Store:
    """The scores of one method, with its settings, code and weights, on one data set: a JSON line a draw."""

    path: Path

    @classmethod
    def under(cls, folder: Path, dataset: Dataset, method: Method) -> "Store":
        kind = type(method)
        settings = json.dumps(asdict(method) | {"device": None}, sort_keys=True, default=repr)
        key = fingerprint(_code(kind), dataset.fingerprint, kind.__module__, kind.__qualname__, settings)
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


def _code(kind: type) -> str:
    """Of fewnode's source and weights, the method's own functions, and the files that its class names."""
    parts: list[object] = [_package_code()]
    for _, member in inspect.getmembers(kind):
        with suppress(OSError, TypeError):
            parts.append(member.read_bytes() if isinstance(member, Path) else inspect.getsource(member))
    return fingerprint(*parts)


@cache
def _package_code() -> str:
    files = sorted(file for pattern in ("*.py", "*.safetensors") for file in _PACKAGE.rglob(pattern))
    return fingerprint(
        *(f.read_bytes() for f in files if f.relative_to(_PACKAGE).parts[0] not in _PRESENTATION)
    )
