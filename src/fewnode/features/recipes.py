"""How one block is made from a graph, and what was learned for it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.graph import Matrix
from fewnode.features.blocks import Block
from fewnode.features.cells import read_days, read_vectors
from fewnode.features.guess import Use
from fewnode.features.scaling import NARROW, Form, Scaling
from fewnode.features.terms import STEM, Terms, count_categories, count_tags, count_words_and_stems
from fewnode.features.text_model import embed_text
from fewnode.tables.columns import TEXT, trimmed
from fewnode.tables.graph import Graph
from fewnode.tables.numbers import read_numbers

MAX_TERMS = 80_000
_COUNTERS = {"text": count_words_and_stems, "tags": count_tags, "category": count_categories}


@dataclass(frozen=True, eq=False)
class TermRecipe:
    """Words, tags or categories: a vocabulary for each column. Terms outside it are dropped."""

    name: str
    uses: tuple[Use, ...]
    vocabularies: tuple[pa.Array, ...]

    @classmethod
    def fit(cls, name: str, uses: Sequence[Use], graph: Graph) -> tuple["TermRecipe", Block]:
        terms = [_COUNTERS[use.kind](graph.columns[use.name]) for use in uses]
        recipe = cls(name, tuple(uses), tuple(map(_vocabulary, terms)))
        return recipe, recipe._block(terms)

    def make(self, graph: Graph) -> Block:
        return self._block([_COUNTERS[use.kind](_column(graph, use)) for use in self.uses])

    def notes(self) -> dict[str, str]:
        return {
            use.name: _describe(use.kind, names)
            for use, names in zip(self.uses, self.vocabularies, strict=True)
        }

    def useful(self) -> "TermRecipe":
        """Without the columns that gave no term, which a later graph then need not have."""
        kept = [number for number, names in enumerate(self.vocabularies) if len(names)]
        return TermRecipe(
            self.name, tuple(self.uses[i] for i in kept), tuple(self.vocabularies[i] for i in kept)
        )

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        vocabularies = [names.to_pylist() for names in self.vocabularies]
        return {"name": self.name, "uses": list(map(asdict, self.uses)), "vocabularies": vocabularies}, {}

    def _block(self, terms: Sequence[Terms]) -> Block:
        parts = [found.over(names) for found, names in zip(terms, self.vocabularies, strict=True)]
        counts = parts[0] if len(parts) == 1 else sp.hstack(parts, format="csr")
        counts.sort_indices()
        counts.data = 1 + np.log(counts.data)
        return Block(self.name, "counts", counts)


@dataclass(frozen=True, eq=False)
class MatrixRecipe:
    """Numbers: the graph's feature matrix if there are no `uses`, else columns, or text through a model."""

    name: str
    uses: tuple[Use, ...]
    scaling: Scaling = field(repr=False)

    @classmethod
    def fit(cls, name: str, uses: Sequence[Use], graph: Graph) -> tuple["MatrixRecipe", Block]:
        matrix = _raw_matrix(uses, graph)
        kinds = {use.kind for use in uses}
        form: Form | None = "vectors" if kinds == {"text"} else None
        if "date" in kinds or (kinds == {"number"} and len(uses) <= NARROW):
            form = "numbers"
        scaling = Scaling.fit(matrix, form)
        return cls(name, tuple(uses), scaling), scaling.apply(matrix, name)

    def make(self, graph: Graph) -> Block:
        matrix = _raw_matrix(self.uses, graph)
        if matrix.shape[1] != self.scaling.width:
            raise InputError(
                f"The model was made with {self.scaling.width:,} columns in {self.name!r}, but this graph "
                f"has {matrix.shape[1]:,}. Give it the same features, or prepare a new model."
            )
        return self.scaling.apply(matrix, self.name)

    def notes(self) -> dict[str, str]:
        shape = f"{self.scaling.width:,} columns, used as {self.scaling.form}"
        if len(self.uses) > NARROW:
            return {f"{self.uses[0].name} to {self.uses[-1].name}": shape}
        said = {"vector": f"list of numbers, {shape}", "number": "number", "date": "date"}
        return {
            use.name: said.get(use.kind, f"vectors from {use.form}") + use.remark for use in self.uses
        } or {self.name: shape}

    def useful(self) -> "MatrixRecipe":
        return self

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {"name": self.name, "uses": list(map(asdict, self.uses))}
        return settings | {"form": self.scaling.form, "width": self.scaling.width}, self.scaling.arrays


Recipe = TermRecipe | MatrixRecipe


def restore_recipe(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Recipe:
    name, uses = settings["name"], tuple(Use(**use) for use in settings["uses"])
    if "vocabularies" in settings:
        return TermRecipe(name, uses, tuple(pa.array(names, TEXT) for names in settings["vocabularies"]))
    return MatrixRecipe(name, uses, Scaling(settings["form"], settings["width"], arrays))


def _vocabulary(terms: Terms) -> pa.Array:
    """The commonest terms that at least two nodes have and some node lacks, in alphabetical order."""
    frequencies = terms.frequencies()
    shared = np.flatnonzero((frequencies >= 2) & (frequencies < terms.counts.shape[0]))
    shared = shared[pc.sort_indices(terms.names.take(shared)).to_numpy()]
    commonest = np.argsort(-frequencies[shared], kind="stable")[:MAX_TERMS]
    return terms.names.take(shared[np.sort(commonest)])


def _describe(kind: str, names: pa.Array) -> str:
    if not len(names):
        return "left out, no value in it sets some nodes apart"
    if kind == "text":
        stems = pc.ends_with(names, STEM).true_count
        return f"text, {len(names) - stems:,} words and {stems:,} stems"
    plural = "s" * (len(names) > 1)
    return (
        f"list, {len(names):,} tag{plural}" if kind == "tags" else f"category, {len(names):,} value{plural}"
    )


def _column(graph: Graph, use: Use) -> pa.ChunkedArray:
    return graph.columns[use.name if use.name in graph.columns.schema.names else graph.column_name(use.name)]


def _raw_matrix(uses: Sequence[Use], graph: Graph) -> Matrix:
    if not uses:
        if graph.features is None:
            raise InputError(
                "The model was made with a feature matrix, and this graph has none. Give it with `features=`."
            )
        return graph.features
    first = uses[0]
    if first.kind == "text":
        return embed_text(_column(graph, first), first.form)
    if first.kind == "vector":
        return read_vectors(_column(graph, first), first.name, int(first.form))
    matrix = np.empty(
        (graph.n_nodes, len(uses)), dtype=np.float64 if len(uses) <= NARROW else np.float32, order="F"
    )
    for number, use in enumerate(uses):
        matrix[:, number] = _scalars(_column(graph, use), use)
    return np.ascontiguousarray(matrix)


def _scalars(column: pa.ChunkedArray, use: Use) -> np.ndarray:
    values = read_days(column, use.form) if use.kind == "date" else read_numbers(column, use.form).values
    if np.isnan(values).all() and len(filled := trimmed(column).drop_null()):
        raise InputError(
            f"The model was made with {use.kind}s in the column {use.name!r}, but here it holds cells "
            f"such as {filled[0].as_py()!r}. Correct the column, or prepare a new model."
        )
    return values
