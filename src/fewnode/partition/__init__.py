"""`classify` on a Ray cluster, whose workers each read, hold and answer for a stretch of the nodes."""
