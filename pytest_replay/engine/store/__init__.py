"""Goldens and candidates on disk: saving, accepting and pruning them."""
