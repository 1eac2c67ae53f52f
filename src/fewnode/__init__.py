"""Classify the nodes of a graph from a handful of labels."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that `fewnode --help` does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
