"""Describes a model from its recorded runs. Nothing here fails a test."""
