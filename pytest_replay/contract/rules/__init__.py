"""What a marker can list under `rules`."""
