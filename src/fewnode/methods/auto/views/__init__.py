"""The label-free half of `auto`: several views of each node, any of which may hold its class."""
