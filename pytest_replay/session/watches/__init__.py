"""State whose changes are commits: rows and files."""
