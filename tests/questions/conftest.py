import numpy as np
import pandas as pd
import pytest

import fewnode

TOPICS = {
    "Cooking": "recipe oven flour butter soup onion bake spice",
    "Astronomy": "comet orbit galaxy telescope planet nebula lunar solar",
    "Football": "goal keeper penalty league striker pitch referee tackle",
}


@pytest.fixture(scope="session")
def articles():
    """(edges, nodes, topics): a third of the articles name their topic, and most links stay within one."""
    rng = np.random.default_rng(0)
    topics = pd.Series(np.repeat(list(TOPICS), 50), [f"a{row}" for row in range(150)])
    texts = [
        " ".join(
            [*rng.choice(TOPICS[topic].split(), 4), *[topic.lower()] * (row % 3 == 0), "news class"][::-1]
        )
        + " today" * (row % 2)
        for row, topic in enumerate(topics)
    ]
    same = topics.to_numpy(object)[:, None] == topics.to_numpy(object)
    source, target = np.nonzero(np.triu(rng.random(same.shape) < np.where(same, 0.1, 0.005), 1))
    edges = pd.DataFrame({"source": topics.index[source], "target": topics.index[target]})
    return edges, pd.DataFrame({"id": topics.index, "text": texts}), topics


@pytest.fixture(scope="session")
def library(articles):
    """(prepared, topics)."""
    edges, nodes, topics = articles
    return fewnode.prepare(fewnode.Graph.from_frames(edges, nodes)), topics
