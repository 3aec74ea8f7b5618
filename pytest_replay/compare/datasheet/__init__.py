"""Describes a model from its recorded runs. Nothing here gates."""
