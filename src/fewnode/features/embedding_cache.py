"""Embeddings kept on disk, by text and model. The cache holds a digest of each text, never the text."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np

# For each model; the oldest go first. At 384 numbers a text, that is about 2 GB.
MAX_TEXTS = 1_000_000
_KEYS_A_QUERY = 500


@dataclass(frozen=True)
class EmbeddingCache:
    """One SQLite file. Without a `path`, or with one that cannot be used, it finds and keeps nothing."""

    path: Path | None = None

    @classmethod
    def of(cls, model: str) -> "EmbeddingCache":
        """`model` spells out all that decides a text's vector."""
        from platformdirs import user_cache_path

        folder = os.environ.get("FEWNODE_CACHE") or user_cache_path("fewnode")
        if folder == "off":
            return cls()
        return cls(Path(folder).expanduser() / "embeddings" / f"{_digest(model).hex()}.sqlite")

    def find(self, texts: Sequence[str]) -> dict[int, tuple[np.ndarray, bool]]:
        """By position in `texts`, which are distinct: the vector, and whether the text was truncated."""
        found = {}
        if self.path is not None:
            with suppress(sqlite3.Error, OSError), _opened(self.path) as database:
                for start in range(0, len(texts), _KEYS_A_QUERY):
                    places = {_digest(text): i for i, text in enumerate(texts[start : start + _KEYS_A_QUERY])}
                    query = f"SELECT * FROM texts WHERE digest IN ({','.join('?' * len(places))})"
                    for digest, vector, truncated in database.execute(query, list(places)):
                        found[start + places[digest]] = np.frombuffer(vector, "<f4"), bool(truncated)
        return found

    def keep(self, texts: Sequence[str], vectors: np.ndarray, truncated: np.ndarray) -> None:
        if self.path is not None:
            rows = zip(
                map(_digest, texts), map(bytes, vectors.astype("<f4")), truncated.tolist(), strict=True
            )
            with suppress(sqlite3.Error, OSError), _opened(self.path) as database:
                database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?, ?)", rows)
                database.execute(
                    "DELETE FROM texts WHERE rowid <= (SELECT max(rowid) FROM texts) - ?", [MAX_TEXTS]
                )


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    # A text can be partly recovered from its vector, so the folder is its owner's alone.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS texts (digest BLOB UNIQUE, vector BLOB, truncated INT)")
        yield database


def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()
