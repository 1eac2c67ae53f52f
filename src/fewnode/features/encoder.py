"""Learns how to turn a graph's node columns and feature matrix into blocks, and does so."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewnode.core.errors import InputError, some
from fewnode.features.blocks import Block, Features
from fewnode.features.embedding import EmbeddingRecipe, choose_model
from fewnode.features.guess import Use, guess_uses
from fewnode.features.kinds import kinds_with
from fewnode.features.recipes import MatrixRecipe, Recipe, TermRecipe, restore_recipe
from fewnode.features.text_model import TextModel
from fewnode.tables.columns import plain_name
from fewnode.tables.graph import Graph


@dataclass(frozen=True, eq=False)
class Encoder:
    """One recipe for each block. It is frozen: a later graph gets the same blocks, column for column."""

    recipes: tuple[Recipe, ...] = ()

    @classmethod
    def fit_transform(
        cls, graph: Graph, text_model: str | None = None, uses: list[Use] | None = None
    ) -> tuple["Encoder", Features]:
        """`text_model` names a sentence-transformers model for the text columns.

        A shard of a graph is given the `uses`, since only a whole column shows what it holds.
        """
        uses = _without_kind_column(guess_uses(graph) if uses is None else uses, graph)
        model = None if text_model is None else choose_model(text_model, graph, uses)
        fitted = list(_fit_recipes(graph, uses, model))
        kept = [(recipe.useful(), block) for recipe, block in fitted if block.matrix.shape[1]]
        notes = _notes(uses, fitted) + ([] if kept else ["No features: only the edges are used"])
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
        blocks = tuple(recipe.make(graph) for recipe in self.recipes)
        notes = _notes([], list(zip(self.recipes, blocks, strict=True)))
        notes += [f"Not used by the model: {some(skipped)}"] if skipped else []
        return Features(graph.n_nodes, blocks, tuple(notes))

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


def _without_kind_column(uses: list[Use], graph: Graph) -> list[Use]:
    """Within a kind it says nothing. Beside columns that all kinds have, only it tells them apart."""
    if graph.kinds is None or graph.kinds.column in graph.column_types:
        return uses
    others = [graph.columns[use.name] for use in uses if use.kind and use.name != graph.kinds.column]
    if others and all(len(kinds_with(graph.kinds, column)) == len(graph.kinds.names) for column in others):
        return uses
    return [
        Use(use.name, "", remark="it gives the kinds") if use.name == graph.kinds.column else use
        for use in uses
    ]


def _fit_recipes(
    graph: Graph, uses: Sequence[Use], model: TextModel | None
) -> Iterator[tuple[Recipe, Block]]:
    """The categories of the same kinds of node share a block, as do their numbers and dates."""
    if graph.features is not None:
        yield MatrixRecipe.fit("features", [], graph)
    for use in uses:
        if use.kind in ("text", "tags"):
            yield TermRecipe.fit(use.name, [use], graph)
        if use.kind == "vector":
            yield MatrixRecipe.fit(use.name, [use], graph)
        if use.kind == "text" and model is not None:
            yield EmbeddingRecipe.fit(use, graph, model)
    for kinds, group in _by_kinds([use for use in uses if use.kind == "category"], graph).items():
        yield TermRecipe.fit(f"categories{kinds}", group, graph)
    for kinds, group in _by_kinds([use for use in uses if use.kind in ("number", "date")], graph).items():
        yield MatrixRecipe.fit(f"numbers{kinds}", group, graph)


def _by_kinds(uses: Sequence[Use], graph: Graph) -> dict[str, list[Use]]:
    groups, names = defaultdict(list), graph.kinds.names if graph.kinds else ()
    for use in uses:
        owners = [names[code] for code in kinds_with(graph.kinds, graph.columns[use.name])]
        groups[f" of {', '.join(owners)}" if 0 < len(owners) < len(names) else ""].append(use)
    return groups


def _notes(uses: Sequence[Use], fitted: Sequence[tuple[Recipe, Block]]) -> list[str]:
    """A line for each column in use, then one for each reason to leave some out."""
    said, left_out = defaultdict(list), defaultdict(list)
    for recipe, block in fitted:
        remarks = dict(block.remarks)
        for name, note in recipe.notes().items():
            said[name].append(note + remarks.pop(name, ""))
        # These belong to a block of so many columns that it has one line for all.
        if remarked := [f"{name}{remark}" for name, remark in remarks.items() if remark]:
            said[name].append(_listed(remarked, "; "))
    for use in uses:
        if not use.kind:
            left_out[use.remark].append(use.name)
    notes = [f"{name}: {'; '.join(parts)}" for name, parts in said.items()]
    return notes + [f"{_listed(names, ', ')}: left out, {reason}" for reason, names in left_out.items()]


def _listed(items: list[str], separator: str) -> str:
    return separator.join(items[:12]) + (f" and {len(items) - 12:,} more" if len(items) > 12 else "")
