"""Logs a run's calls: of models, of the functions behind their tools, and of those that the marker lists."""
