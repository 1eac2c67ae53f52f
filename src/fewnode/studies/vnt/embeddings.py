"""What VNT's embeddings look like (Tables 3 and 7, Figure 2), and its virtual nodes (Figure 3, Table 4)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewnode.datasets import Dataset
from fewnode.evaluation import Episodes
from fewnode.evaluation.job import prepare_for
from fewnode.methods.base import Method
from fewnode.methods.vnt import VNT
from fewnode.nn.prototypes import cosines
from fewnode.studies.lab import Lab
from fewnode.studies.page import NOT_RUN, Beside, Figure, Part, Table, new_figure
from fewnode.studies.vnt.common import PRESETS, STAND_INS, cached, fit_draws, graphs, novel_episodes

# The paper's NMI and ARI on CiteSeer.
PUBLISHED = {
    "maml": (0.0754, 0.0602),
    "protonet": (0.0915, 0.0765),
    "amm-gnn": (0.2090, 0.1781),
    "g-meta": (0.1913, 0.1502),
    "meta-gnn": (0.1317, 0.1171),
    "gpn": (0.2119, 0.2087),
    "tent": (0.0930, 0.0811),
    "mvgrl": (0.2554, 0.2232),
    "graphcl": (0.5579, 0.5890),
    "grace": (0.2663, 0.2778),
    "bgrl": (0.2051, 0.1875),
    "merit": (0.3923, 0.4014),
    "sugrl": (0.3952, 0.4460),
    "GT, paper": (0.3452, 0.3189),
    "VNT, paper": (0.5998, 0.6331),
    "VNT-GPPE, paper": (0.6324, 0.6762),
}
VARIANTS = {"GT": ("vnt", {"alpha": 0}), "VNT": ("vnt", {}), "VNT-GPPE": ("vnt-gppe", {})}
MAPPED = ("protonet", "gpn", "sugrl", "GT, paper", "VNT, paper", "VNT-GPPE, paper")
MAPPED_NODES = 400
# The paper's distance and cosine of virtual nodes to the nodes of their own and of the other class, averaged.
PUBLISHED_NEARNESS = (0.059, 0.662, 0.440, 0.549)


def clusters(lab: Lab) -> Iterator[Part]:
    yield (
        "k-means on the unit embeddings of all nodes of a 5-shot episode's novel classes, after fitting that "
        "episode: the mean over three class splits. MAML has one layer, so its logits are clustered. "
        f"{STAND_INS}"
    )
    rivals = lab.size([name for name in PUBLISHED if "," not in name], ["sugrl"])
    methods = {name: lab.method(name) for name in rivals}
    for preset in reversed(PRESETS):
        for title, (kind, settings) in VARIANTS.items():
            methods[f"{title}, {preset}"] = lab.method(kind, preset=preset, **settings)
    names, found = graphs(lab, "uai", "citeseer"), {}
    for name in names:
        for title, method in methods.items():
            labels = 48 if isinstance(method, VNT) else None
            plan = lab.protocol(novel_episodes(name, 5, splits=3, episodes=3, source_tasks=labels))
            size = lab.size(MAPPED_NODES, 20) if title in MAPPED and name == names[0] else 0
            found[name, title] = cached(lab, _clusters, name, method, plan, size)

    def entry(name: str, title: str, score: int) -> Beside:
        paper = PUBLISHED[title][score] if name == "citeseer" and title in PUBLISHED else None
        ours = found[name, title]
        return Beside(ours["scores"][score] if ours else None, paper)

    rows = [[title, *(entry(name, title, score) for name in names for score in (0, 1))] for title in methods]
    header = ["method", *(f"{name} {score}" for name in names for score in ("NMI", "ARI"))]
    yield Table("NMI and ARI", header, rows, digits=2)
    yield _maps(names[0], {title: found.get((names[0], title)) for title in MAPPED})


def virtual_nodes(lab: Lab) -> Iterator[Part]:
    yield (
        "Over 105 2-way 5-shot episodes, the virtual nodes start at the two prototypes. Distances and "
        "cosines are to the support nodes' first embeddings, and distances are shares of the episode's "
        "largest. In place of the paper's WalkPool, the link predictor is that cosine; its AUC is on the "
        "graph's own edges against random pairs. Each virtual node is given its one likeliest link."
    )
    name, rows = graphs(lab, "cora")[0], []
    plan = lab.protocol(Episodes(ways=2, shots=5, episodes=105))
    figure, axes = new_figure(1, len(PRESETS))
    for preset, axis in zip(PRESETS, axes, strict=True):
        for moment, settings in (("before tuning", {"tune_steps": 0}), ("tuned", {})):
            method = lab.method("vnt", preset=preset, start="prototype", **settings)
            found = cached(lab, _virtual_nodes, name, method, plan)
            figures = found["figures"] if found else [None] * 6
            if settings == {} and preset == "paper":
                figures[:4] = map(Beside, figures[:4], PUBLISHED_NEARNESS)
            rows.append([f"{preset}, {moment}", *figures])
        axis.set(title=preset if found else NOT_RUN, xticks=[], yticks=[])
        if found:
            _draw_links(axis, np.array(found["points"]), np.array(found["classes"]), found["links"])
    yield Figure(f"Virtual nodes (stars) and their links in one episode on {name}", figure)
    nearness = (
        f"{measure}, {whose} class" for measure in ("distance", "cosine") for whose in ("own", "other")
    )
    yield Table("Nearness", ["prompt", *nearness, "links within class", "predictor's AUC"], rows, digits=2)


def _clusters(dataset: Dataset, method: Method, plan: Episodes, mapped: int) -> dict[str, Any]:
    """Mean NMI and ARI, and a t-SNE map of `mapped` nodes of the first episode's classes."""
    from sklearn.cluster import KMeans
    from sklearn.manifold import TSNE
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
    from sklearn.preprocessing import normalize

    scores, prepared = [], None
    found: dict[str, Any] = {}
    for draw in plan.draw(dataset).draws:
        if prepared is None or method.abilities.uses_base_labels:
            prepared = prepare_for(dataset, method, draw.base if method.abilities.uses_base_labels else None)
        rows = np.flatnonzero(np.isin(dataset.targets, dataset.targets[draw.support]))
        points = normalize(prepared.embed_rows(rows, fit_draws(prepared, dataset, [draw])[0].fit))
        truth, groups = dataset.targets[rows], KMeans(plan.ways, n_init=5, random_state=0).fit_predict(points)
        scores.append((normalized_mutual_info_score(truth, groups), adjusted_rand_score(truth, groups)))
        if mapped and not found:
            shown = np.random.default_rng(0).permutation(len(rows))[:mapped]
            tsne = TSNE(perplexity=min(30, len(shown) / 3), max_iter=500, random_state=0)
            found = {"points": tsne.fit_transform(points[shown]), "classes": truth[shown]}
    return {"scores": np.mean(scores, axis=0), **found}


