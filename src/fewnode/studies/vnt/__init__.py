"""The tables and figures of the Virtual Node Tuning paper."""
