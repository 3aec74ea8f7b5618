"""The processes that a run starts. We cannot record them, but we can tell whether they may have mattered."""
