"""Text as vectors, from a sentence-transformers model."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.progress import track
from fewnode.tables.columns import Column, trimmed

_TEXTS_AT_ONCE = 256


def embed_text(column: Column, model_name: str) -> np.ndarray:
    """(n, d) float32 with rows of unit length, or zeros for a blank cell."""
    model, cells = _load(model_name), trimmed(column)
    # Each text once, in an order of its own: a batch holds like lengths, whatever the order of the rows.
    texts = cells.drop_null().unique().sort()
    texts = texts.take(pc.sort_indices(pc.utf8_length(texts)))
    vectors = np.zeros(
        (len(texts) + 1, model.encode([""], show_progress_bar=False).shape[1]), dtype=np.float32
    )
    for start in track(range(0, len(texts), _TEXTS_AT_ONCE), "Encoding text"):
        batch = texts[start : start + _TEXTS_AT_ONCE].to_pylist()
        vectors[start : start + len(batch)] = model.encode(
            batch, normalize_embeddings=True, show_progress_bar=False
        )
    return vectors[pc.index_in(cells, value_set=texts).fill_null(len(texts)).to_numpy()]


@lru_cache(maxsize=1)
def _load(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError("`text_model=` needs sentence-transformers: pip install 'fewnode[text]'.") from error
    try:
        return SentenceTransformer(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the text model {name!r} (`text_model=`): {str(error).splitlines()[0][:200]} "
            "Give the name of a model on the Hugging Face Hub, or a folder that holds one."
        ) from error
