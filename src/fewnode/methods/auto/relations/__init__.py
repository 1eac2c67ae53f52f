"""`auto` on a graph with kinds of node or of edge.

`paths` lists the short paths from the labelled kind. `coherence` weighs them without labels, and `selection`
lets the labels overrule that. `projection` turns the chosen paths into a graph of the labelled kind alone,
on which `method` runs `auto` as on any other. `other_kinds` passes the result on to the rest.
"""
