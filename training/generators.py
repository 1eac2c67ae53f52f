"""Generated graphs of the kinds that users bring. Each function gives (graph, targets)."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from scipy.spatial import KDTree

from fewnode import Graph


def joined(sources, targets, size):
    links = sp.csr_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))
    return links > 0


def classes(size, n_classes, evenness, rng):
    """Targets with Dirichlet shares, and at least five nodes a class."""
    targets = rng.choice(n_classes, size, p=rng.dirichlet(np.full(n_classes, float(evenness))))
    targets[: 5 * n_classes] = np.arange(5 * n_classes) % n_classes
    return targets


def pick_neighbours(appeal, degree, rng):
    """(sources, ends): each node picks about `degree` others, by the softmax of its row of `appeal`."""
    appeal = appeal - np.log(rng.standard_exponential(appeal.shape, dtype=np.float32) + 1e-12)
    np.fill_diagonal(appeal, -np.inf)
    best = np.argsort(-appeal, axis=1)[:, :60]
    counts = rng.poisson(degree * rng.gamma(3, 1 / 3, (len(appeal), 1)))
    sources, ranks = np.nonzero(np.arange(best.shape[1]) < counts)
    return sources, best[sources, ranks]


def block_model(rng):
    """A block model whose classes have one to three parts, and link within themselves or to each other."""
    size = int(rng.choice([60, 150, 400, 1_000, 1_500, 2_000]))
    n_classes = min(int(rng.choice([2, 2, 3, 3, 4, 6, 10, 20, 40, 100])), size // 15)
    targets, parts = classes(size, n_classes, rng.choice([1, 3, 20]), rng), rng.choice([1, 1, 2, 3])
    groups = targets * parts + rng.integers(parts, size=size)
    affinity = np.kron(np.eye(n_classes) * rng.uniform(0, 1) * n_classes + 1, np.ones((parts, parts)))
    affinity += np.eye(n_classes * parts) * rng.uniform(0.5, 5) * n_classes * parts
    if rng.random() < 0.3:
        between = rng.gamma(0.3, size=(n_classes, n_classes)) * (1 - np.eye(n_classes)) + 0.02
        affinity = np.kron(between, np.ones((parts, parts)))
    activity = np.exp(rng.normal(size=size) * rng.uniform(0, 1) + 0.3 * rng.normal(size=n_classes)[targets])
    chances = affinity[groups][:, groups] * activity * activity[:, None]
    links = rng.random((size, size)) < chances * size * rng.choice([1.5, 3, 6, 12]) / chances.sum()

    width = int(rng.choice([3, 10, 32, 128, 300]))
    centres = rng.normal(size=(n_classes, width))[targets]
    centres += 0.6 * rng.normal(size=(n_classes * parts, width))[groups]
    noise = rng.normal(size=(size, width)) * np.exp(0.3 * rng.normal(size=width))
    features = noise + centres * rng.uniform(0.5, 3) / width**0.5 if rng.random() < 0.75 else None
    return Graph.from_arrays(links, features, directed=bool(rng.random() < 0.3)), targets


def documents(rng):
    """Papers, pages or profiles: each has a subject in its class, which its words and links may follow."""
    size = int(rng.choice([300, 900, 1_400, 1_400, 1_800, 2_200]))
    n_classes = min(int(rng.choice([2, 3, 3, 4, 5, 6, 7, 8, 10, 14, 20])), size // 40)
    targets = classes(size, n_classes, rng.choice([1.5, 4, 4, 20, 100]), rng)
    n_subjects = 1 + rng.integers(1, 10) * n_classes * np.bincount(targets) // size
    subjects = np.unique(targets * size + rng.integers(n_subjects[targets]), return_inverse=True)[1]
    topic = rng.normal(size=(n_classes, 16))[targets] * rng.uniform(0.45, 1.1)
    subject = rng.normal(size=(size, 16))[subjects] * rng.uniform(0.25, 0.75)
    own = rng.normal(size=(size, 16)) * rng.uniform(0.4, 0.9)
    places = topic + subject + own
    strays = rng.random(size) < rng.uniform(0.02, 0.18)
    targets[strays] = rng.choice(targets, strays.sum())

    # Links follow the subject; on some graphs most of them follow popularity, or circles of another kind.
    linked = places + rng.choice([0, 0, 0.5, 1]) * rng.normal(size=(12, 16))[rng.integers(12, size=size)]
    closeness = (linked @ linked.T - (linked**2).sum(1) / 2).astype(np.float32)
    popularity = rng.normal(size=size).astype(np.float32) * rng.uniform(0.5, 1.5)
    noise = rng.choice([0, 0, 0, 0, 0.3, 0.6, 0.8, 0.95])
    degree = rng.choice([1.4, 2, 3, 6, 12] if noise in (0, 0.95) else [3, 8, 20])
    sources, ends = pick_neighbours(rng.uniform(0.5, 1.5) * closeness + popularity, degree, rng)
    moved = rng.random(len(ends)) < noise
    ends[moved] = rng.permutation(ends[moved])

    # Words follow style as well as subject, so the features have clusters that the links do not.
    style = rng.uniform(0.1, 2.2) * rng.normal(size=(8, 8))[rng.integers(8, size=size)]
    meaning = np.hstack([places + rng.choice([-0.4, 0, 0, 0.5]) * topic, style])
    if rng.random() < 0.15:
        features = meaning @ rng.normal(size=(24, 384)) + rng.uniform(3, 9) * rng.normal(size=(size, 384))
    else:
        vocabulary = int(rng.choice([500, 1_500, 3_000]))
        loadings = rng.normal(size=(24, vocabulary)) * (rng.random((24, vocabulary)) < 0.15)
        rates = np.exp(rng.uniform(0.35, 0.9) * meaning @ loadings) / np.arange(20, vocabulary + 20)
        lengths = rng.choice([4, 15, 30, 60, 120]) * np.exp(0.5 * rng.normal(size=(size, 1)))
        features = sp.csr_array(rng.random(rates.shape) < rates * lengths / rates.sum(1, keepdims=True))
    return Graph.from_arrays(joined(sources, ends, size), features if rng.random() < 0.9 else None), targets


def profiles(rng):
    """People or pages with tags. Each class has words of its own, and links are many or few, and loose."""
    size = int(rng.choice([250, 900, 1_400, 1_800]))
    n_classes = min(int(rng.choice([2, 3, 4, 5, 6, 8, 10, 15, 20])), size // 40)
    targets = classes(size, n_classes, rng.choice([1, 3, 100, 100]), rng)
    # Some classes are hard to tell from another, and some nodes write like another class.
    dialects = np.eye(n_classes) + rng.choice([0, 0, 1.5]) * rng.dirichlet(np.full(n_classes, 0.1), n_classes)
    written = np.where(
        rng.random(size) < rng.choice([0.02, 0.06, 0.15, 0.4]), rng.permutation(targets), targets
    )
    topics = rng.gamma(0.05, size=(n_classes + 12, 2_000)) / np.arange(50, 2_050)
    topics /= topics.sum(1, keepdims=True)
    share = rng.beta(2, rng.choice([3, 6, 12, 25]), (size, 1))
    interests = rng.dirichlet(np.full(12, rng.choice([0.2, 1, 5])), size)
    own = (dialects / dialects.sum(1, keepdims=True))[written]
    rates = np.hstack([share * own, (1 - share) * interests]) @ topics
    lengths = rng.choice([10, 25, 60, 120]) * np.exp(rng.uniform(0.3, 1) * rng.normal(size=(size, 1)))
    features = sp.csr_array(rng.random(rates.shape) < rates * lengths)
    appeal = rng.uniform(0, 2.5) * (targets[:, None] == targets) + rng.uniform(0.5, 1.5) * rng.normal(
        size=size
    )
    appeal += rng.choice([0, 0, 8]) * interests @ interests.T
    links = joined(*pick_neighbours(appeal.astype(np.float32), rng.choice([2, 5, 15, 30]), rng), size)
    return Graph.from_arrays(links, features), targets


def accounts(rng):
    """A table with links. The class, often rare, follows a few columns of a node or of its neighbours."""
    size, width = int(rng.choice([600, 1_500, 2_200])), int(rng.choice([2, 4, 6, 10, 20, 60]))
    circles, activity = rng.integers(rng.integers(3, 30), size=size), rng.normal(size=size)
    appeal = rng.uniform(0, 6) * (circles[:, None] == circles) + rng.uniform(0.3, 1.5) * activity
    links = joined(*pick_neighbours(appeal.astype(np.float32), rng.choice([0, 2, 5, 5, 20, 20]), rng), size)
    causes = np.column_stack([rng.normal(size=(30, 3))[circles], activity, rng.normal(size=(size, 3))])
    values = causes @ (rng.normal(size=(7, width)) * (rng.random((7, width)) < 0.3))
    values += rng.normal(size=(size, width)) * rng.uniform(0.2, 1)

    both = (links + links.T).astype(float)
    degrees = both.sum(1)
    near = both @ values / np.maximum(degrees, 1)[:, None]
    n_classes = int(rng.choice([2, 2, 2, 2, 3, 4, 6]))
    scores = np.zeros((size, n_classes))
    for _ in range(rng.choice([1, 1, 2, 3, 6])):
        column = rng.integers(width)
        options = [values[:, column], near[:, column], np.log1p(degrees), causes[:, 0]]
        cause = options[rng.choice(4, p=[0.6, 0.15, 0.1, 0.15])]
        cause = (cause - cause.mean())[:, None] / (cause.std() + 1e-9)
        slopes, knots = rng.normal(size=(2, n_classes))
        scores += [slopes * cause, 2 * slopes * (cause > knots), -abs(cause - knots)][
            rng.choice([0, 0, 1, 2])
        ]
    scores -= scores.mean(0)
    scores /= scores.std(1).mean() + 1e-9
    scores += rng.choice([0.1, 0.4, 1, 2, 2, 4, 8]) * rng.gumbel(size=scores.shape)
    shares = (rng.dirichlet(np.full(n_classes, rng.choice([0.7, 3]))) + 0.025) * size
    for step in np.linspace(0.5, 0.02, 60) * scores.std():
        scores += step * np.log(shares / (np.bincount(scores.argmax(1), minlength=n_classes) + 1))

    def as_typed(column):
        kinds = np.char.add("kind ", rng.permutation(9)[(column + 4).clip(0, 8).astype(int)].astype(str))
        return [column, column, np.exp(column / column.std()).round(2), kinds][rng.integers(4)]

    if rng.random() < 0.3:
        return Graph.from_arrays(links, values), scores.argmax(1)
    columns = pa.table({f"column {number}": as_typed(column) for number, column in enumerate(values.T)})
    return replace(Graph.from_arrays(links), columns=columns), scores.argmax(1)


def regions(rng):
    """Long, thin graphs such as chains, roads and air routes, whose classes are stretches or areas."""
    size, n_classes = int(rng.integers(600, 2_000)), int(rng.choice([2, 3, 4, 6, 9]))
    places = rng.random((size, 2)) * [1, rng.choice([0, 0.1, 1, 1])]
    places += 0.02 * np.sin(40 * places)
    capitals = places[: n_classes * rng.choice([1, 1, 2, 4])]
    targets = (
        KDTree(capitals).query(places + rng.choice([0, 0.02]) * rng.normal(size=(size, 2)))[1] % n_classes
    )
    ends = KDTree(places).query(places, rng.integers(3, 8))[1][:, 1:]
    sources, ends = np.arange(size).repeat(ends.shape[1]), ends.flatten()
    far = rng.random(len(ends)) < rng.choice([0, 0, 0.15])
    ends[far] = rng.integers(40, size=far.sum())
    weak = rng.normal(size=(size, 16)) + 0.2 * rng.normal(size=(n_classes, 16))[targets]
    features = [None, weak, np.column_stack([5 * places, weak[:, 0]])][rng.integers(3)]
    return Graph.from_arrays(joined(sources, ends, size), features), targets


def islands(rng):
    """Classes that are easy to tell apart, by their links, their words or both."""
    n_classes = int(rng.choice([3, 4, 5, 6, 8, 12]))
    size = n_classes * int(rng.choice([25, 50, 100]))
    targets = classes(size, n_classes, rng.choice([4, 100]), rng)
    appeal = rng.uniform(2.5, 8) * (targets[:, None] == targets).astype(np.float32)
    links = joined(*pick_neighbours(appeal, rng.choice([2, 4, 8]), rng), size)
    typical = (rng.random((n_classes, 100)) < 0.12)[targets]
    words = rng.random(typical.shape) < np.where(typical, rng.uniform(0.15, 0.6), 0.04)
    return Graph.from_arrays(links, words if rng.random() < 0.75 else None), targets
