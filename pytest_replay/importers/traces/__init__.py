"""Importers for traces, which hold a run as a tree of spans."""
