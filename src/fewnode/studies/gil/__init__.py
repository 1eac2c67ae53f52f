"""The tables and figures of the Graph Inference Learning paper."""
