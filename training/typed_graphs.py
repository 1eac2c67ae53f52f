"""Generated graphs like papers with authors and references, as the gates meet them: projected."""

import numpy as np
import scipy.sparse as sp

from fewnode import Graph

MOST_LINKS = 40


def memberships(places, n_shared, degree, rng):
    """(items, shared nodes): each item picks some that lie near it, popular ones above all."""
    homes = places[rng.integers(len(places), size=n_shared)]
    appeal = rng.uniform(0.8, 2.0) * (places @ homes.T - (homes**2).sum(1) / 2)
    appeal += rng.uniform(0.5, 2.0) * rng.normal(size=n_shared).astype(np.float32)
    appeal -= np.log(rng.standard_exponential(appeal.shape, dtype=np.float32) + 1e-12)
    best = np.argpartition(-appeal, MOST_LINKS, axis=1)[:, :MOST_LINKS]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(appeal, best, 1), axis=1), 1)
    counts = rng.poisson(degree * rng.gamma(2, 0.5, size=(len(places), 1)))
    items, ranks = np.nonzero(np.arange(MOST_LINKS) < counts)
    return sp.csr_array((np.ones(len(items)), (items, best[items, ranks])), shape=appeal.shape)


def shared_neighbours(rng):
    """(graph, targets). Classes are uneven and have many subjects; a style cuts across them."""
    size, n_classes = int(rng.integers(1_200, 2_500)), int(rng.choice([2, 3, 3, 4, 4, 6, 10]))
    targets = rng.choice(n_classes, size, p=rng.dirichlet(np.full(n_classes, rng.choice([2.0, 4, 20]))))
    targets[: 10 * n_classes] = np.arange(10 * n_classes) % n_classes
    subjects = targets * size + rng.integers(1 + np.bincount(targets)[targets] // rng.integers(30, 200))
    subjects = np.unique(subjects, return_inverse=True)[1]
    topic = rng.uniform(0.3, 0.9) * rng.normal(size=(n_classes, 16))[targets]
    topic += 0.55 * rng.normal(size=(size, 16))[subjects] + rng.uniform(0.4, 0.8) * rng.normal(
        size=topic.shape
    )
    style = (
        rng.choice([0, 0.5, 1]) * rng.normal(size=(6, 8))[rng.choice(6, size, p=rng.dirichlet(np.ones(6)))]
    )
    places = np.hstack([topic, style]).astype(np.float32)
    strays = rng.random(size) < rng.uniform(0.02, 0.15)
    targets[strays] = rng.choice(targets, strays.sum())

    relations = [(2, rng.uniform(0.5, 2)), (rng.choice([1, 3]), rng.uniform(3, 10))]
    links = sp.hstack([memberships(places, int(ratio * size), degree, rng) for ratio, degree in relations])
    shared = sp.csr_array(links / np.maximum(links.sum(0) - 1, 1)) @ links.T
    return Graph.from_arrays(shared), targets
