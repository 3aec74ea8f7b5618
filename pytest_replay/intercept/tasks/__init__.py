"""Which run a thread, task or queue item belongs to."""
