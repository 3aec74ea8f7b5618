"""The `pytest-replay` command."""
