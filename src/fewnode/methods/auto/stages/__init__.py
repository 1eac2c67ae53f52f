"""The stages of a fit. `batch.py` explains the letters of their shapes."""
