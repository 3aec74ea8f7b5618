"""Event logs and corpora, read as people really save them."""
