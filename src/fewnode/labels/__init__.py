"""Label tables: reading them, their spelling, and keeping them out of the features."""
