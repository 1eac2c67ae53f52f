"""One evaluator for every method: draws, the runner and statistics."""

import lazy_loader

# The names in __init__.pyi load on first use, so that scoring a file does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
