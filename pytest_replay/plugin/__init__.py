"""The pytest side: options, the marker, the run loop and the summary."""
