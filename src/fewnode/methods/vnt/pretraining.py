"""Pretraining without labels: attribute reconstruction and structure recovery (Appendix A.2)."""

from collections.abc import Callable
from functools import partial

import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.distributions import Dirichlet
from torch.nn.functional import cross_entropy, normalize

from fewnode.core.labels import Labels
from fewnode.core.progress import track
from fewnode.methods.vnt.embedding import RAW_DEVIATION
from fewnode.methods.vnt.gcn import GCNEncoder
from fewnode.methods.vnt.nodes import SAMPLE, SHARES, WIDTHS, Nodes
from fewnode.methods.vnt.settings import Settings
from fewnode.methods.vnt.transformer import GraphTransformer
from fewnode.nn.inputs import unit_rows
from fewnode.ops.linalg import principal_axes

Encoder = GraphTransformer | GCNEncoder

PSEUDO_TASKS = 5
SUPERVISED_RATE = 0.01
# Beside the linked pairs' 1. With more, each neighbourhood takes its own direction, and classes scatter.
UNLINKED_WEIGHT, ATTRIBUTE_WEIGHT = 0.15, 0.2


def pretrain(encoder: Encoder, nodes: Nodes, settings: Settings) -> None:
    """Squared errors in attributes and in structure. What structure means depends on `pretext`:

    `links`: whether two nodes are linked, as in the paper.
    `positions`: a node's structural position.
    `prompted`: the same, also under the prompts of pseudo-tasks, which ask for other shares of the views.
    """
    isometry = _isometry(nodes, settings.width)
    if isinstance(encoder, GraphTransformer) and isometry.numel():
        # Beside raw attributes, the views start at the size of those.
        encoder.embedding.weight.data = isometry * settings.width**0.5 * (RAW_DEVIATION if nodes.raw else 1)
    if settings.pretext == "links":
        decoder = nn.Linear(settings.width, nodes.attributes.shape[1], device=isometry.device)
        trained = [nn.init.zeros_(weight) for weight in decoder.parameters()]
        loss = partial(_link_loss, encoder, nodes, settings, decoder)
    else:
        loss, trained = partial(_position_loss, encoder, nodes, settings, isometry), []
    _minimise(loss, [*encoder.parameters(), *trained], settings.pretrain_steps, settings.pretrain_rate)


def pretrain_on_labels(encoder: Encoder, nodes: Nodes, labels: Labels, settings: Settings) -> None:
    """Cross-entropy on the base classes, as the paper pretrains its GCN."""
    device = nodes.inputs.device
    head = nn.Linear(settings.width, labels.n_classes).to(device)
    rows, targets = torch.tensor(labels.rows, device=device), torch.tensor(labels.targets, device=device)
    empty = _no_prompt(nodes, settings)

    def loss() -> Tensor:
        batch = torch.randint(len(rows), (settings.batch_size,))
        return cross_entropy(head(encoder.reader(nodes, rows[None, batch])(empty)[0, 0]), targets[batch])

    _minimise(loss, [*encoder.parameters(), *head.parameters()], settings.pretrain_steps, SUPERVISED_RATE)


def _isometry(nodes: Nodes, width: int) -> Tensor:
    """A random map (width, inputs) that keeps as much of the inputs' geometry as the width allows."""
    sample = nodes.inputs[nodes.order[:SAMPLE]]
    axes = principal_axes(sample.T @ sample, width)[1]
    rotation = nn.init.orthogonal_(torch.empty(width, width)).to(axes)
    return rotation[:, : axes.shape[1]] @ axes.T


def _link_loss(encoder: Encoder, nodes: Nodes, settings: Settings, decoder: nn.Linear) -> Tensor:
    """Mean squared errors over a batch of nodes, each with one of its neighbours.

    A pair's cosine predicts its link, and one linear layer a node's attributes.
    """
    rows = nodes.draw(max(settings.batch_size // 2, 1))
    rows = torch.cat([rows, nodes.draw_neighbours(rows)])
    unit = normalize(encoder.reader(nodes, rows[None])(_no_prompt(nodes, settings))[0, 0])
    batch = rows.cpu().numpy()
    linked = torch.from_numpy(nodes.adjacency[batch][:, batch].toarray() > 0).to(rows.device)
    errors = (unit @ unit.T - linked.float()).square()
    links, others = (
        (errors * kind).sum() / kind.sum().clamp(min=1)
        for kind in (linked, ~linked & (rows[:, None] != rows))
    )
    attributes = torch.as_tensor(
        sp.csr_array(unit_rows(nodes.attributes[batch])).toarray(), device=rows.device
    )
    missed = (decoder(unit) - attributes).square().sum(1).mean()
    return links + UNLINKED_WEIGHT * others + ATTRIBUTE_WEIGHT * missed


def _position_loss(encoder: Encoder, nodes: Nodes, settings: Settings, isometry: Tensor) -> Tensor:
    """An embedding should be its node's views, weighted as the prompt asks, under a fixed isometry."""
    rows = nodes.draw(settings.batch_size)
    read = encoder.reader(nodes, rows[None])
    embeddings, shares = read(_no_prompt(nodes, settings))[0], isometry.new_tensor([SHARES])
    if settings.pretext == "prompted" and isinstance(encoder, GraphTransformer):
        prompts, asked = _pseudo_tasks(encoder, nodes)
        embeddings, shares = torch.cat([embeddings, read(prompts[None])[0]]), torch.cat([shares, asked])
    pairs = zip(nodes.views(rows), isometry.split(WIDTHS, dim=1), strict=True)
    targets = torch.tensordot(shares.sqrt(), torch.stack([view @ part.T for view, part in pairs]), dims=1)
    return (normalize(embeddings, dim=-1) - normalize(targets, dim=-1)).square().sum(-1).mean()


def _pseudo_tasks(encoder: GraphTransformer, nodes: Nodes) -> tuple[Tensor, Tensor]:
    """Prompts (m, p, F), and the random shares (m, views) that they ask for.

    Random nodes stand in for the classes' prototypes.
    """
    shares = Dirichlet(torch.tensor(SHARES)).sample((PSEUDO_TASKS,)).to(nodes.inputs)
    ways, shots = int(torch.randint(2, 9, ())), int(torch.randint(1, 3, ()))
    support = nodes.draw(PSEUDO_TASKS * ways * shots).view(PSEUDO_TASKS, ways, shots)
    return encoder.embed(nodes, support).mean(2) + encoder.steer(shares), shares


def _no_prompt(nodes: Nodes, settings: Settings) -> Tensor:
    return nodes.inputs.new_zeros(1, 1, 0, settings.width)


def _minimise(loss: Callable[[], Tensor], parameters: list[Tensor], steps: int, rate: float) -> None:
    optimizer = torch.optim.Adam(parameters, betas=(0.9, 0.98), eps=1e-7, fused=True)
    for step in track(range(steps), "Pretraining"):
        # Warm up for a tenth of the steps, then fall to zero.
        optimizer.param_groups[0]["lr"] = rate * min(10 * (step + 1), (steps - step) / 0.9) / steps
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
