"""How well each node fits each class's name: by meaning, by words, and by the nodes that are like it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.core.labels import Task
from fewnode.features.embedding import EmbeddingRecipe
from fewnode.features.recipes import TermRecipe
from fewnode.features.terms import count_tags, count_words_and_stems
from fewnode.features.text_model import TextModel
from fewnode.methods.model import Prepared
from fewnode.ops.propagate import propagate
from fewnode.ops.sparse import gcn_operator, inverse
from fewnode.questions.views import ScaledViews, sample_of, standardised

# A bare name matches texts that are about the word; these match the things that the word stands for.
TEMPLATES = ("This is about {}.", "topic: {}", "{} examples", "a well-known example of {}")
WORDS_WEIGHT, DIFFUSED_WEIGHT = 0.5, 0.5
# The ridge that keeps the scores to the views' main directions, for each node of the sample.
PENALTY = 0.05
SAMPLE, FEWEST_A_CLASS = 16_384, 10
_COUNTERS = {"text": count_words_and_stems, "tags": count_tags}
_PLACEHOLDER = re.compile(
    r"(?i)[\W\d]*|(class|cluster|group|category|label|type|topic|[a-z])?\W*(\d+|\b[a-z])"
    r"|others?|misc\w*|none|unknown"
)


@dataclass(frozen=True, eq=False)
class Match:
    """`scores` (n, c) are standardised over `rows`, the nodes to classify; 0 for a class not `matched`."""

    scores: np.ndarray
    matched: np.ndarray
    rows: np.ndarray
    by_meaning: bool


def match_names(prepared: Prepared, task: Task) -> Match | None:
    """None if no node to classify has text."""
    recipes = zip(prepared.encoder.recipes, prepared.inputs.features.blocks, strict=True)
    blocks = [
        (recipe, block.matrix)
        for recipe, block in recipes
        if isinstance(recipe, TermRecipe | EmbeddingRecipe) and recipe.uses[0].kind in _COUNTERS
    ]
    amounts = np.zeros(prepared.graph.n_nodes) + sum((matrix != 0).sum(axis=1) for _, matrix in blocks)
    rows = _compared(prepared, task, amounts)
    if not amounts[rows].any():
        return None

    phrases = list(_phrases(task))
    by_meaning = any(isinstance(recipe, EmbeddingRecipe) for recipe, _ in blocks)
    own = np.zeros((prepared.graph.n_nodes, len(phrases)), dtype=np.float32)
    for recipe, matrix in blocks:
        if isinstance(recipe, EmbeddingRecipe):
            own[rows] += _by_meaning(recipe.model, matrix[rows], phrases)
        else:
            own[rows] += WORDS_WEIGHT * standardised(_by_words(recipe, matrix[rows], phrases))
    own[rows] = standardised(own[rows])
    return Match(_smoothed(prepared, own, rows), np.ptp(own, axis=0) > 0, rows, by_meaning)


def _compared(prepared: Prepared, task: Task, amounts: np.ndarray) -> np.ndarray:
    """The candidates and the labelled nodes or, if those are too few to compare, all of their kind."""
    kinds, everywhere = prepared.graph.kinds, np.arange(len(amounts))
    rows = np.union1d(task.candidate_rows(len(amounts)), task.labels.nodes)
    enough = rows if len(rows) >= FEWEST_A_CLASS * task.labels.n_classes else everywhere
    if kinds is None:
        return enough
    # Without labels to show which kind of node is meant, it is the kind with the most text.
    wordiest = np.bincount(kinds.codes[rows], amounts[rows], minlength=1).argmax()
    meant = kinds.codes[task.labels.nodes] if len(task.labels) else wordiest
    return enough[np.isin(kinds.codes[enough], meant)]


def _phrases(task: Task) -> Iterator[tuple[str, str]]:
    """Each class's name in plain words, or nothing for one such as `class_3`; and its description."""
    for name in task.labels.classes:
        words = re.sub(r"_+|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", str(name)).strip()
        yield (
            "" if _PLACEHOLDER.fullmatch(words) else words,
            ((task.descriptions or {}).get(name) or "").strip(),
        )


def _by_meaning(model: TextModel, vectors: np.ndarray, phrases: Sequence[tuple[str, str]]) -> np.ndarray:
    """Standardised cosines (rows, c). A description counts as much as the name."""
    texts = []
    for name, description in phrases:
        described = description and ": ".join(filter(None, (name, description)))
        texts += [text for template in TEMPLATES for text in (name and template.format(name), described)]
    queries = model.embed(pa.array(texts, pa.large_string()))[0].reshape(len(phrases), 2 * len(TEMPLATES), -1)
    cosines, known = vectors @ queries.sum(axis=1).T, vectors.any(axis=1)
    if known.any():
        cosines[known] = standardised(cosines[known])
    return cosines


def _by_words(recipe: TermRecipe, counts: sp.csr_array, phrases: Sequence[tuple[str, str]]) -> np.ndarray:
    """TF-IDF cosines (rows, c), but for a factor a class. Classes that have one word share its weight."""
    texts = pa.array([", ".join(phrase) for phrase in phrases], pa.large_string())
    wanted = (_COUNTERS[recipe.uses[0].kind](texts).over(recipe.vocabularies[0]) > 0).astype(np.float32)
    rarity = np.log((1 + counts.shape[0]) / (1 + np.bincount(counts.indices, minlength=counts.shape[1])))
    weighted = counts * rarity
    hits = (weighted @ (wanted * (rarity * inverse(wanted.sum(axis=0)))).T).toarray()
    return (hits * inverse(weighted.power(2).sum(axis=1), 0.5)[:, None]).astype(np.float32)


def _smoothed(prepared: Prepared, own: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """What the method's views can predict of the nodes' own scores, plus those diffused along the edges."""
    device = prepared.inputs.device
    signal = torch.as_tensor(own, device=device)
    diffused = propagate(gcn_operator(prepared.graph.undirected, device), signal, restart=0.3, steps=8)
    scores = np.zeros_like(own)
    scores[rows] = DIFFUSED_WEIGHT * standardised(diffused[rows].cpu().numpy())
    sample = sample_of(prepared, rows, SAMPLE)
    if (views := ScaledViews.of(prepared, sample)) is not None:
        weights = _projection(views.at(sample).flatten(1), signal[sample])
        scores[rows] += standardised(views.times(rows, weights).cpu().numpy())
    scores[rows] = standardised(scores[rows])
    return scores


def _projection(points: Tensor, targets: Tensor) -> Tensor:
    gram = points.T @ points
    gram.diagonal().add_(PENALTY * len(points))
    return torch.linalg.solve(gram, points.T @ targets).T
