"""A generated shop, for the demo: products, the customers who buy them, and their sellers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# Share of the catalogue, typical price, and what is sold.
DEPARTMENTS = {
    "Kitchen": (0.26, 24, "pan kettle whisk knife bowl grater teapot ladle colander apron mug toaster"),
    "Garden": (
        0.20,
        19,
        "trowel hose planter rake shears seeds sprinkler trellis compost spade feeder twine",
    ),
    "Camping": (
        0.17,
        48,
        "tent lantern stove hammock rucksack compass flask tarp mat headtorch poles canteen",
    ),
    "Office": (
        0.15,
        11,
        "stapler notebook binder pen envelopes planner ruler labels folder marker clips toner",
    ),
    "Toys": (0.13, 16, "puzzle robot doll kite blocks train puppet marbles yo-yo dinosaur crayons teddy"),
    "Pets": (0.09, 14, "leash collar kibble aquarium litter kennel chew harness catnip perch hutch treats"),
}
# Words that could be from any department.
THINGS = "set kit box bag cover brush stand holder basket rack tray case"
QUALITIES = "large small folding classic deluxe compact sturdy light everyday premium mini handy"
LOOKS = "red blue green black white grey steel wooden bamboo cotton striped recycled"
BRANDS = "Alder Birch Cedar Elm Hazel Larch Maple Oak Rowan Willow Yew Juniper"
# For each type of edge: its source, how many there are for each product, and the share of them that keep to
# the source's favourite department.
RELATIONS = {"bought": ("customer", 3, 0.7), "viewed": ("customer", 5, 0.0), "sells": ("seller", 1, 0.6)}
# For each other kind of node: how its ids begin, and how many products there are to each.
KINDS = {"customer": ("C", 2), "seller": ("S", 25)}


@dataclass(frozen=True)
class Shop:
    """`nodes` is id, type, title, brand, price; `labels` and `truth` are product, department."""

    edges: pd.DataFrame
    nodes: pd.DataFrame
    labels: pd.DataFrame
    truth: pd.DataFrame


def generate_shop(n_products: int = 1500, labels_a_class: int = 3, seed: int = 0) -> Shop:
    """Many titles name no department, many purchases cross them, and brands and views say nothing."""
    rng = np.random.default_rng(seed)
    shares, prices, goods = zip(*DEPARTMENTS.values(), strict=True)
    department = rng.choice(len(shares), n_products, p=shares)
    products = np.array([f"SKU-{number:05}" for number in range(1, n_products + 1)])

    def pick(words: str) -> pd.Series:
        return pd.Series(rng.choice(words.split(), n_products))

    own = np.array([words.split() for words in goods])
    thing = pd.Series(own[department, rng.integers(own.shape[1], size=n_products)])
    thing = thing.where(rng.random(n_products) < 0.65, pick(THINGS))
    price = np.array(prices)[department] * rng.lognormal(sigma=0.6, size=n_products)
    catalogue = pd.DataFrame(
        {
            "id": products,
            "type": "product",
            "title": pick(QUALITIES).str.capitalize() + " " + pick(LOOKS) + " " + thing,
            "brand": pick(BRANDS),
            "price": np.where(rng.random(n_products) < 0.05, np.nan, (price.round() + 0.99).round(2)),
        }
    )
    truth = pd.DataFrame({"product": products, "department": np.array(list(DEPARTMENTS))[department]})
    labels = truth.groupby("department").sample(labels_a_class, random_state=rng).sort_index()
    people = {
        kind: np.array([f"{prefix}-{number:04}" for number in range(1, max(n_products // ratio, 1) + 1)])
        for kind, (prefix, ratio) in KINDS.items()
    }
    favourites = {kind: rng.choice(len(shares), len(ids), p=shares) for kind, ids in people.items()}
    edges = []
    for name, (kind, count, inside) in RELATIONS.items():
        sources, targets = _links(favourites[kind], department, count, inside, rng)
        edges.append(
            pd.DataFrame({"source": people[kind][sources], "target": products[targets], "type": name})
        )
    nodes = [catalogue, *(pd.DataFrame({"id": ids, "type": kind}) for kind, ids in people.items())]
    return Shop(pd.concat(edges, ignore_index=True), pd.concat(nodes, ignore_index=True), labels, truth)


def _links(
    favourite: np.ndarray, department: np.ndarray, count: int, inside: float, rng: np.random.Generator
) -> np.ndarray:
    """(2, pairs) of a person and a product. Each product has one; some are far more popular than others."""
    popularity = rng.lognormal(sigma=0.7, size=len(department))
    further = rng.choice(len(department), (count - 1) * len(department), p=popularity / popularity.sum())
    products = np.concatenate([np.arange(len(department)), further])
    order = np.argsort(favourite, kind="stable")
    bounds = np.searchsorted(favourite[order], np.arange(len(DEPARTMENTS) + 1))
    low, high = bounds[department[products]], bounds[department[products] + 1]
    loyal = (rng.random(len(products)) < inside) & (high > low)
    people = order[rng.integers(np.where(loyal, low, 0), np.where(loyal, high, len(order)))]
    return np.unique([people, products], axis=1)
