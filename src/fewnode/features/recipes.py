"""How one block is made from a graph, and what was learned for it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from fewnode.core import shards
from fewnode.core.errors import InputError
from fewnode.core.graph import Matrix
from fewnode.core.kinds import Kinds
from fewnode.features.blocks import Block
from fewnode.features.cells import read_vectors
from fewnode.features.embedding import EmbeddingRecipe
from fewnode.features.guess import Use
from fewnode.features.kinds import filled_cells, kinds_among, kinds_with, rows_of
from fewnode.features.scalars import column_of, gap_remark, read_scalars, with_date_formats
from fewnode.features.scaling import NARROW, Form, Scaling
from fewnode.features.terms import STEM, Terms, count_categories, count_tags, count_words_and_stems
from fewnode.tables.columns import TEXT
from fewnode.tables.graph import Graph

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
        rows = rows_of(graph.kinds, kinds_with(graph.kinds, graph.columns[uses[0].name]))
        n_nodes = shards.node_count(graph.n_nodes) if isinstance(rows, slice) else len(rows)
        recipe = cls(name, tuple(uses), tuple(_vocabulary(found, n_nodes) for found in terms))
        return recipe, recipe._block(terms, graph)

    def make(self, graph: Graph) -> Block:
        return self._block([_COUNTERS[use.kind](column_of(graph, use)) for use in self.uses], graph)

    def notes(self) -> dict[str, str]:
        if len(self.uses) > NARROW:
            values = sum(map(len, self.vocabularies))
            return {_span(self.uses): f"{len(self.uses):,} categories, {values:,} values"}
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

    def _block(self, terms: Sequence[Terms], graph: Graph) -> Block:
        parts = [found.over(names) for found, names in zip(terms, self.vocabularies, strict=True)]
        counts = parts[0] if len(parts) == 1 else sp.hstack(parts, format="csr")
        counts.sort_indices()
        counts.data = 1 + np.log(counts.data)
        columns = {use.name: column_of(graph, use) for use in self.useful().uses}
        remarks = {name: gap_remark(graph, column, ~filled_cells(column)) for name, column in columns.items()}
        return Block(self.name, "counts", counts, remarks)


@dataclass(frozen=True, eq=False)
class MatrixRecipe:
    """Numbers: the graph's feature matrix if there are no `uses`, else columns.

    Where several kinds of node share columns of numbers, each is scaled by its own statistics, in `by_kind`.
    """

    name: str
    uses: tuple[Use, ...]
    scaling: Scaling = field(repr=False)
    by_kind: dict[str, Scaling] = field(default_factory=dict, repr=False)

    @classmethod
    def fit(cls, name: str, uses: Sequence[Use], graph: Graph) -> tuple["MatrixRecipe", Block]:
        uses = with_date_formats(uses, graph)
        matrix, remarks = _raw_matrix(uses, graph)
        kinds = {use.kind for use in uses}
        form: Form | None = None
        if "date" in kinds or (kinds == {"number"} and len(uses) <= NARROW):
            form = "numbers"
        scaling, by_kind = _fit_scalings(matrix, form, graph.kinds)
        recipe = cls(name, tuple(uses), scaling, by_kind)
        return recipe, recipe._block(matrix, remarks, graph)

    def make(self, graph: Graph) -> Block:
        matrix, remarks = _raw_matrix(with_date_formats(self.uses, graph), graph)
        if matrix.shape[1] != self.scaling.width:
            raise InputError(
                f"The model was made with {self.scaling.width:,} columns in {self.name!r}, but this graph "
                f"has {matrix.shape[1]:,}. Give it the same features, or prepare a new model."
            )
        return self._block(matrix, remarks, graph)

    def notes(self) -> dict[str, str]:
        shape = f"{self.scaling.width:,} columns, used as {self.scaling.form}"
        if len(self.uses) > NARROW:
            return {_span(self.uses): shape}
        said = {"vector": f"list of numbers, {shape}", "number": "number", "date": "date"}
        return {use.name: said[use.kind] for use in self.uses} or {self.name: shape}

    def useful(self) -> "MatrixRecipe":
        return self

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings: dict[str, Any] = {"name": self.name, "uses": list(map(asdict, self.uses))}
        settings |= {"form": self.scaling.form, "width": self.scaling.width, "kinds": list(self.by_kind)}
        arrays = {
            f"{number}/{key}": array
            for number, scaling in enumerate(self.by_kind.values())
            for key, array in scaling.arrays.items()
        }
        return settings, self.scaling.arrays | arrays

    def _block(self, matrix: Matrix, remarks: dict[str, str], graph: Graph) -> Block:
        block = self.scaling.apply(matrix, self.name)
        for code, kind in enumerate(graph.kinds.names if graph.kinds else ()):
            if graph.kinds and kind in self.by_kind:
                rows = graph.kinds.rows(code)
                block.matrix[rows] = self.by_kind[kind].apply(matrix[rows], self.name).matrix
        return replace(block, remarks=remarks)


Recipe = TermRecipe | MatrixRecipe | EmbeddingRecipe


def restore_recipe(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Recipe:
    # Format 1 does not have the field `legacy`.
    name, uses = settings["name"], tuple(Use(**{"legacy": True} | use) for use in settings["uses"])
    if "vocabularies" in settings:
        return TermRecipe(name, uses, tuple(pa.array(names, TEXT) for names in settings["vocabularies"]))
    if uses and uses[0].kind == "text":
        return EmbeddingRecipe.restore(settings, uses)

    def scaling(owner: str) -> Scaling:
        own = {
            key.rpartition("/")[2]: array for key, array in arrays.items() if key.rpartition("/")[0] == owner
        }
        return Scaling(settings["form"], settings["width"], own)

    by_kind = {kind: scaling(str(number)) for number, kind in enumerate(settings.get("kinds", ()))}
    return MatrixRecipe(name, uses, scaling(""), by_kind)


def _fit_scalings(
    matrix: Matrix, form: Form | None, kinds: Kinds | None
) -> tuple[Scaling, dict[str, Scaling]]:
    """One over the kinds that have any value; and for numbers, one for each kind that has cells."""
    if kinds is None:
        return Scaling.fit(matrix, form), {}
    valued = (abs(matrix) > 0).sum(axis=1) > 0
    scaling = Scaling.fit(matrix[rows_of(kinds, kinds_among(kinds, valued))], form)
    filled = np.isfinite(matrix).any(axis=1) if isinstance(matrix, np.ndarray) else np.ones_like(valued)
    if scaling.form != "numbers" or len(codes := kinds_among(kinds, np.asarray(filled))) < 2:
        return scaling, {}
    return scaling, {kinds.names[code]: Scaling.fit(matrix[kinds.rows(code)], "numbers") for code in codes}


def _span(uses: Sequence[Use]) -> str:
    return f"{uses[0].name} to {uses[-1].name}"


def _vocabulary(terms: Terms, n_nodes: int) -> pa.Array:
    """The commonest terms that at least two nodes have and some node lacks, in alphabetical order."""
    names, frequencies = terms.names, terms.frequencies()
    if not shards.is_whole():
        coded = shards.joined(names).dictionary_encode()
        names, frequencies = coded.dictionary, np.bincount(coded.indices, shards.joined(frequencies))
    shared = np.flatnonzero((frequencies >= 2) & (frequencies < n_nodes))
    shared = shared[pc.sort_indices(names.take(shared)).to_numpy()]
    commonest = np.argsort(-frequencies[shared], kind="stable")[:MAX_TERMS]
    return names.take(shared[np.sort(commonest)])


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


def _raw_matrix(uses: Sequence[Use], graph: Graph) -> tuple[Matrix, dict[str, str]]:
    """With the remarks on each column."""
    if not uses:
        if graph.features is None:
            raise InputError(
                "The model was made with a feature matrix, and this graph has none. Give it with `features=`."
            )
        return graph.features, {}
    first = uses[0]
    column = column_of(graph, first)
    if first.kind == "vector":
        vectors = read_vectors(column, first.name, int(first.form))
        return vectors, {first.name: gap_remark(graph, column, np.logical_not(vectors.any(axis=1)))}
    return read_scalars(uses, graph)
