"""Which graphs each set of weights has not seen. Related graphs are left out together."""

from pathlib import Path

from fewnode.methods.auto.network import WEIGHTS

HELD_OUT = Path(__file__).with_name("held_out")
# The weights that ship have seen no citation graph, so every comparison with a paper stays clean.
FOLDS = {
    WEIGHTS: ("cora", "cora_ml", "citeseer", "pubmed"),
    HELD_OUT / "1.safetensors": ("amazon_photo", "amazon_cs", "facebook", "uai", "actor", "tolokers"),
    HELD_OUT / "2.safetensors": ("blogcatalog", "flickr", "coauthor_cs", "chameleon_filtered", "wisconsin"),
}


def weights_without(name):
    return next((path for path, left_out in FOLDS.items() if name in left_out), WEIGHTS)
