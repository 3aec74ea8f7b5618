"""Takes a test from its golden to its result. It knows nothing of pytest."""
