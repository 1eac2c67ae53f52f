"""The default method."""

from fewnode.methods.auto.relations.method import Auto

__all__ = ["Auto"]
