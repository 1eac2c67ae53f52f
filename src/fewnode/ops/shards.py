"""Moved to `core/shards.py`."""

from fewnode.core.shards import *  # noqa: F403