def _maps(name: str, maps: dict[str, Any]) -> Figure:
    figure, axes = new_figure(2, 3)
    for (title, found), axis in zip(maps.items(), axes, strict=True):
        axis.set(title=title if found else f"{title}: {NOT_RUN}", xticks=[], yticks=[])
        if found:
            colours = np.unique(found["classes"], return_inverse=True)[1]
            axis.scatter(*np.transpose(found["points"]), c=colours, cmap="tab10", vmin=0, vmax=9, s=8)
    return Figure(f"t-SNE of novel classes on {name}", figure)


def _virtual_nodes(dataset: Dataset, method: VNT, plan: Episodes) -> dict[str, Any]:
    prepared = method.prepare(dataset.graph)
    backbone = prepared.encoding.backbone
    embedded = backbone.encoder.embed(backbone.nodes, torch.arange(dataset.graph.n_nodes)).cpu()
    figures = []
    for fitted in fit_draws(prepared, dataset, plan.draw(dataset).draws):
        labels, virtual = fitted.task.labels, fitted.fit.tuned.prompts[0].cpu()
        real, started = embedded[labels.rows], np.arange(len(virtual)) % labels.n_classes
        both, own = torch.cat([real, virtual]), torch.tensor(started[:, None] == labels.targets)
        distance, cosine = torch.cdist(virtual, real) / torch.pdist(both).max(), cosines(virtual, real)
        links = cosine.argmax(1).numpy()
        nearness = [float(each[pairs].mean()) for each in (distance, cosine) for pairs in (own, ~own)]
        figures.append([*nearness, np.mean(labels.targets[links] == started)])
    return {
        "figures": [*np.mean(figures, axis=0), _link_auc(dataset, embedded)],
        "points": torch.linalg.svd(both - both.mean(0), full_matrices=False).U[:, :2].numpy(),
        "classes": np.concatenate([labels.targets, started]),
        "links": links,
    }


def _link_auc(dataset: Dataset, embedded: Tensor) -> float:
    from sklearn.metrics import roc_auc_score

    edges, rng = np.stack(dataset.graph.undirected.tocoo().coords), np.random.default_rng(0)
    linked = rng.choice(edges, 2_000, axis=1)
    one, other = np.hstack([linked, rng.integers(len(embedded), size=linked.shape)])
    scores = torch.cosine_similarity(embedded[one], embedded[other])
    return roc_auc_score(np.arange(len(scores)) < linked.shape[1], scores)


def _draw_links(axis: Any, points: np.ndarray, classes: np.ndarray, links: list[int]) -> None:
    real, colours = len(points) - len(links), np.array(["C0", "C1"])[classes]
    for virtual, node in enumerate(links, start=real):
        axis.plot(*points[[virtual, node]].T, color="grey", linewidth=0.8, zorder=0)
    axis.scatter(*points[:real].T, c=colours[:real])
    axis.scatter(*points[real:].T, c=colours[real:], marker="*", s=120, edgecolors="black", linewidths=0.4)
