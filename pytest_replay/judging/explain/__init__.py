"""Says where and why a run left the golden. Nothing here changes a verdict."""
