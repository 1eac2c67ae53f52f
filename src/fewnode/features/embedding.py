"""The recipe for a text column's vectors, and the choice of a model for the text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.features.blocks import Block
from fewnode.features.guess import Use
from fewnode.features.text_model import TextModel, encodes_on_gpu
from fewnode.tables.columns import as_text, trimmed
from fewnode.tables.graph import Graph

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
# The same model in 8 bits, for a CPU.
QUANTISED, QUANTISED_FILE = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The multilingual model is taken where more than this share of a column's texts are in other languages.
FOREIGN_SHARE = 1 / 3
# A name or a short title fits many languages, none of them with this chance.
_CLEAR = 0.2
_SAMPLED_TEXTS, _SAMPLED_LETTERS = 300, 200


@dataclass(frozen=True, eq=False)
class EmbeddingRecipe:
    """One text column through a model. `truncated` counts the texts that were too long when it was fitted."""

    name: str
    uses: tuple[Use, ...]
    model: TextModel
    truncated: int | None = None

    @classmethod
    def fit(cls, use: Use, graph: Graph, model: TextModel) -> tuple["EmbeddingRecipe", Block]:
        vectors, truncated = model.embed(graph.columns[use.name])
        recipe = cls(f"{use.name} (text model)", (use,), model, truncated)
        return recipe, Block(recipe.name, "vectors", vectors)

    @classmethod
    def restore(cls, settings: dict[str, Any], uses: tuple[Use, ...]) -> "EmbeddingRecipe":
        """Format 1 has only the model's name, in the column's `form`."""
        return cls(settings["name"], uses, TextModel(**settings.get("model", {"name": uses[0].form})))

    def make(self, graph: Graph) -> Block:
        name = self.uses[0].name
        column = graph.columns[name if name in graph.columns.schema.names else graph.column_name(name)]
        return Block(self.name, "vectors", self.model.embed(column)[0])

    def notes(self) -> dict[str, str]:
        model, note = self.model, f"vectors from {self.model.name}"
        if model.prefix:
            note += f" with the prefix {model.prefix!r}"
        if model.max_tokens and self.truncated != 0:
            longer = f"{self.truncated:,} longer" if self.truncated else "longer"
            note += f", which reads at most the first {model.max_tokens} tokens of {longer} texts"
        return {self.uses[0].name: note}

    def useful(self) -> "EmbeddingRecipe":
        return self

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"name": self.name, "uses": list(map(asdict, self.uses)), "model": asdict(self.model)}, {}


def choose_model(name: str, graph: Graph, uses: Sequence[Use]) -> TextModel:
    """The model `name` for the text columns among `uses`. "auto" chooses by their language."""
    columns = [graph.columns[use.name] for use in uses if use.kind == "text"]
    if not columns:
        raise InputError(
            "`text_model=` was given, but no node column holds text. "
            "Add one with `nodes=`, or mark one as text with `types=`."
        )
    if name != "auto":
        return TextModel.pinned(name)
    if max(map(foreign_share, columns)) > FOREIGN_SHARE:
        return TextModel.pinned(MULTILINGUAL)
    if encodes_on_gpu():
        return TextModel.pinned(ENGLISH)
    return replace(TextModel.pinned(QUANTISED), onnx=QUANTISED_FILE)


def foreign_share(column: pa.ChunkedArray) -> float:
    """The share of the texts that are clearly not English, from a sample."""
    try:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier
    except ImportError as error:
        raise InputError("`text_model='auto'` needs py3langid: pip install 'fewnode[text]'.") from error

    texts = trimmed(as_text(column)).drop_null().unique().sort()
    sample = pc.utf8_slice_codeunits(texts[:: -(-len(texts) // _SAMPLED_TEXTS) or 1], 0, _SAMPLED_LETTERS)
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    guesses = map(identifier.classify, sample.to_pylist())
    return sum(language != "en" and chance > _CLEAR for language, chance in guesses) / max(len(sample), 1)
