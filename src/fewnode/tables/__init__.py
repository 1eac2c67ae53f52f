"""From tables of edges and nodes to a `Graph`."""
