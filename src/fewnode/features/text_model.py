"""Text as vectors, from a sentence-transformers model."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import astuple, dataclass
from functools import lru_cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.progress import track
from fewnode.features.embedding_cache import EmbeddingCache
from fewnode.features.embedding_onnx import OnnxEncoder
from fewnode.ops.device import pick_device, wants_gpu, with_cpu_in_reserve
from fewnode.tables.columns import Column, trimmed

MAX_TOKENS = 128
# On a CPU, a batch whose activations stay in the processor's cache is a third faster than a large one.
CPU_TOKENS_AT_ONCE, GPU_TOKENS_AT_ONCE = 512, 16_384
_TEXTS_AT_ONCE = 256
# Of the prompts that a model declares, the first of these that it has suits a node's text.
_PROMPTS = ("classification", "clustering", "document", "passage")
_CARD_PREFIXES = ("classification: ", "query: ")
_SETTINGS, _CARD = "config_sentence_transformers.json", "README.md"

_device: ContextVar[str] = ContextVar("text_device", default="cpu")


@contextmanager
def encoding_on(device: str) -> Iterator[None]:
    """Text is encoded on the CPU, except within this."""
    token = _device.set(device)
    try:
        yield
    finally:
        _device.reset(token)


def encodes_on_gpu() -> bool:
    return wants_gpu(_device.get())


@dataclass(frozen=True)
class TextModel:
    """A model and how it reads. None leaves the choice to the model as it is today.

    `revision` is a commit on the Hugging Face Hub, or the digest of a folder's files. `onnx` names a file of
    the model's that is run in place of its weights.
    """

    name: str
    revision: str | None = None
    prefix: str | None = None
    max_tokens: int | None = None
    onnx: str | None = None

    @classmethod
    def pinned(cls, name: str) -> "TextModel":
        """The model `name` at its present revision, with the prefix that it asks for. Loads no weights."""
        _require_library()
        with _loading(name):
            if Path(name).is_dir():
                return cls(name, _folder_digest(Path(name)), _prefix(Path(name)), MAX_TOKENS)
            name, snapshot = _snapshot(name)
            return cls(name, snapshot.name, _prefix(snapshot), MAX_TOKENS)

    def embed(self, column: Column) -> tuple[np.ndarray, int]:
        """(n, d) float32 with rows of unit length, or zeros for a blank cell; and how many were truncated."""
        cells = trimmed(column)
        # Each text once, in an order of its own: a batch holds like lengths, whatever the order of the rows.
        distinct = cells.drop_null().unique().sort()
        distinct = distinct.take(pc.sort_indices(pc.utf8_length(distinct)))
        places = pc.index_in(cells, value_set=distinct).fill_null(len(distinct)).to_numpy()
        texts = distinct.to_pylist() or [""]

        settings = [each for each in astuple(self) if each is not None]
        cache = EmbeddingCache.of(json.dumps(settings)) if self.revision else EmbeddingCache()
        found = cache.find(texts)
        missing = [place for place in range(len(texts)) if place not in found]
        for start in track(range(0, len(missing), _TEXTS_AT_ONCE), "Encoding text"):
            at = missing[start : start + _TEXTS_AT_ONCE]
            batch = [texts[place] for place in at]
            vectors, truncated = with_cpu_in_reserve(partial(self._encode, batch), _device.get())
            cache.keep(batch, vectors, truncated)
            found.update(zip(at, zip(vectors, truncated, strict=True), strict=True))

        rows = [found[place] for place in range(len(distinct))] + [(np.zeros_like(found[0][0]), False)]
        vectors, truncated = map(np.array, zip(*rows, strict=True))
        return vectors[places], int(truncated[places].sum())

    def _encode(self, texts: Sequence[str], device: str) -> tuple[np.ndarray, np.ndarray]:
        """The vectors, and which texts were truncated. A batch holds texts of like length."""
        model = _load(self)
        if self.onnx is not None:
            return model.encode(texts)
        lengths, limit = _count_tokens(model, [(self.prefix or "") + text for text in texts])
        order, read = np.argsort(lengths, kind="stable"), np.minimum(lengths, limit)
        at_once = GPU_TOKENS_AT_ONCE if wants_gpu(device) else CPU_TOKENS_AT_ONCE
        vectors = model.encode(
            [texts[i] for i in order],
            prompt=self.prefix,
            device=str(pick_device(device)),
            batch_size=max(1, at_once // int(read.mean() + 1)),
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return vectors[np.argsort(order)].astype(np.float32), lengths > limit


def _count_tokens(model: Any, texts: list[str]) -> tuple[np.ndarray, float]:
    """Each text's tokens, and the most that the model reads. A static model has no limit, and is quick."""
    if not callable(model.tokenizer):
        return np.ones(len(texts)), np.inf
    limit = model.max_seq_length
    tokens = model.tokenizer(texts, truncation=True, max_length=limit + 1)["input_ids"]
    return np.array([len(each) for each in tokens]), limit


@lru_cache(maxsize=1)
def _load(choice: TextModel) -> Any:
    _require_library()
    if choice.onnx is not None:
        with _loading(choice.name):
            return OnnxEncoder(choice.name, choice.revision, choice.onnx, choice.max_tokens)
    folder = Path(choice.name)
    if folder.is_dir() and choice.revision not in (None, _folder_digest(folder)):
        raise InputError(
            f"The text model in {folder} has changed since this model was made. "
            "Put the earlier one back, or make the model again."
        )
    from sentence_transformers import SentenceTransformer

    with _loading(choice.name):
        model = SentenceTransformer(
            choice.name, device="cpu", revision=choice.revision, trust_remote_code=False
        )
    if choice.max_tokens is not None and callable(model.tokenizer):
        model.max_seq_length = min(model.max_seq_length, choice.max_tokens)
    return model


def _require_library() -> None:
    try:
        major = int(metadata.version("sentence-transformers").partition(".")[0])
    except metadata.PackageNotFoundError:
        major = 0
    # Earlier versions run code from a local model folder, whatever `trust_remote_code` says.
    if major < 6:
        raise InputError(
            "`text_model=` needs sentence-transformers 6 or later: pip install --upgrade 'fewnode[text]'."
        )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the text model {name!r} (`text_model=`): {str(error).splitlines()[0][:200]} "
            "Give the name of a model on the Hugging Face Hub, or a folder that holds one."
        ) from error


def _snapshot(name: str) -> tuple[str, Path]:
    """The model's full name on the Hub, and a folder named for its commit, with its card and settings."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    class Silent(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})

    def fetch(name: str) -> tuple[str, Path]:
        files = [_SETTINGS, _CARD, "config.json"]
        return name, Path(snapshot_download(name, allow_patterns=files, tqdm_class=Silent))

    if "/" not in name:
        with suppress(OSError):
            return fetch(f"sentence-transformers/{name}")
    return fetch(name)


def _folder_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _prefix(folder: Path) -> str:
    """What goes before each text: as the model's prompts say or, if it has none, as its card shows."""
    settings, card = (
        path.read_text(encoding="utf-8") if path.is_file() else ""
        for path in (folder / _SETTINGS, folder / _CARD)
    )
    declared = json.loads(settings or "{}")
    prompts = {name.lower(): text for name, text in (declared.get("prompts") or {}).items() if text}
    if prompts:
        names = (str(declared.get("default_prompt_name")).lower(), *_PROMPTS)
        return next((prompts[name] for name in names if name in prompts), "")
    return next((prefix for prefix in _CARD_PREFIXES if re.search(f"[\"'`]{prefix}", card)), "")
