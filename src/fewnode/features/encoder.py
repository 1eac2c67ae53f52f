"""Learns how to turn a graph's node columns and feature matrix into blocks, and does so."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewnode.core.errors import InputError, some
from fewnode.features.blocks import Block, Features
from fewnode.features.guess import Use, guess_use
from fewnode.features.recipes import MatrixRecipe, Recipe, TermRecipe, restore_recipe
from fewnode.tables.columns import plain_name
from fewnode.tables.graph import Graph
from fewnode.tables.node_table import decimal_mark


@dataclass(frozen=True, eq=False)
class Encoder:
    """One recipe for each block. It is frozen: a later graph gets the same blocks, column for column."""

    recipes: tuple[Recipe, ...] = ()

    @classmethod
    def fit_transform(cls, graph: Graph, text_model: str | None = None) -> tuple["Encoder", Features]:
        """`text_model` names a sentence-transformers model for the text columns."""
        uses = [
            guess_use(field.name, column, graph.column_types.get(field.name), decimal_mark(field))
            for field, column in zip(graph.columns.schema, graph.columns.columns, strict=True)
        ]
        if text_model is not None and not any(use.kind == "text" for use in uses):
            raise InputError(
                "`text_model=` was given, but no node column holds text. "
                "Add one with `nodes=`, or mark one as text with `types=`."
            )
        fitted = list(_fit_recipes(graph, uses, text_model))
        kept = [(recipe.useful(), block) for recipe, block in fitted if block.matrix.shape[1]]
        notes = _notes(uses, [recipe for recipe, _ in fitted]) + (
            [] if kept else ["No features: only the edges are used"]
        )
        encoder = cls(tuple(recipe for recipe, _ in kept))
        return encoder, Features(graph.n_nodes, tuple(block for _, block in kept), tuple(notes))

    def transform(self, graph: Graph) -> Features:
        """Unseen words and categories are dropped, and further columns are skipped."""
        present = set(map(plain_name, graph.columns.column_names))
        if missing := [name for name in self.column_names if plain_name(name) not in present]:
            raise InputError(
                f"The model was made with the node columns {some(missing)}, which this graph lacks. "
                "Give it a node table (`nodes=`) that has them, or prepare a new model."
            )
        used = set(map(plain_name, self.column_names))
        skipped = [name for name in graph.columns.column_names if plain_name(name) not in used]
        if graph.features is not None and all(recipe.uses for recipe in self.recipes):
            skipped.append("the feature matrix")
        notes = _notes([], self.recipes) + ([f"Not used by the model: {some(skipped)}"] if skipped else [])
        return Features(graph.n_nodes, tuple(recipe.make(graph) for recipe in self.recipes), tuple(notes))

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(use.name for recipe in self.recipes for use in recipe.uses))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON values and arrays, from which `from_state` makes this encoder again."""
        states = [recipe.state() for recipe in self.recipes]
        arrays = {
            f"{number}.{key}": array for number, (_, own) in enumerate(states) for key, array in own.items()
        }
        return {"recipes": [settings for settings, _ in states]}, arrays

    @classmethod
    def from_state(cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Encoder":
        own: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in arrays.items():
            number, _, name = key.partition(".")
            own[number][name] = np.asarray(array)
        return cls(tuple(restore_recipe(recipe, own[str(i)]) for i, recipe in enumerate(settings["recipes"])))


def _fit_recipes(graph: Graph, uses: Sequence[Use], text_model: str | None) -> Iterator[tuple[Recipe, Block]]:
    """Categories share a block, as do numbers and dates; every other column has its own."""
    if graph.features is not None:
        yield MatrixRecipe.fit("features", [], graph)
    for use in uses:
        if use.kind in ("text", "tags"):
            yield TermRecipe.fit(use.name, [use], graph)
        if use.kind == "vector":
            yield MatrixRecipe.fit(use.name, [use], graph)
        if use.kind == "text" and text_model is not None:
            yield MatrixRecipe.fit(f"{use.name} (text model)", [replace(use, form=text_model)], graph)
    if categories := [use for use in uses if use.kind == "category"]:
        yield TermRecipe.fit("categories", categories, graph)
    if numbers := [use for use in uses if use.kind in ("number", "date")]:
        yield MatrixRecipe.fit("numbers", numbers, graph)


def _notes(uses: Sequence[Use], recipes: Sequence[Recipe]) -> list[str]:
    """A line for each column in use, then one for each reason to leave some out."""
    said, left_out = defaultdict(list), defaultdict(list)
    for recipe in recipes:
        for name, note in recipe.notes().items():
            said[name].append(note)
    for use in uses:
        if not use.kind:
            left_out[use.remark].append(use.name)
    notes = [f"{name}: {'; '.join(parts)}" for name, parts in said.items()]
    for reason, names in left_out.items():
        more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
        notes.append(f"{', '.join(names[:12])}{more}: left out, {reason}")
    return notes
